#pragma once

#include <span>

#include "sim/site.hpp"

namespace polarloc::sim {

/// Adds the roadside objects and vegetation of the street kind `kind`, outside `reserved_lots`.
void add_scenery(World& world, WorldKind kind, Random& random,
                 std::span<const Lot> reserved_lots = {});

}  // namespace polarloc::sim
