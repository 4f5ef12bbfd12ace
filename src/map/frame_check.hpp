#pragma once

#include "map/place_source.hpp"

namespace polarloc {

/// Whether two poses of one scan are far enough apart to be competing hypotheses.
bool are_poses_distinct(const Eigen::Isometry3d& a, const Eigen::Isometry3d& b, float scale);

/// Up to `count` of `indices`, evenly spaced.
std::vector<std::size_t> sample_evenly(std::span<const std::size_t> indices, std::size_t count);

/// Locates a sample of the source in the map. Throws if more of it agrees on one large offset from
/// its own poses than agrees with those poses.
void check_world_frame(const Map& map, const PlaceSource& source);

}  // namespace polarloc
