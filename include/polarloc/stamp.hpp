#pragma once

#include <Eigen/Geometry>
#include <chrono>
#include <optional>

namespace polarloc {

/// Time since any fixed epoch.
using Time = std::chrono::nanoseconds;

/// The acquisition time of a scan, and its odometry pose if there is one.
struct Stamp {
  Time time;
  std::optional<Eigen::Isometry3d> T_odometry_sensor = {};
};

}  // namespace polarloc
