#pragma once

#include "descriptor/grid.hpp"
#include "preprocess/radar_detections.hpp"

namespace polarloc {

/// What a model's radar branch reads. `detections` are those of `scan`.
///
/// For `bands`, a detection fills more of the bands the higher its weight. For `counts` it is
/// RLPR's grid: the count of detections, or a scanning radar's raw power.
Grid create_radar_grid(const GridSpec& spec, const RadarScan& scan,
                       const std::vector<Detection>& detections);

}  // namespace polarloc
