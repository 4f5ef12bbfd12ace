#pragma once

#include <vector>

#include "preprocess/geometry.hpp"

namespace polarloc {

/// The height of the ground under a ground-aligned cloud, propagated outwards from the sensor, so
/// that a hill is not taken for structure. Every point given to it must lie within
/// `kMaxRangeMetres` in x and y.
class Terrain {
 public:
  static constexpr float kCellMetres = 2;
  static constexpr int kSide = static_cast<int>(2 * kMaxRangeMetres / kCellMetres);
  static constexpr int kCellCount = kSide * kSide;

  explicit Terrain(const Cloud& aligned);

  [[nodiscard]] static int get_cell(const Eigen::Vector3f& point) {
    const auto index = [](float metres) {
      return std::min(static_cast<int>((metres + kMaxRangeMetres) / kCellMetres), kSide - 1);
    };
    return index(point.y()) * kSide + index(point.x());
  }

  [[nodiscard]] float get_height_above_ground(const Eigen::Vector3f& point) const {
    return point.z() - ground_[get_cell(point)];
  }

 private:
  void propagate_outwards();

  std::vector<float> ground_;
};

}  // namespace polarloc
