#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "polarloc/match.hpp"
#include "polarloc/model.hpp"

namespace polarloc {

/// One input of a map, such as a sequence. It owns the places with ids from `first_id` to
/// `last_id`. A place whose id the caller chose may belong to no session.
struct Session {
  std::string key = {};  ///< Unique in a map.
  std::string name = {};
  std::string sensor = {};  ///< The caller's label for the sensor. It may be empty.
  std::int64_t first_id = 0;
  std::int64_t last_id = -1;
};

/// Places in one SQLite file, together with the model that described them.
///
/// Every method is safe from many threads, and queries run concurrently. Places that another
/// process adds are visible from the next `open` or `add`.
class Map {
 public:
  enum class Access : std::uint8_t { kRead, kAppend };

  struct Entry {
    Place place;
    Description description;
  };

  /// Throws if `file` exists.
  static Map create(const std::filesystem::path& file, const Model& model = Model::shipped());
  static Map open(const std::filesystem::path& file, Access access = Access::kRead);
  static Map in_memory(const Model& model = Model::shipped());

  Map(Map&&) noexcept;
  Map& operator=(Map&&) noexcept;
  ~Map();

  /// LiDAR descriptions for `add` and `locate` must come from this model.
  [[nodiscard]] const Model& model() const;
  [[nodiscard]] std::size_t size() const;
  /// Whether its places were described with `ScanOptions::indoor`.
  [[nodiscard]] bool indoor() const;

  /// The file's format. A format 1 map is migrated to format 2 by its first change.
  [[nodiscard]] int get_format_version() const;
  /// In order of id.
  [[nodiscard]] std::vector<Session> list_sessions() const;
  /// In the order that they were added.
  [[nodiscard]] std::vector<Place> places() const;
  /// A stored place as `model` describes it, ready for another map. This is how maps are merged or
  /// moved to a newer model. Throws if a different model needs the original scan, as `refe` does.
  [[nodiscard]] Entry entry(std::int64_t id, const Model& model) const;
  /// A copy in memory, with every place as `model` describes it.
  [[nodiscard]] Map described_with(const Model& model) const;

  /// Each of these changes is atomic, and is on disk when it returns.
  void add(std::span<const Entry> entries);
  void add(const Place& place, const Description& description);
  /// Gives each place with one of these ids the new `T_world_sensor`.
  void set_poses(std::span<const Place> places);
  void remove(std::span<const std::int64_t> ids);
  /// Begins a session of `count` unused ids, and returns the first. The same `key` gets the same
  /// ids again, so that an interrupted import can resume, and throws if `count` has grown.
  std::int64_t reserve_ids(const std::string& key, std::size_t count);

  /// Up to `count` possible poses, best first. `locate` applies a threshold to the first.
  [[nodiscard]] std::vector<Hypothesis> find_hypotheses(const Description& query,
                                                        const QueryOptions& options = {},
                                                        std::size_t count = 1) const;
  [[nodiscard]] Match locate(const Description& query, const QueryOptions& options = {}) const;
  /// Up to `count` places, best fit first, each with its own decision. There is at least one match.
  [[nodiscard]] std::vector<Match> locate_top(const Description& query, std::size_t count,
                                              const QueryOptions& options = {}) const;

 private:
  friend struct MapAccess;
  struct State;
  explicit Map(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace polarloc
