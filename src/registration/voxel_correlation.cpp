#include "registration/voxel_correlation.hpp"

#include <algorithm>

#include "registration/correlation_kernels.hpp"

namespace polarloc {
namespace {

/// The occupancy grid has a bit for each voxel, x fastest. A voxel is twice as high as it is wide,
/// which tolerates an error in tilt.
constexpr int kVoxelsPerSide = 384;
constexpr int kLayerCount = 32;
constexpr int kLayersBelowGround = 3;
constexpr int kRadius = kBitWindowSize / 2;

/// The index of the point's bit, unless it is within `margin` cells of the grid's border.
[[gnu::always_inline]] inline std::optional<std::uint32_t> get_bit_index(
    const Eigen::Vector3f& point, float cells_per_metre, float margin) {
  const Eigen::Array3f cell =
      point.array() * Eigen::Array3f(1, 1, 0.5F) * cells_per_metre +
      Eigen::Array3f(kVoxelsPerSide / 2.F, kVoxelsPerSide / 2.F, kLayersBelowGround);
  if (!((cell >= Eigen::Array3f(margin, margin, 0)).all() &&
        (cell < Eigen::Array3f(kVoxelsPerSide - margin, kVoxelsPerSide - margin, kLayerCount))
            .all()))
    return std::nullopt;
  const Eigen::Array3i index = cell.cast<int>();
  return (index.z() * kVoxelsPerSide + index.y()) * kVoxelsPerSide + index.x();
}

}  // namespace

std::array<Eigen::Vector3f, 2> find_voxel_correlation_peaks(
    const Cloud& target, const Cloud& source, const Eigen::Isometry3f& T_target_source,
    float resolution, float min_separation) {
  std::vector<std::uint32_t> corners;
  for (const Eigen::Vector3f& point : source) {
    if (const auto index = get_bit_index(T_target_source * point, 1 / resolution, kRadius))
      corners.push_back(*index - kRadius * kVoxelsPerSide - kRadius);
  }
  // All bits are clear between calls.
  thread_local std::vector<std::uint8_t> scratch(
      std::size_t{kLayerCount} * kVoxelsPerSide * kVoxelsPerSide / 8 + 8);
  std::uint8_t* const bits = scratch.data();
  std::vector<std::uint32_t> occupied_bytes;
  occupied_bytes.reserve(target.size());
  for (const Eigen::Vector3f& point : target) {
    if (const auto index = get_bit_index(point, 1 / resolution, 0))
      bits[occupied_bytes.emplace_back(*index / 8)] |= 1U << (*index % 8);
  }
  const BitWindowSums counts = sum_bit_windows(bits, kVoxelsPerSide / 8, corners);
  for (const std::uint32_t byte : occupied_bytes) bits[byte] = 0;

  const auto find_peak = [&](const Eigen::Vector3f& excluded, float min_distance) {
    std::pair<int, Eigen::Vector3f> peak(-1, Eigen::Vector3f::Zero());
    for (int row = 0; row < kBitWindowSize; ++row) {
      for (int column = 0; column < kBitWindowSize; ++column) {
        if (std::cmp_less_equal(counts[row][column], peak.first)) continue;
        const Eigen::Vector3f offset =
            resolution * Eigen::Vector3i(column - kRadius, row - kRadius, 0).cast<float>();
        if ((offset - excluded).norm() > min_distance) peak = {counts[row][column], offset};
      }
    }
    return peak.second;
  };
  const Eigen::Vector3f best = find_peak(Eigen::Vector3f::Zero(), -1);
  return {best, find_peak(best, min_separation)};
}

}  // namespace polarloc
