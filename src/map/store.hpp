#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "descriptor/description.hpp"
#include "map/database.hpp"
#include "polarloc/map.hpp"

namespace polarloc {

class CloudRenderer;

/// The key of a place's row. Later places have higher row ids, and none is reused.
using RowId = std::int64_t;

struct SharedDatabase {
  explicit SharedDatabase(const std::string& name) : database(name) {}

  std::mutex mutex;
  Database database;
};

/// The rows of a map file, which docs/formats.md describes. Every method is thread-safe.
class Store {
 public:
  struct StoredPlace {
    Place place;
    Geometry geometry;
    std::shared_ptr<const Viewpoint> viewpoint = {};  ///< If the geometry was rendered.
  };

  /// A cache of the HNSW graph over the descriptors up to `last_row_id`. It is valid only while
  /// there are `node_count` of those.
  struct SearchGraph {
    RowId last_row_id = 0;
    std::int64_t node_count = 0;
    std::string bytes = {};
  };

  using DescriptorVisitor = std::function<void(RowId, std::span<const float>, bool is_removed)>;
  using PositionVisitor = std::function<bool(std::size_t, const std::optional<Eigen::Vector3d>&)>;

  /// Creates the tables in an empty file, or in memory if there is no `file`.
  Store(const std::optional<std::filesystem::path>& file, const std::string& onnx);
  Store(const std::filesystem::path& file, Map::Access access);

  /// Replaces everything in this store, which must have the same model.
  void copy_from(const Store& other);

  [[nodiscard]] int read_format_version() const;
  [[nodiscard]] std::string read_model() const;

  /// `validate_first`, if given, receives the geometry of the first stored place inside the
  /// transaction, and may throw.
  void add(std::span<const Map::Entry> entries,
           const std::function<void(const Geometry&)>& validate_first = {});
  /// These two return the row ids that they changed. `set_poses` returns one for each of `places`.
  std::vector<RowId> set_poses(std::span<const Place> places);
  std::vector<RowId> remove(std::span<const std::int64_t> ids);

  [[nodiscard]] std::vector<Session> list_sessions() const;
  /// Stores the session with its own ids, unless one with its key exists.
  void add_session(const Session& session);
  /// Deletes the session's row, and none of its places.
  void remove_session(const std::string& key);
  /// As `Map::reserve_ids`. `session` gives the key, the name and the sensor.
  std::int64_t reserve_ids(Session session, std::size_t count);

  /// Each visits the rows after `last_row_id`, in order. A removed place retains its descriptor,
  /// since the search graph routes through it.
  void read_descriptors(RowId last_row_id, std::size_t size, const DescriptorVisitor& visit) const;
  void read_places(RowId last_row_id, const std::function<void(RowId, Place)>& visit) const;

  [[nodiscard]] std::optional<RowId> find_row_id(std::int64_t id) const;
  /// Whether the place is rendered from a cloud, and so is on no path.
  [[nodiscard]] bool is_viewpoint(RowId row_id) const;
  /// Visits the position of each row in turn, until `visit` returns false.
  void read_positions(std::span<const RowId> row_ids, const PositionVisitor& visit) const;
  /// 0 if the hash is unknown, as in a format 1 map.
  [[nodiscard]] std::uint64_t read_content_hash(RowId row_id) const;
  /// The known content hashes, by place id.
  [[nodiscard]] std::unordered_map<std::int64_t, std::uint64_t> read_content_hashes() const;
  /// These three give an empty result for a removed place.
  [[nodiscard]] std::optional<Features> read_features(RowId row_id, std::size_t descriptor_size,
                                                      std::size_t azimuth_size) const;
  [[nodiscard]] std::vector<std::vector<float>> read_azimuths(std::span<const RowId> row_ids,
                                                              std::size_t size) const;
  [[nodiscard]] std::vector<std::optional<StoredPlace>> load_places(
      std::span<const RowId> row_ids) const;

  [[nodiscard]] SearchGraph read_search_graph() const;
  void write_search_graph(const SearchGraph& graph);

  /// For a loop detector: the path length up to each place, in metres. Throws if there is none.
  [[nodiscard]] std::vector<double> read_loop_path() const;
  void write_loop_path(const std::vector<double>& metres);
  /// For a loop detector: its motion state, in its own layout. Empty if there is none.
  [[nodiscard]] std::string read_loop_motion() const;
  void write_loop_motion(std::string_view bytes);

 private:
  /// Shared with `renderer_`, which another thread can hold while this store is destroyed.
  std::shared_ptr<SharedDatabase> connection_;
  std::mutex& mutex_ = connection_->mutex;
  Database& database_ = connection_->database;
  std::shared_ptr<const CloudRenderer> renderer_;
  std::int64_t model_number_ = 1;
};

}  // namespace polarloc
