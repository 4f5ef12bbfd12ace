#pragma once

#include <Eigen/Core>
#include <compare>
#include <string>
#include <string_view>
#include <vector>

#include "polarloc/scan.hpp"

/// A cloud is stored in square tiles. Its frame has z up, and its lengths are multiplied by the
/// scale of the geometry that is rendered from it.
namespace polarloc {

/// These belong to the file format.
inline constexpr float kTileMetres = 16;
inline constexpr float kMaxTileHeightMetres = 8192;  ///< Above and below zero.

struct TileIndex {
  std::int64_t x = 0;
  std::int64_t y = 0;

  static TileIndex create(const Eigen::Vector3d& position) {
    return {static_cast<std::int64_t>(std::floor(position.x() / kTileMetres)),
            static_cast<std::int64_t>(std::floor(position.y() / kTileMetres))};
  }
  /// The origin of the tile's points.
  [[nodiscard]] Eigen::Vector3d get_corner() const {
    return Eigen::Vector3d(static_cast<double>(x), static_cast<double>(y), 0) * kTileMetres;
  }
  auto operator<=>(const TileIndex&) const = default;
};

struct TilePoints {
  Scan points;  ///< Relative to the tile's corner.
  /// Of each point, ascending. Without its low 3 bits it is the number of a 0.5 m voxel, without 6
  /// that of a 1 m voxel, and without 20 that of a 1 m column. Bits 5 and 4 are x and y in that.
  std::vector<std::uint32_t> voxels;
};

/// Stores the centroid of each 0.25 m voxel, to within 1.6 cm on each axis. `points` are relative
/// to the tile's corner. Throws if over 4 million voxels are occupied.
std::string encode_tile(const Scan& points, bool has_intensity);

/// Empty `bytes` have no points. Throws if they are corrupt.
TilePoints decode_tile(std::string_view bytes);

}  // namespace polarloc
