#pragma once

#include "mapping/sequence_tracker.hpp"

namespace polarloc {

/// Where tracking lost the motion, registers the keyframes after that step with those before it,
/// which causal tracking cannot. A distinct fit moves the later scans, and a good one joins the
/// segments. `map` has the keyframes, with their indices as ids.
void bridge_lost_steps(std::span<TrackedScan> scans, const Map& map);

}  // namespace polarloc
