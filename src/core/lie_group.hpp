#pragma once

#include <Eigen/Geometry>
#include <cmath>

#include "core/se3.hpp"

/// SE(3), with twists ordered (translation, rotation).
namespace polarloc::se3 {

using Twist = Eigen::Matrix<double, 6, 1>;
using Jacobian = Eigen::Matrix<double, 6, 6>;

/// The matrix of the cross product with `v`.
inline Eigen::Matrix3d compute_skew(const Eigen::Vector3d& v) {
  return (Eigen::Matrix3d() << 0, -v.z(), v.y(), v.z(), 0, -v.x(), -v.y(), v.x(), 0).finished();
}

/// The left Jacobian of SO(3), which takes a twist's translation to its pose's.
inline Eigen::Matrix3d compute_left_jacobian(const Eigen::Vector3d& rotation) {
  const double angle = rotation.norm();
  const Eigen::Matrix3d skew = compute_skew(rotation);
  const bool is_small = angle < 1e-4;
  const double first = is_small ? 1.0 / 2 : (1 - std::cos(angle)) / (angle * angle);
  const double second = is_small ? 1.0 / 6 : (angle - std::sin(angle)) / (angle * angle * angle);
  return Eigen::Matrix3d::Identity() + first * skew + second * skew * skew;
}

inline Eigen::Isometry3d exp(const Twist& twist) {
  const Eigen::Vector3d rotation = twist.tail<3>();
  Eigen::Isometry3d pose(Eigen::AngleAxisd(rotation.norm(), rotation.normalized()));
  pose.translation() = compute_left_jacobian(rotation) * twist.head<3>();
  return pose;
}

inline Twist log(const Eigen::Isometry3d& pose) {
  const Eigen::AngleAxisd angle_axis(pose.linear());
  const Eigen::Vector3d rotation = angle_axis.angle() * angle_axis.axis();
  return (Twist() << compute_left_jacobian(rotation).inverse() * pose.translation(), rotation)
      .finished();
}

/// Removes the rounding that products accumulate in the rotation.
inline Eigen::Isometry3d normalise_rotation(const Eigen::Isometry3d& pose) {
  return Eigen::Translation3d(pose.translation()) * Eigen::Quaterniond(pose.linear()).normalized();
}

}  // namespace polarloc::se3
