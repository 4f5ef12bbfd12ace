#pragma once

#include "sim/world.hpp"

namespace polarloc::sim {

/// One floor under a flat ceiling, whose corridors or aisles are the roads. A block is about
/// 16 m across.
World make_building(bool warehouse, Random random, int blocks);

/// Suburban streets, most of whose blocks hold an office building that routes pass through.
World make_mixed_world(int blocks, Random& random);

}  // namespace polarloc::sim
