#pragma once

#include "sim/world.hpp"

/// Buildings with open floors and repeated structure. `WorldKind` describes each.
namespace polarloc::sim {

World make_garage(int blocks, Random& random);
World make_rack_aisles(int blocks, Random& random);
World make_hall(int blocks, Random& random);

}  // namespace polarloc::sim
