#pragma once

#include "sim/world.hpp"

/// Worlds that consist mostly of plants. `WorldKind` describes each.
namespace polarloc::sim {

World make_canopy_forest(int blocks, Random& random);
World make_park(int blocks, Random& random);
/// An orchard, or with `is_vineyard` a vineyard. Rows run along x.
World make_plantation(bool is_vineyard, int blocks, Random& random);

}  // namespace polarloc::sim
