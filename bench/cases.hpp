#pragma once

#include <string>
#include <vector>

#include "polarloc/model.hpp"
#include "sim/rig.hpp"

namespace polarloc::bench {

/// One sequence of a case.
struct Pass {
  sim::Rig rig;
  float lane = 0;
  ScanOptions options;
};

/// Half of a route is mapped, and all of it is queried, so half of the queries must be rejected.
struct Case {
  std::string name;
  std::vector<sim::WorldKind> worlds;
  Pass map;
  Pass query;
  sim::Visit visit;
  bool reversed = true;
  float length = 700;
  float spacing = 3;  ///< Of the map's scans.
  float revisit_metres = 5;
  bool from_next_row = false;  ///< Whether the queries are moved to the adjacent row of plants.
};

/// A 64-beam sensor on a car.
Pass make_default_pass();
/// A 32-beam sensor on a small robot.
sim::Rig make_robot_rig();
std::vector<Case> list_robustness_cases();

}  // namespace polarloc::bench
