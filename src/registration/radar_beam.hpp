#pragma once

#include "preprocess/radar_detections.hpp"
#include "registration/bev_correlation.hpp"

namespace polarloc {

/// The structure that a radar at `T_query_place` could detect, by its height and its direction.
/// `fov_margin` widens the field of view, in radians.
Cloud select_visible_points(const RadarView& radar, const Cloud& non_ground, const PlanarFit& fit,
                            float fov_margin = 0);

}  // namespace polarloc
