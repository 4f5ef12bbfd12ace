#pragma once

#include <vector>

#include "preprocess/geometry.hpp"

namespace polarloc {

/// Points in a plane, at most one for each cell of `kVoxelSize`. One lookup finds a point within
/// about 0.75 m of a position.
class PlanarNeighbourGrid {
 public:
  /// Ignores a point beyond `kMaxRangeMetres`, or in a cell that has one.
  void add_point(const Eigen::Vector2f& point) {
    if (!is_inside(point) || points_.size() > UINT16_MAX) return;
    const std::size_t centre = get_slot(point);
    if (owns_point(centre)) return;
    const auto index = static_cast<std::uint16_t>(points_.size());
    slots_[centre] = index;
    for (const std::size_t row : {centre - kSide, centre, centre + kSide}) {
      for (const std::size_t slot : {row - 1, row, row + 1})
        slots_[slot] = slots_[slot] == 0 ? index : slots_[slot];
    }
    points_.push_back(point);
    point_slots_.push_back(centre);
  }

  [[nodiscard]] bool has_neighbour(const Eigen::Vector2f& position) const {
    return is_inside(position) && slots_[get_slot(position)] != 0;
  }

  /// Calls `visit(point)` for the points in the 5 by 5 cells around `position`.
  template <typename Visit>
  void visit_neighbours(const Eigen::Vector2f& position, const Visit& visit) const {
    if (!is_inside(position)) return;
    const std::size_t centre = get_slot(position);
    for (std::size_t row = centre - 2 * kSide; row <= centre + 2 * kSide; row += kSide) {
      for (std::size_t slot = row - 2; slot <= row + 2; ++slot) {
        if (owns_point(slot)) visit(points_[slots_[slot]]);
      }
    }
  }

 private:
  static constexpr auto kSide = static_cast<std::size_t>(2 * kMaxRangeMetres / kVoxelSize) + 5;

  static bool is_inside(const Eigen::Vector2f& position) {
    return position.squaredNorm() < kMaxRangeMetres * kMaxRangeMetres;
  }

  static std::size_t get_slot(const Eigen::Vector2f& position) {
    const Eigen::Array2i cell = ((position.array() + kMaxRangeMetres) / kVoxelSize).cast<int>() + 2;
    return cell.y() * kSide + cell.x();
  }

  [[nodiscard]] bool owns_point(std::size_t slot) const {
    return point_slots_[slots_[slot]] == slot;
  }

  std::vector<Eigen::Vector2f> points_ = {Eigen::Vector2f::Zero()};  ///< Index 0 means no point.
  std::vector<std::size_t> point_slots_ = {SIZE_MAX};
  /// The index of the cell's own point, or else of one in an adjacent cell.
  std::vector<std::uint16_t> slots_ = std::vector<std::uint16_t>(kSide * kSide);
};

}  // namespace polarloc
