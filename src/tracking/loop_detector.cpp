#include "polarloc/loop_detector.hpp"

#include <algorithm>
#include <shared_mutex>
#include <utility>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "map/map_query.hpp"
#include "tracking/keyframe_path.hpp"
#include "tracking/loop_detector_access.hpp"
#include "tracking/temporal_filter.hpp"

namespace polarloc {
namespace {

/// Each added place inserts this many into the search graph, so that it catches up without a pause.
constexpr std::size_t kGraphInsertCountPerPlace = 3;
/// No match is verified between sensors further apart than this.
constexpr double kMaxMatchMetres = 16;

/// The last query's result, so that `add` after `query` does not compute it again.
struct CachedStep {
  Description scan;
  Stamp stamp;
  TemporalFilter::Step step;

  [[nodiscard]] bool is_for(const Description& other_scan, const Stamp& other_stamp) const {
    const auto get_matrix = [](const Eigen::Isometry3d& pose) { return pose.matrix(); };
    return &scan.data() == &other_scan.data() && stamp.time == other_stamp.time &&
           stamp.T_odometry_sensor.transform(get_matrix) ==
               other_stamp.T_odometry_sensor.transform(get_matrix);
  }
};

}  // namespace

struct LoopDetector::State {
  State(std::unique_ptr<Store> store, const Model& model, const LoopOptions& options)
      : places(std::move(store), model), path(options) {}

  /// Needs `mutex` held.
  [[nodiscard]] TemporalFilter::Step evaluate_scan(const Stamp& stamp, const Description& scan,
                                                   const QueryOptions& options) const {
    if (scan.is_radar())
      throw_error("loops are closed between LiDAR scans; locate a radar scan in a Map");
    const std::size_t eligible_count = path.count_eligible_keyframes(stamp.time);
    places.validate_description(scan);
    validate_options(options);
    const MotionState motion = filter.get_motion_estimator().estimate_motion(stamp, scan);
    const auto retrieve = [&] {
      std::vector<PlaceDatabase::RankedPlace> ranked =
          retrieve_places(places, scan, options, eligible_count);
      drop_gated_places(motion, ranked);
      return places.load_candidates(ranked);
    };
    const auto find_gate = [&](const Place& place) {
      return path.compute_gate(path.get_keyframes()[path.get_index(place.id)], motion);
    };
    const auto compute_prior = [&](const Place& place, const Eigen::Isometry3d& T_match_query) {
      return path.compute_jump_prior(path.get_keyframes()[path.get_index(place.id)],
                                     {0, 0, stamp, motion}, T_match_query);
    };
    const KeyframePlaceGraph graph(path, places, eligible_count);
    std::optional<TemporalFilter::Prediction> prediction = filter.predict_place(motion, graph);
    // Without an anchor, dead reckoning alone may lead back to a place.
    if (auto nearest = prediction ? std::nullopt : graph.predict_candidate(motion)) {
      prediction = {{}, find_gate(nearest->place).value_or(PoseGate{}).tolerance.planar_metres};
      add_uncertain_prediction(scan.data().geometry, *std::move(nearest), prediction->candidates);
    }
    return filter.verify_scan(
        scan, motion, prediction, retrieve,
        {.place_graph = &graph, .find_gate = find_gate, .compute_prior = compute_prior});
  }

  /// Drops the places that no alignment could bring inside their gate, except the first, which a
  /// rejection shows.
  void drop_gated_places(const MotionState& motion,
                         std::vector<PlaceDatabase::RankedPlace>& ranked) const {
    if (ranked.empty()) return;
    std::erase_if(ranked, [&, first = ranked[0].row_id](const PlaceDatabase::RankedPlace& place) {
      const std::optional<PoseGate> gate =
          path.compute_gate(path.get_keyframe_at_row(place.row_id), motion);
      return place.row_id != first && gate &&
             gate->pose.translation().norm() > gate->tolerance.planar_metres + kMaxMatchMetres;
    });
  }

  /// Needs `update_mutex` held.
  void commit_scan(std::int64_t id, const Stamp& stamp, const Description& scan,
                   const TemporalFilter::Step& step) {
    if (stamp.time < last_time)
      throw_error("scan {} is earlier than the last one; add scans in order", id);
    const std::scoped_lock lock(mutex);
    // A copy, so that a failure to store the place changes nothing.
    TemporalFilter next_filter = filter;
    if (next_filter.update(stamp, scan, step)) {
      places.add(std::array{Map::Entry{{.id = id, .time = stamp.time}, scan}});
      path.add_keyframe({id, places.find_row_id(id).value_or(0), stamp, step.motion});
      places.grow_search_graph(path.count_eligible_keyframes(stamp.time),
                               kGraphInsertCountPerPlace);
    }
    filter = std::move(next_filter);
    last_time = stamp.time;
    last_motion = step.motion;
    cache.reset();
  }

  /// Starts a new filter from the last stored keyframes.
  void reset_filter(bool is_precise) {
    filter = TemporalFilter(is_precise);
    const std::deque<KeyframePath::Keyframe>& keyframes = path.get_keyframes();
    const std::size_t count = std::min(keyframes.size(), MotionEstimator::kKeyframeCount);
    for (const KeyframePath::Keyframe& keyframe :
         keyframes | std::views::drop(keyframes.size() - count)) {
      filter.update(keyframe.stamp, places.load_entry(keyframe.id, places.get_model()).description,
                    {keyframe.motion});
    }
  }

  /// Serialises the writers. Its holder may read the members below without `mutex`.
  std::mutex update_mutex;
  std::shared_mutex mutex;
  PlaceDatabase places;
  KeyframePath path;
  TemporalFilter filter;
  Time last_time = Time::min();
  MotionState last_motion;
  std::mutex cache_mutex;  ///< Guards `cache` among the holders of a shared lock on `mutex`.
  std::optional<CachedStep> cache;
};

void LoopDetectorAccess::enable_precise_motion(LoopDetector& detector) {
  detector.state_->reset_filter(true);
}

MotionState LoopDetectorAccess::get_last_motion(const LoopDetector& detector) {
  const std::shared_lock lock(detector.state_->mutex);
  return detector.state_->last_motion;
}

LoopDetector::LoopDetector(const Model& model, const LoopOptions& options)
    : state_(std::make_unique<State>(std::make_unique<Store>(std::nullopt, model.onnx()), model,
                                     options)) {}

LoopDetector::LoopDetector(std::unique_ptr<State> state) : state_(std::move(state)) {}
LoopDetector::LoopDetector(LoopDetector&&) noexcept = default;
LoopDetector& LoopDetector::operator=(LoopDetector&&) noexcept = default;
LoopDetector::~LoopDetector() = default;

const Model& LoopDetector::model() const { return state_->places.get_model(); }

std::size_t LoopDetector::size() const { return state_->places.size(); }

Match LoopDetector::update(std::int64_t id, const Stamp& stamp, const Description& description,
                           const QueryOptions& options) {
  const std::scoped_lock lock(state_->update_mutex);
  const TemporalFilter::Step step = state_->evaluate_scan(stamp, description, options);
  state_->commit_scan(id, stamp, description, step);
  return step.verification.decide(options.threshold)[0];
}

void LoopDetector::add(std::int64_t id, const Stamp& stamp, const Description& description) {
  const std::scoped_lock lock(state_->update_mutex);
  const std::optional<CachedStep> cache = [&] {
    const std::scoped_lock cache_lock(state_->cache_mutex);
    return state_->cache;
  }();
  state_->commit_scan(id, stamp, description,
                      cache && cache->is_for(description, stamp)
                          ? cache->step
                          : state_->evaluate_scan(stamp, description, {}));
}

Match LoopDetector::query(const Stamp& stamp, const Description& description,
                          const QueryOptions& options) const {
  const std::shared_lock lock(state_->mutex);
  const TemporalFilter::Step step = state_->evaluate_scan(stamp, description, options);
  // `add` evaluates with the default options, of which only this one affects a step.
  if (options.candidates == QueryOptions().candidates) {
    const std::scoped_lock cache_lock(state_->cache_mutex);
    state_->cache = {description, stamp, step};
  }
  return step.verification.decide(options.threshold)[0];
}

LoopDetector LoopDetector::restore(const std::filesystem::path& file, const LoopOptions& options) {
  return with_path_context(file, [&] {
    const Store saved(file, Map::Access::kRead);
    const Model model = Model::from_onnx(saved.read_model());
    auto store = std::make_unique<Store>(std::nullopt, model.onnx());
    store->copy_from(saved);
    const std::vector<double> path_metres = store->read_loop_path();
    const std::string motion_bytes = store->read_loop_motion();
    auto state = std::make_unique<State>(std::move(store), model, options);
    std::vector<Place> places = state->places.list_places();
    if (places.size() != path_metres.size() || places.size() != state->places.size())
      throw_error("was edited after it was saved");
    const std::vector<MotionState> motions = decode_motion(motion_bytes, places, path_metres);
    for (std::size_t i = 0; i < places.size(); ++i) {
      Place& place = places[i];
      state->last_time = place.time.value_or(state->last_time);
      // In memory the places have no poses, since odometry is not a world frame.
      const Stamp stamp{state->last_time, std::exchange(place.T_world_sensor, {})};
      state->path.add_keyframe(
          {place.id, state->places.find_row_id(place.id).value_or(0), stamp, motions[i]});
    }
    state->reset_filter(false);
    state->places.set_poses(places);
    return LoopDetector(std::move(state));
  });
}

void LoopDetector::save(const std::filesystem::path& file) const {
  const std::scoped_lock lock(state_->update_mutex);
  std::vector<Place> places;
  std::vector<double> path_metres;
  for (const KeyframePath::Keyframe& keyframe : state_->path.get_keyframes()) {
    places.push_back({.id = keyframe.id, .T_world_sensor = keyframe.stamp.T_odometry_sensor});
    path_metres.push_back(keyframe.motion.path_metres);
  }
  state_->places.save_search_graph(1);
  const AtomicFile output(file);
  with_path_context(file, [&] {
    create_new_file(output.path());
    Store copy(output.path(), model().onnx());
    copy.copy_from(state_->places.get_store());
    copy.set_poses(places);
    copy.write_loop_path(path_metres);
    copy.write_loop_motion(state_->path.encode_motion());
  });
  output.commit();
}

}  // namespace polarloc
