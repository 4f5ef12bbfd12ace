#include "map/cloud_tables.hpp"

#include <set>

#include "map/point_codes.hpp"

namespace polarloc {

std::shared_ptr<const CloudRenderer> create_stored_cloud_renderer(
    std::shared_ptr<SharedDatabase> connection) {
  return std::make_shared<CloudRenderer>(
      [connection = std::move(connection)](const std::string& cloud_key, TileIndex index) {
        const std::scoped_lock lock(connection->mutex);
        Statement rows(connection->database,
                       "SELECT points FROM cloud_tiles WHERE cloud = ? AND x = ? AND y = ?");
        return std::string(rows.bind(cloud_key, index.x, index.y).step() ? rows.get_bytes(0) : "");
      });
}

bool TileBatch::add_tiles(const Viewpoint& viewpoint) {
  const std::shared_ptr<const CloudRenderer> renderer = viewpoint.renderer.lock();
  if (!renderer) return false;
  for (const TileIndex index : list_tiles_in_range(viewpoint.position)) {
    const auto [tile, is_new] = tiles_.try_emplace({viewpoint.cloud_key, index});
    if (is_new) tile->second = renderer->read_tile(viewpoint.cloud_key, index);
  }
  // A viewpoint's own tile has its ground, unless the cloud has been deleted.
  return !tiles_.at({viewpoint.cloud_key, TileIndex::create(viewpoint.position)}).empty();
}

void TileBatch::write(const Database& database) const {
  if (tiles_.empty()) return;
  Statement insert(database, "INSERT INTO cloud_tiles VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING");
  for (const auto& [key, bytes] : tiles_) {
    if (!bytes.empty())
      insert.bind(key.first, key.second.x, key.second.y, std::as_bytes(std::span(bytes))).step();
  }
}

void insert_viewpoint(const Database& database, RowId row_id, const Viewpoint& viewpoint) {
  const Eigen::Vector3d& position = viewpoint.position;
  const std::array<double, 4> values{position.x(), position.y(), position.z(), viewpoint.scale};
  Statement(database, "INSERT INTO viewpoints VALUES (?, ?, ?)")
      .bind(row_id, viewpoint.cloud_key, std::as_bytes(std::span<const double>(values)))
      .step();
}

std::optional<Viewpoint> select_viewpoint(const Database& database, RowId row_id) {
  Statement rows(database, "SELECT cloud, position FROM viewpoints WHERE place = ?");
  if (!rows.bind(row_id).step()) return std::nullopt;
  Eigen::Array4d values;
  rows.copy_blob(1, std::as_writable_bytes(std::span(values.data(), 4)));
  if (!((values.abs() < 1e9).all() && values.w() >= 1)) throw_corrupt_geometry();
  return Viewpoint{std::string(rows.get_bytes(0)), values.head<3>(),
                   static_cast<float>(values.w())};
}

void delete_viewpoints(const Database& database, std::span<const RowId> row_ids) {
  std::set<std::string> cloud_keys;
  Statement rows(database, "DELETE FROM viewpoints WHERE place = ? RETURNING cloud");
  for (const RowId row_id : row_ids) {
    for (rows.bind(row_id); rows.step();) cloud_keys.emplace(rows.get_bytes(0));
  }
  Statement tiles(database,
                  "DELETE FROM cloud_tiles WHERE cloud = ?1 "
                  "AND NOT EXISTS (SELECT * FROM viewpoints WHERE cloud = ?1)");
  for (const std::string& key : cloud_keys) tiles.bind(key).step();
}

}  // namespace polarloc
