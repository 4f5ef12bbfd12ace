#include "polarloc/map_builder.hpp"

#include <utility>

#include "core/errors.hpp"
#include "map/build_lock.hpp"
#include "map/duplicate_finder.hpp"
#include "map/frame_check.hpp"
#include "map/map_state.hpp"
#include "polarloc/output_file.hpp"

namespace polarloc {
namespace {

namespace fs = std::filesystem;

/// Larger transactions wait less for the disk, and lose more to a kill.
constexpr std::size_t kPlacesPerCommit = 64;
/// Scans that are described again to confirm that stored places came from the input.
constexpr std::size_t kProbeCount = 8;

/// Without `first_id`, a place retains the id that its source gives it.
std::int64_t get_place_id(const PlaceSource& source, std::size_t index,
                          std::optional<std::int64_t> first_id) {
  return first_id ? *first_id + static_cast<std::int64_t>(index) : source.places[index].id;
}

/// Reports progress, and sums it over the sources of one build.
struct ProgressReporter {
  void report(const std::string& error = {}) const {
    if (*callback) (*callback)(progress, error);
  }

  const BuildCallback* callback;
  BuildProgress progress = {};
};

ProgressReporter start_progress(std::span<const PlaceSource> sources,
                                const BuildCallback& callback) {
  ProgressReporter reporter{&callback};
  for (const PlaceSource& source : sources) reporter.progress.total_count += source.places.size();
  reporter.report();
  return reporter;
}

/// Adds sources to one map. It compares them with the places that the map had at construction.
class MapBuilder {
 public:
  MapBuilder(Map& map, ProgressReporter& reporter)
      : map_(&map),
        store_(&MapAccess::get_state(map).places.get_store()),
        reporter_(&reporter),
        finder_(with_path_context(MapAccess::get_state(map).file, [&] {
          return DuplicateFinder(MapAccess::get_state(map).places);
        })) {}

  static bool is_stored_in(const Map& map, const fs::path& file) {
    std::error_code error;
    return equivalent(MapAccess::get_state(map).file, file, error);
  }

  /// Gives each source new ids, and skips the scans that the map has under any id.
  void append(std::span<const PlaceSource> sources, bool force) {
    std::vector<Session> sessions;
    for (const PlaceSource& source : sources) {
      sessions.push_back(find_session(source, sessions));
      // A session with places has passed the check, or was forced.
      if (!force && !has_places(sessions.back())) check_world_frame(*map_, source);
    }
    for (std::size_t i = 0; i < sources.size(); ++i) append_source(sources[i], sessions[i], force);
  }

  /// Whether every stored place is that of `sources` with the same id.
  [[nodiscard]] bool is_partial_copy(std::span<const PlaceSource> sources) const {
    std::size_t stored_count = 0;
    for (const PlaceSource& source : sources) {
      for (const Place& place : source.places) {
        const Place* const stored = finder_.find_place(place.id);
        if (stored == nullptr) continue;
        if (stored->name != place.name || stored->time != place.time ||
            !have_equal_poses(*stored, place))
          return false;
        ++stored_count;
      }
      if (!has_same_scans(source, std::nullopt)) return false;
    }
    return stored_count == finder_.get_place_count();
  }

  /// Adds the places and sessions with their own ids.
  void copy(std::span<const PlaceSource> sources) {
    std::vector<Session> sessions;
    for (const PlaceSource& source : sources) {
      Session session = source.session;
      session.key = get_unused_key(source, sessions);
      sessions.push_back(session);
      if (session.first_id <= session.last_id)
        with_path_context(MapAccess::get_state(*map_).file, [&] { store_->add_session(session); });
      add_places(source, list_indices(source, std::nullopt, false),
                 [](Map::Entry&, std::size_t) { return true; });
    }
  }

 private:
  /// Different scans can have the same names, times and poses, so a key ends in a counter.
  static std::string get_unused_key(const PlaceSource& source, std::span<const Session> sessions) {
    for (int i = 0;; ++i) {
      std::string key = fmt::format("{}-{}", source.session.key, i);
      if (!std::ranges::contains(sessions, key, &Session::key)) return key;
    }
  }

  [[nodiscard]] bool has_places(const Session& session) const {
    for (std::int64_t id = session.first_id; id <= session.last_id; ++id) {
      if (finder_.find_place(id) != nullptr) return true;
    }
    return false;
  }

  /// The indices of the source's places whose ids are in the map, or else of the others.
  [[nodiscard]] std::vector<std::size_t> list_indices(const PlaceSource& source,
                                                      std::optional<std::int64_t> first_id,
                                                      bool is_stored) const {
    std::vector<std::size_t> indices;
    for (std::size_t i = 0; i < source.places.size(); ++i) {
      if ((finder_.find_place(get_place_id(source, i, first_id)) != nullptr) == is_stored)
        indices.push_back(i);
    }
    return indices;
  }

  /// Compares a sample of the stored places with the scans that have their ids.
  [[nodiscard]] bool has_same_scans(const PlaceSource& source,
                                    std::optional<std::int64_t> first_id) const {
    const auto indices = sample_evenly(list_indices(source, first_id, true), kProbeCount);
    bool are_equal = true;
    source.pipeline.select_frames(indices).run([&](const FrameResult& result) {
      const std::int64_t id = get_place_id(source, indices[result.index], first_id);
      are_equal = are_equal && result.description && finder_.is_stored_as(id, *result.description);
    });
    return are_equal;
  }

  /// The session that an earlier run began for this source, or else a new one with no ids.
  [[nodiscard]] Session find_session(const PlaceSource& source,
                                     std::vector<Session> claimed_sessions) const {
    const std::vector<Session> stored_sessions = map_->list_sessions();
    for (const Session& session : stored_sessions) {
      if (session.key.starts_with(source.session.key) &&
          session.last_id - session.first_id + 1 == std::ssize(source.places) &&
          !std::ranges::contains(claimed_sessions, session.key, &Session::key) &&
          has_same_scans(source, session.first_id))
        return session;
    }
    claimed_sessions.append_range(stored_sessions);
    return {get_unused_key(source, claimed_sessions), source.session.name, source.session.sensor};
  }

  void append_source(const PlaceSource& source, const Session& session, bool force) {
    const bool is_resumed = session.first_id <= session.last_id;
    std::optional<std::int64_t> first_id;
    if (is_resumed) first_id = session.first_id;
    // With `force`, the same scan at a distinct pose is another place.
    const auto is_duplicate = [&](const Map::Entry& entry) {
      return std::ranges::any_of(finder_.find_duplicates(entry), [&](const Place* stored) {
        const auto& pose = entry.place.T_world_sensor;
        if (stored->id >= session.first_id && stored->id <= session.last_id) return false;
        return !force || !pose || !stored->T_world_sensor ||
               !are_poses_distinct(*pose, *stored->T_world_sensor,
                                   entry.description.data().geometry.scale);
      });
    };
    const auto assign_id = [&](Map::Entry& entry, std::size_t index) {
      return with_path_context(MapAccess::get_state(*map_).file, [&] {
        if (is_duplicate(entry)) return false;
        // Ids are reserved only now, so that an input with no new scan changes nothing.
        if (!first_id) first_id = store_->reserve_ids(session, source.places.size());
        entry.place.id = get_place_id(source, index, first_id);
        return true;
      });
    };
    std::vector<std::size_t> indices(source.places.size());
    std::ranges::iota(indices, 0);
    add_places(source, is_resumed ? list_indices(source, first_id, false) : indices, assign_id);
  }

  /// `prepare` may change an entry's id, and returns whether to add it.
  void add_places(const PlaceSource& source, const std::vector<std::size_t>& indices,
                  const std::function<bool(Map::Entry&, std::size_t)>& prepare) {
    BuildProgress& progress = reporter_->progress;
    progress.existing_count += source.places.size() - indices.size();
    reporter_->report();
    std::vector<Map::Entry> batch;
    source.pipeline.select_frames(indices).run([&](const FrameResult& result) {
      const std::size_t index = indices[result.index];
      if (!result.description) {
        ++progress.failed_count;
      } else if (Map::Entry entry{source.places[index], *result.description};
                 prepare(entry, index)) {
        ++progress.added_count;
        progress.posed_count += entry.place.T_world_sensor ? 1 : 0;
        if (!progress.first_id) progress.first_id = entry.place.id;
        batch.push_back(std::move(entry));
      } else {
        ++progress.existing_count;
      }
      if (batch.size() == kPlacesPerCommit) map_->add(std::exchange(batch, {}));
      reporter_->report(result.error);
    });
    if (!batch.empty()) map_->add(batch);
  }

  Map* map_;
  Store* store_;
  ProgressReporter* reporter_;
  DuplicateFinder finder_;
};

/// Opens what an interrupted build of the same input left, or else creates a map.
Map open_partial_map(const fs::path& file, std::span<const PlaceSource> sources, const Model& model,
                     ProgressReporter& reporter) {
  try {
    Map map = Map::open(file, Map::Access::kAppend);
    if (map.size() > 0) {
      if (map.model().onnx() == model.onnx() && MapBuilder(map, reporter).is_partial_copy(sources))
        return map;
      throw_error("{}: is a map of another input, or with other options", file.string());
    }
  } catch (const Error& error) {
    // A build that was killed at its very start is rolled back to an empty file.
    if (exists(file) && !is_empty(file)) throw_error("{}; move it or delete it", error.what());
  }
  fs::remove(file);
  return Map::create(file, model);
}

void validate_output(const fs::path& file, bool force) {
  if (is_output_stream(file) || is_directory(file))
    throw_error("{}: a map must be written to a regular file", file.string());
  if (exists(file) && !force) {
    throw_error(
        "{}: exists already; choose another name, `append` to it, or replace it with `force`",
        file.string());
  }
}

bool is_input_map(const MapInput& input, const fs::path& file) {
  const auto* const map = std::get_if<std::reference_wrapper<const Map>>(&input);
  return map != nullptr && MapBuilder::is_stored_in(*map, file);
}

}  // namespace

BuildProgress build_map(Map& map, const MapInput& input, const BuildOptions& options,
                        const BuildCallback& progress_callback) {
  BuildOptions effective_options = options;
  effective_options.pipeline.indoor = options.pipeline.indoor || map.indoor();
  const std::vector<PlaceSource> sources =
      open_place_sources(input, map.model(), effective_options);
  ProgressReporter reporter = start_progress(sources, progress_callback);
  MapBuilder(map, reporter).append(sources, options.force);
  return reporter.progress;
}

BuildProgress build_map_file(const fs::path& file, const MapInput& input, const Model& model,
                             const BuildOptions& options, const BuildCallback& progress_callback) {
  validate_output(file, options.force);
  const fs::path target = resolve_symlinks(file);
  const fs::path partial = target.string() + ".partial";
  if (is_input_map(input, target) || is_input_map(input, partial))
    throw_error("{}: building it would overwrite the input; choose another name", file.string());
  const std::vector<PlaceSource> sources = open_place_sources(input, model, options);
  ProgressReporter reporter = start_progress(sources, progress_callback);
  const BuildLock lock(target);
  validate_output(file, options.force);

  std::optional<Map> map = open_partial_map(partial, sources, model, reporter);
  // Returns whether the partial map has places, and otherwise deletes it.
  const auto close_map = [&] {
    const bool has_places = std::exchange(map, std::nullopt).value().size() > 0;
    if (!has_places) fs::remove(partial);
    return has_places;
  };
  try {
    MapBuilder(*map, reporter).copy(sources);
  } catch (...) {
    close_map();
    throw;
  }
  if (close_map()) {
    // SQLite would replay a journal that a killed writer left beside the old map into the new one.
    fs::remove(target.string() + "-journal");
    fs::rename(partial, target);
  }
  return reporter.progress;
}

}  // namespace polarloc
