#include "map/pose_index.hpp"

#include <algorithm>

namespace polarloc {
namespace {

/// About the radius of a typical search.
constexpr double kCellSizeMetres = 16;

}  // namespace

PoseIndex::Cell PoseIndex::get_cell(const Eigen::Vector2d& position) {
  const auto get_coordinate = [](double metres) {
    constexpr double kMaxCoordinate = 1e15;
    // Unlike std::clamp, these also map NaN into the range.
    return static_cast<std::int64_t>(std::fmin(
        std::fmax(std::floor(metres / kCellSizeMetres), -kMaxCoordinate), kMaxCoordinate));
  };
  return {get_coordinate(position.x()), get_coordinate(position.y())};
}

void PoseIndex::set_pose(std::size_t index, const std::optional<Eigen::Isometry3d>& pose) {
  if (const std::optional<Eigen::Isometry3d>& old_pose = poses_[index]) {
    const auto cell = cells_.find(get_cell(old_pose->translation().head<2>()));
    std::erase(cell->second, index);
    if (cell->second.empty()) cells_.erase(cell);
  }
  poses_[index] = pose;
  if (pose) cells_[get_cell(pose->translation().head<2>())].push_back(index);
}

std::vector<std::size_t> PoseIndex::search_radius(const Eigen::Vector2d& centre, double radius,
                                                  std::size_t limit) const {
  const Cell min = get_cell(centre.array() - radius);
  const Cell max = get_cell(centre.array() + radius);
  std::vector<std::size_t> indices;
  for (auto cell = cells_.lower_bound(min); cell != cells_.end() && cell->first <= max;) {
    const auto [x, y] = cell->first;
    if (y < min.second || y > max.second) {
      cell = cells_.lower_bound({y < min.second ? x : x + 1, min.second});
      continue;
    }
    for (const std::size_t index : cell->second) {
      if (index < limit && (get_pose(index).translation().head<2>() - centre).norm() <= radius)
        indices.push_back(index);
    }
    ++cell;
  }
  std::ranges::sort(indices);
  return indices;
}

}  // namespace polarloc
