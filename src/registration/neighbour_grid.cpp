#include "registration/neighbour_grid.hpp"

#include <algorithm>
#include <numeric>

#include "registration/neighbour_kernels.hpp"

namespace polarloc {
namespace {

/// More neighbours give steadier normals, and blur corners.
constexpr std::size_t kNeighbourCount = 7;
/// In point spacings. Smaller cells leave fewer points to compare, in more and shorter runs.
constexpr float kCellSize = 4;
constexpr std::size_t kSide = 80;
/// The first search for a neighbourhood has this radius in cells. It is doubled until the
/// neighbourhood is complete, at most this many times.
constexpr float kInitialRadiusCells = 0.75F;
constexpr int kMaxDoublingCount = 9;
/// The coordinates of the points that pad the last vector.
constexpr float kPadding = 1e9F;

}  // namespace

/// The outermost rows and columns also hold every point beyond them.
inline std::size_t NeighbourGrid::get_cell_coordinate(float metres) const {
  return static_cast<int>(
      std::max(0.F, std::min(kSide - 1.F, metres * cells_per_metre_ + kSide / 2.F)));
}

NeighbourGrid::NeighbourGrid(const Cloud& cloud, float point_spacing)
    : cells_per_metre_(1 / (kCellSize * point_spacing)),
      x_(cloud.size() + kMaxOverrunCount, kPadding),
      y_(x_),
      z_(x_),
      cell_offsets_(kSide * kSide + 1),
      keys_(cloud.size() + kSide * kMaxOverrunCount),
      covariance_numbers_(cloud.size()) {
  const auto get_cell = [this](const Eigen::Vector3f& point) {
    return get_cell_coordinate(point.y()) * kSide + get_cell_coordinate(point.x());
  };
  std::ranges::transform(cloud, keys_.begin(), get_cell);
  for (const std::uint32_t cell : std::span(keys_).first(cloud.size())) ++cell_offsets_[cell];
  std::partial_sum(cell_offsets_.begin(), cell_offsets_.end(), cell_offsets_.begin());
  for (const std::uint32_t* cell = keys_.data(); const Eigen::Vector3f& point : cloud) {
    const std::uint32_t i = --cell_offsets_[*cell++];
    x_[i] = point.x();
    y_[i] = point.y();
    z_[i] = point.z();
  }
}

std::size_t NeighbourGrid::find_neighbours(const Eigen::Vector3f& centre, float radius,
                                           std::span<std::uint32_t> indices) {
  const std::size_t first_column = get_cell_coordinate(centre.x() - radius);
  const std::size_t last_column = get_cell_coordinate(centre.x() + radius);
  const std::size_t first_row = get_cell_coordinate(centre.y() - radius);
  const std::size_t last_row = get_cell_coordinate(centre.y() + radius);
  std::array<Run, kSide> runs;
  for (std::size_t row = first_row; row <= last_row; ++row) {
    runs[row - first_row] = {cell_offsets_[row * kSide + first_column],
                             cell_offsets_[row * kSide + last_column + 1]};
  }
  return find_nearest({x_, y_, z_}, std::span(runs).first(last_row + 1 - first_row), centre, radius,
                      keys_.data(), indices);
}

const Eigen::Matrix3f& NeighbourGrid::get_point_covariance(std::uint32_t i) {
  if (covariance_numbers_[i] != 0) return covariances_[covariance_numbers_[i] - 1];
  std::array<std::uint32_t, kNeighbourCount> neighbours{};
  std::size_t count = 0;
  for (int doubling = 0; count < kNeighbourCount && doubling <= kMaxDoublingCount; ++doubling) {
    const float radius = kInitialRadiusCells * static_cast<float>(1 << doubling) / cells_per_metre_;
    count = find_neighbours(get_point(i), radius, neighbours);
  }
  // With a fourth coordinate of 1, the last column is the mean.
  Eigen::Matrix4f moments = Eigen::Matrix4f::Zero();
  for (const std::uint32_t j : std::span(neighbours).first(count)) {
    const Eigen::Vector4f offset(x_[j] - x_[i], y_[j] - y_[i], z_[j] - z_[i], 1);
    moments.noalias() += offset * offset.transpose();
  }
  moments /= static_cast<float>(count);
  covariance_numbers_[i] = static_cast<std::uint16_t>(covariances_.size() + 1);
  return covariances_.emplace_back(
      (moments - moments.col(3) * moments.row(3)).topLeftCorner<3, 3>());
}

}  // namespace polarloc
