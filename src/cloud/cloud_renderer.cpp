#include "cloud/cloud_renderer.hpp"

#include <ranges>

#include "cloud/occlusion_buffer.hpp"

namespace polarloc {
namespace {

/// They hold the surroundings of about ten distant candidates in a town, and 100 rendered places.
constexpr std::size_t kTileCacheBytes = std::size_t{128} << 20;
constexpr std::size_t kGeometryCacheBytes = std::size_t{16} << 20;

/// The range of each level of detail. A place has a fixed number of points, so longer ranges leave
/// fewer for the near surfaces, where a real scan has most of its own.
constexpr std::array kLevelRangesMetres{kMaxRangeMetres, 40.F, 24.F};
/// About as many as a place has room for. The nearest are kept.
constexpr std::size_t kMaxFinePointCount = 6400;
/// `extract_geometry` discards voxels that have far fewer returns than their neighbours. With this
/// many copies of each 0.5 m voxel's point, it discards none.
constexpr int kVoxelReturnCount = 4;

double compute_tile_distance(TileIndex index, const Eigen::Vector3d& position) {
  const Eigen::Vector2d corner = index.get_corner().head<2>();
  return Eigen::AlignedBox2d(corner, corner + Eigen::Vector2d::Constant(kTileMetres))
      .exteriorDistance(position.head<2>());
}

}  // namespace

std::vector<TileIndex> list_tiles_in_range(const Eigen::Vector3d& position) {
  const TileIndex first = TileIndex::create(position.array() - kMaxRangeMetres);
  const TileIndex last = TileIndex::create(position.array() + kMaxRangeMetres);
  std::vector<std::pair<double, TileIndex>> distances;
  for (TileIndex index = first; index.x <= last.x; ++index.x) {
    for (index.y = first.y; index.y <= last.y; ++index.y) {
      if (const double distance = compute_tile_distance(index, position);
          distance < kMaxRangeMetres)
        distances.emplace_back(distance, index);
    }
  }
  std::ranges::sort(distances);
  return distances | std::views::values | std::ranges::to<std::vector>();
}

std::size_t count_bytes(const Geometry& geometry) {
  return sizeof(geometry) +
         sizeof(Eigen::Vector3f) *
             (geometry.non_ground.size() + geometry.ground.size() + geometry.detail.size());
}

CloudRenderer::CloudRenderer(TileReader reader)
    : reader_(std::move(reader)), tiles_(kTileCacheBytes), geometries_(kGeometryCacheBytes) {}

std::shared_ptr<const CloudTile> CloudRenderer::load_tile(const std::string& cloud_key,
                                                          TileIndex index) const {
  return tiles_.get_or_create({cloud_key, index},
                              [&] { return CloudTile(read_tile(cloud_key, index)); });
}

Scan CloudRenderer::render_scan(const std::string& cloud_key,
                                const Eigen::Vector3d& position) const {
  const auto get_offset = [&](TileIndex index) -> Eigen::Vector3f {
    return (index.get_corner() - position).cast<float>();
  };
  std::vector<std::pair<TileIndex, std::shared_ptr<const CloudTile>>> tiles;
  OcclusionBuffer buffer;
  for (const TileIndex index : list_tiles_in_range(position)) {
    tiles.emplace_back(index, load_tile(cloud_key, index));
    buffer.add_occluders(tiles.back().second->occluders, get_offset(index));
  }
  const auto append_level = [&](std::size_t level, Scan& output) {
    for (const auto& [index, tile] : tiles) {
      if (compute_tile_distance(index, position) >= kLevelRangesMetres[level]) break;
      buffer.append_visible_points(tile->levels[level], get_offset(index),
                                   kLevelRangesMetres[level], output);
    }
  };
  Scan coarse;
  append_level(0, coarse);
  append_level(1, coarse);
  Scan scan;
  scan.reserve(kVoxelReturnCount * coarse.size() + kMaxFinePointCount);
  for (const Point& point : coarse) scan.insert(scan.end(), kVoxelReturnCount, point);
  Scan fine;
  append_level(2, fine);
  const auto end = fine.begin() + std::min<std::ptrdiff_t>(std::ssize(fine), kMaxFinePointCount);
  std::ranges::nth_element(fine, end, {}, [](const Point& p) { return p.x * p.x + p.y * p.y; });
  scan.insert(scan.end(), fine.begin(), end);
  return scan;
}

Geometry CloudRenderer::render_geometry(const Viewpoint& viewpoint) const {
  const Eigen::Vector3d& position = viewpoint.position;
  return *geometries_.get_or_create(
      {viewpoint.cloud_key, {position.x(), position.y(), position.z(), viewpoint.scale}}, [&] {
        Geometry geometry = extract_geometry(render_scan(viewpoint.cloud_key, position));
        geometry.scale = viewpoint.scale;
        return geometry;
      });
}

}  // namespace polarloc
