#include <fmt/ranges.h>

#include <algorithm>

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "core/median.hpp"
#include "map/frame_check.hpp"
#include "map/map_query.hpp"
#include "map/map_state.hpp"
#include "mapping/path_graph.hpp"

namespace polarloc {
namespace {

/// Each sampled place costs a query.
constexpr std::size_t kPassSampleCount = 48;
/// A place is sampled if an earlier pass comes this near it, by the stored poses.
constexpr double kPassRadiusMetres = 30;
/// A path of this length separates a place from the passes that it is located in.
constexpr double kMinPassGapMetres = 40;
/// Half the distance from which the verifier lets two passes compete.
constexpr PoseError kPassTolerance{2, 2, 5 * kDegree};
/// A match that is further off than drift explains is of a place that only looks alike.
constexpr DriftModel kPassDrift{{10, kMinFloorSeparationMetres, 20 * kDegree}, 0.1};
constexpr std::size_t kMinDisagreeingCount = 3;

/// The indices of an even sample of the places that an earlier pass comes near.
std::vector<std::size_t> sample_revisits(std::span<const PathKeyframe> path, double scale) {
  PoseIndex positions;
  positions.grow_to(path.size());
  std::vector<std::size_t> indices;
  std::size_t earlier_count = 0;
  for (std::size_t i = 0; i < path.size(); ++i) {
    const MotionState& motion = path[i].motion;
    for (; motion.path_metres - path[earlier_count].motion.path_metres > kMinPassGapMetres / scale;
         ++earlier_count)
      positions.set_pose(earlier_count, path[earlier_count].motion.T_start_sensor);
    if (!positions
             .search_radius(motion.T_start_sensor.translation().head<2>(),
                            kPassRadiusMetres / scale, earlier_count)
             .empty())
      indices.push_back(i);
  }
  return sample_evenly(indices, kPassSampleCount);
}

/// How far the place's verified pose in an earlier pass is from its stored one.
std::optional<PoseError> measure_revisit(const PlaceDatabase& places,
                                         std::span<const PathKeyframe> path, std::size_t index) {
  const auto& [id, motion] = path[index];
  // Viewpoints share one cloud, so they cannot disagree, and their order is no path.
  if (places.get_store().is_viewpoint(places.find_row_id(id).value_or(0))) return std::nullopt;
  const Description query = places.load_entry(id, places.get_model()).description;
  const Geometry& geometry = query.data().geometry;
  const auto find_motion = [&](const Place& place) -> const MotionState& {
    return std::ranges::lower_bound(path, place.id, {}, &PathKeyframe::id)->motion;
  };
  const auto earlier = std::ranges::partition_point(path, [&](const PathKeyframe& keyframe) {
    return motion.path_metres - keyframe.motion.path_metres > kMinPassGapMetres / geometry.scale;
  });
  // Places are nearly always added in order of id, so the limit excludes the place's own pass.
  std::vector<RetrievedCandidate> candidates =
      places.load_candidates(retrieve_places(places, query, {}, earlier - path.begin()));
  std::erase_if(candidates, [&](const RetrievedCandidate& candidate) {
    return !candidate.place.T_world_sensor || candidate.place.id >= earlier->id;
  });
  const WorldPoseGraph graph(geometry.scale);
  const Match match = verify_candidates(query.data(), candidates, {.place_graph = &graph})
                          .decide(QueryOptions().threshold)[0];
  if (!match.accepted() || !match.best) return std::nullopt;
  const MotionState& revisited = find_motion(match.best->place);
  const PoseGate gate = compute_motion_gate(revisited, motion, kPassDrift).value_or(PoseGate());
  const PoseError error = compute_pose_error(gate.pose, match.best->T_match_query,
                                             revisited.T_start_sensor.linear().row(2));
  if (!is_within_tolerance(error, gate.tolerance, true)) return std::nullopt;
  // Another floor is not drift, however long the path to it.
  if (geometry.may_have_floors() && error.height_metres > kMinFloorSeparationMetres)
    return std::nullopt;
  return error;
}

}  // namespace

std::optional<PassDisagreement> find_pass_disagreement(const Map& map) {
  if (std::ranges::none_of(map.places(),
                           [](const Place& place) { return place.T_world_sensor.has_value(); }))
    return std::nullopt;
  const std::vector<PathKeyframe> path = list_path_keyframes(map);
  const MapAccess::State& state = MapAccess::get_state(map);
  const double scale = map.indoor() ? kIndoorScale : 1;
  std::size_t revisit_count = 0;
  std::vector<double> distances;
  for (const std::size_t index : sample_revisits(path, scale)) {
    std::optional<PoseError> error =
        with_path_context(state.file, [&] { return measure_revisit(state.places, path, index); });
    if (!error) continue;
    ++revisit_count;
    const double distance = std::hypot(error->planar_metres, error->height_metres);
    error->planar_metres *= scale;
    if (!is_within_tolerance(*error, kPassTolerance, true)) distances.push_back(distance);
  }
  if (distances.size() < kMinDisagreeingCount) return std::nullopt;
  return PassDisagreement{revisit_count, distances.size(), median(distances)};
}

std::size_t remove_session(Map& map, const std::string& key_or_name) {
  MapAccess::State& state = MapAccess::get_state(map);
  const std::vector<Session> sessions = map.list_sessions();
  std::vector<Session> selected = sessions;
  std::erase_if(selected, [&](const Session& session) {
    return key_or_name.empty() || (session.key != key_or_name && session.name != key_or_name);
  });
  if (selected.size() != 1) {
    std::vector<std::string> labels;
    for (const Session& session : selected.empty() ? sessions : selected)
      labels.push_back(fmt::format("{:?} (key {})", session.name, session.key));
    throw_error("{}: has {} sessions with the name or key {:?}; choose from [{}]",
                state.file.string(), selected.size(), key_or_name, fmt::join(labels, ", "));
  }
  std::vector<std::int64_t> ids;
  for (const Place& place : map.places()) {
    if (place.id >= selected[0].first_id && place.id <= selected[0].last_id)
      ids.push_back(place.id);
  }
  // The places go first, so that an interruption leaves a session that can be removed again.
  map.remove(ids);
  with_path_context(state.file, [&] { state.places.get_store().remove_session(selected[0].key); });
  return ids.size();
}

}  // namespace polarloc
