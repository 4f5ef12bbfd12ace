#pragma once

#include <Eigen/Geometry>

namespace polarloc {

/// A difference between two poses, or a bound on one.
struct PoseError {
  double planar_metres = 0;
  double height_metres = 0;
  double radians = 0;
};

/// The difference between two poses in one frame, whose vertical is the unit vector `up`.
PoseError compute_pose_error(const Eigen::Isometry3d& first, const Eigen::Isometry3d& second,
                             const Eigen::Vector3d& up);

/// An expected pose, with three standard deviations of its error.
struct PoseGate {
  Eigen::Isometry3d pose = Eigen::Isometry3d::Identity();
  PoseError tolerance = {};
};

/// Outdoors, heights drift by metres and no place is above another, so only `has_floors` makes the
/// height tolerance apply.
bool is_within_tolerance(const PoseError& error, const PoseError& tolerance, bool has_floors);

}  // namespace polarloc
