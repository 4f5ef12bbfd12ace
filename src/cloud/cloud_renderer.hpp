#pragma once

#include <functional>

#include "cloud/cloud_tile.hpp"
#include "core/lru_cache.hpp"
#include "preprocess/geometry.hpp"

namespace polarloc {

class CloudRenderer;

/// A level sensor in a stored cloud, with the cloud's axes.
struct Viewpoint {
  std::string cloud_key;  ///< A digest of the cloud's tiles.
  Eigen::Vector3d position;
  float scale = 1;  ///< Units of the cloud in one metre.
  /// Has the cloud's tiles, while their map is open.
  std::weak_ptr<const CloudRenderer> renderer = {};
};

/// The tiles that a scan from `position` can depend on, nearest first.
std::vector<TileIndex> list_tiles_in_range(const Eigen::Vector3d& position);

std::size_t count_bytes(const Geometry& geometry);

/// Renders virtual scans from encoded tiles, with caches of a fixed size. Every method is
/// thread-safe.
class CloudRenderer {
 public:
  /// Returns no bytes for a tile that has no points.
  using TileReader = std::function<std::string(const std::string& cloud_key, TileIndex index)>;

  explicit CloudRenderer(TileReader reader);

  [[nodiscard]] std::string read_tile(const std::string& cloud_key, TileIndex index) const {
    return reader_(cloud_key, index);
  }
  [[nodiscard]] std::shared_ptr<const CloudTile> load_tile(const std::string& cloud_key,
                                                           TileIndex index) const;

  /// The visible points, relative to `position`. As with a real sensor, further ones are sparser.
  [[nodiscard]] Scan render_scan(const std::string& cloud_key,
                                 const Eigen::Vector3d& position) const;
  [[nodiscard]] Geometry render_geometry(const Viewpoint& viewpoint) const;

 private:
  TileReader reader_;
  mutable LruCache<std::pair<std::string, TileIndex>, CloudTile> tiles_;
  mutable LruCache<std::pair<std::string, std::array<double, 4>>, Geometry> geometries_;
};

}  // namespace polarloc
