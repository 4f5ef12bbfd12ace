#pragma once

#include "sim/world.hpp"

/// Worlds along one curved road, 300 m long for each block plus 200 m. `WorldKind` describes each.
namespace polarloc::sim {

World make_hedgerow_road(int blocks, Random& random);
World make_highway(int blocks, Random& random);
World make_tunnel(int blocks, Random& random);

}  // namespace polarloc::sim
