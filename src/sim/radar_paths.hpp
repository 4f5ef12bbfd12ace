#pragma once

#include "sim/radar.hpp"

namespace polarloc::sim {

/// Power that comes back along one ray, as the radar measures it.
struct Path {
  float azimuth;
  float elevation;
  float range;
  float decibels;  ///< Above the noise, before speckle.
  float phase;     ///< When it was measured, from -0.5 to 0.5 of the scan.
  bool moving;
};

/// Direct returns, returns from behind what the beam got through, multipath ghosts, and objects
/// that only radar sees.
std::vector<Path> trace_paths(const Scene& scene, std::span<const Box> traffic, const Radar& radar,
                              const Eigen::Isometry3f& T_world_radar, Random& random);

}  // namespace polarloc::sim
