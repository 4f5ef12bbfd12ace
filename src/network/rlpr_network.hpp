#pragma once

#include "network/polar_network.hpp"

namespace polarloc::network {

/// One branch of RLPR: the Polar Context Enhancer, ResNet-18 up to its second stage, and a local
/// and a global descriptor side by side. Of `config` it reads the two stages' widths, `enhancer`,
/// `heads`, `expansion`, `clusters`, and `descriptor`, which is the length of each half.
///
/// It is not invariant to heading and has no azimuth features, so its "azimuth" output is zero.
Graph create_rlpr_network(const GridSpec& grid, const PolarConfig& config);

}  // namespace polarloc::network
