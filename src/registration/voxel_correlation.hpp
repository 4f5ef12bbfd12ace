#pragma once

#include "preprocess/geometry.hpp"

namespace polarloc {

/// The translations in x and y, within 28 cells of `resolution`, at which the most `source` points
/// fall into a voxel that `target` occupies: the best, and the best that is over `min_separation`
/// from it. They apply on the left of `T_target_source`.
///
/// Unlike a BEV correlation this compares heights, so it finds the pose along a row of trees.
std::array<Eigen::Vector3f, 2> find_voxel_correlation_peaks(
    const Cloud& target, const Cloud& source, const Eigen::Isometry3f& T_target_source,
    float resolution, float min_separation);

}  // namespace polarloc
