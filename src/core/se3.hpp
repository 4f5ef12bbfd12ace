#pragma once

#include <Eigen/Geometry>

namespace polarloc {

/// The adjoint of `pose`, for twists ordered (translation, rotation).
inline Eigen::Matrix<double, 6, 6> compute_adjoint(const Eigen::Isometry3d& pose) {
  Eigen::Matrix<double, 6, 6> adjoint;
  adjoint << pose.linear(), -pose.linear().colwise().cross(pose.translation()),
      Eigen::Matrix3d::Zero(), pose.linear();
  return adjoint;
}

}  // namespace polarloc
