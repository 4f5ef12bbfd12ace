#pragma once

#include "polarloc/radar.hpp"
#include "robustness.hpp"

namespace polarloc::bench {

/// Localises simulated radars in a map of at least `place_count` places. Prints a Markdown table.
void measure_radar(const RadarModel& model, const RobustnessOptions& options,
                   std::size_t place_count);

}  // namespace polarloc::bench
