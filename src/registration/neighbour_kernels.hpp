#pragma once

#include <Eigen/Core>
#include <array>
#include <cstdint>
#include <span>

namespace polarloc {

/// A run is read in whole vectors, so this many points after it must exist, and may be found too.
inline constexpr std::size_t kMaxOverrunCount = 16;

/// A half-open range of point indices.
struct Run {
  std::uint32_t first, end;
};

/// `NeighbourGrid::find_neighbours`, among `runs` of the points whose x, y and z are `axes`. `keys`
/// is scratch space for the runs and their overruns.
std::size_t find_nearest(const std::array<std::span<const float>, 3>& axes,
                         std::span<const Run> runs, const Eigen::Vector3f& centre, float radius,
                         std::uint32_t* keys, std::span<std::uint32_t> indices);

}  // namespace polarloc
