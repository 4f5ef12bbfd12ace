#pragma once

#include <string>

#include "sim/sequence.hpp"

namespace polarloc::sim {

/// The like of the polar BEV paper's LPRR set: off-road land with a paved and a dirt circuit, each
/// driven both ways. Training makes no world of this form.
struct ReverseBenchmark {
  struct Lap {
    std::string name;
    Visit visit;
    Route route;
  };

  /// `length` is that of each circuit, and `spacing` the distance between scans.
  ReverseBenchmark(std::uint32_t seed, float length, float spacing);

  World world;
  /// A million rays a second, at ten revolutions a second.
  Lidar lidar{.beams = 128, .columns = 781, .lowest = -25 * kDegree, .highest = 15 * kDegree};
  std::vector<Lap> laps;
};

}  // namespace polarloc::sim
