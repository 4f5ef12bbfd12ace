#pragma once

#include <array>

#include "cloud/tile_codec.hpp"

namespace polarloc {

/// The normal distribution of the points in one voxel, as an opaque ellipsoid.
struct Occluder {
  Eigen::Vector3f mean;
  Eigen::Matrix3f covariance;
  Eigen::Vector3f normal;  ///< Zero unless the points are planar.

  /// To within 25 degrees.
  [[nodiscard]] bool is_horizontal() const { return std::abs(normal.z()) > 0.9F; }
};

struct DetailLevel {
  Scan points;
  /// For each point: 1 on the top of a floor slab, -1 on its underside, and otherwise 0. A slab is
  /// too thin for its occluder to hide the far face.
  std::vector<std::int8_t> slab_faces;
};

/// A decoded tile, ready for rendering. Positions are relative to its corner.
struct CloudTile {
  explicit CloudTile(std::string_view bytes);

  /// Levels of detail: the first has a point for each 1 m voxel, the first two together for each
  /// 0.5 m voxel, and all three for each 0.25 m voxel that is not on a horizontal surface.
  std::array<DetailLevel, 3> levels;
  std::vector<Occluder> occluders;
};

std::size_t count_bytes(const CloudTile& tile);

}  // namespace polarloc
