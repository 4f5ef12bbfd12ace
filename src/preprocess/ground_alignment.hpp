#pragma once

#include <span>

#include "preprocess/geometry.hpp"

namespace polarloc {

/// `T_ground_sensor`: the smallest rotation that makes the ground near the sensor horizontal, and
/// the translation that puts it at z = 0. The sensor may be tilted by up to about 35 degrees.
/// Without ground returns, the plane goes through the lowest points of the objects.
Eigen::Isometry3f estimate_ground_alignment(std::span<const Eigen::Vector3f> cloud);

/// The smallest rotation that takes `up`, a unit vector, to +z.
Eigen::Matrix3f compute_upright_rotation(const Eigen::Vector3f& up);

}  // namespace polarloc
