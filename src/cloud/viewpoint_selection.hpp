#pragma once

#include "cloud/merged_cloud.hpp"

namespace polarloc {

/// Sensor positions in the cloud's frame, over the ground and over every floor that has headroom.
/// They are a Poisson-disk sample with a line-of-sight test, so each room gets its own.
std::vector<Eigen::Vector3d> select_viewpoints(const MergedCloud& cloud);

}  // namespace polarloc
