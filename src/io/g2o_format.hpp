#pragma once

#include <string>

#include "polarloc/g2o.hpp"

/// What `G2oGraph` and `PoseGraph` share.
namespace polarloc {

/// "x y z qx qy qz qw", as g2o and TUM files have it.
std::string format_quaternion_pose(const Eigen::Isometry3d& pose);

/// Each gives one line.
std::string format_g2o_vertex(std::int64_t id, const Eigen::Isometry3d& pose);
std::string format_g2o_edge(std::int64_t from_id, std::int64_t to_id,
                            const Eigen::Isometry3d& T_from_to, const Information& information);

/// Throws unless both standard deviations are finite and positive.
void validate_odometry_noise(const OdometryNoise& noise);

/// A random walk: variance grows with the path, whatever the scan rate. A radian counts as a metre,
/// and the path is at least `min_path_metres`.
Information compute_odometry_information(const Eigen::Isometry3d& step, const OdometryNoise& noise,
                                         double min_path_metres = 0);

}  // namespace polarloc
