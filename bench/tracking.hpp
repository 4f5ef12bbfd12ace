#pragma once

#include "robustness.hpp"

namespace polarloc::bench {

/// Prints how fast a `Localizer` starts and recovers in simulated worlds, and how accurate it is.
void measure_tracking(const Model& model, const RobustnessOptions& options);

}  // namespace polarloc::bench
