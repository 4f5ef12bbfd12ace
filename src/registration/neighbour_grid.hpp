#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "preprocess/geometry.hpp"

namespace polarloc {

/// A nearest-neighbour index over a cloud of at most 65,000 points. It reorders the points.
class NeighbourGrid {
 public:
  /// `point_spacing` is the typical distance between neighbours. It affects only the speed.
  explicit NeighbourGrid(const Cloud& cloud, float point_spacing = kVoxelSize);

  [[nodiscard]] Eigen::Vector3f get_point(std::uint32_t i) const { return {x_[i], y_[i], z_[i]}; }
  /// Fills `indices` with the points nearest to `centre` within `radius`, nearest first, and
  /// returns their count. Distances within 1 % of each other may compare equal.
  std::size_t find_neighbours(const Eigen::Vector3f& centre, float radius,
                              std::span<std::uint32_t> indices);
  /// The covariance of a point's neighbourhood, computed on first use. The reference is valid until
  /// the next call.
  const Eigen::Matrix3f& get_point_covariance(std::uint32_t i);

 private:
  [[nodiscard]] std::size_t get_cell_coordinate(float metres) const;

  float cells_per_metre_;
  /// The points, sorted by their cell in x and y. A few cells hold a few vectors of points, and
  /// comparing all of those is faster than descending a k-d tree.
  std::vector<float> x_, y_, z_;
  std::vector<std::uint32_t> cell_offsets_;  ///< Of each cell, x fastest, and the end of the last.
  std::vector<std::uint32_t> keys_;          ///< Scratch space for one search.
  std::vector<std::uint16_t> covariance_numbers_;  ///< 1 + an index into `covariances_`, or 0.
  std::vector<Eigen::Matrix3f> covariances_;
};

}  // namespace polarloc
