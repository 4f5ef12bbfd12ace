#pragma once

#include "cloud/cloud_renderer.hpp"
#include "map/store.hpp"

/// The `viewpoints` and `cloud_tiles` tables of a map.
namespace polarloc {

/// It locks `connection` for each tile that it reads.
std::shared_ptr<const CloudRenderer> create_stored_cloud_renderer(
    std::shared_ptr<SharedDatabase> connection);

/// The tiles that some viewpoints need, read from the maps or clouds that they come from.
class TileBatch {
 public:
  /// Returns false if the viewpoint's tiles are no longer available. No store may be locked.
  bool add_tiles(const Viewpoint& viewpoint);
  /// Inserts those that the database lacks.
  void write(const Database& database) const;

 private:
  std::map<std::pair<std::string, TileIndex>, std::string> tiles_;
};

void insert_viewpoint(const Database& database, RowId row_id, const Viewpoint& viewpoint);
std::optional<Viewpoint> select_viewpoint(const Database& database, RowId row_id);
/// Also deletes each cloud that has no viewpoint left.
void delete_viewpoints(const Database& database, std::span<const RowId> row_ids);

}  // namespace polarloc
