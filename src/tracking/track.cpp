#include "polarloc/track.hpp"

#include "core/errors.hpp"
#include "map/map_query.hpp"
#include "map/map_state.hpp"
#include "tracking/temporal_filter.hpp"

namespace polarloc {
namespace {

std::optional<Eigen::Isometry3d> compute_world_pose(const std::optional<Candidate>& candidate) {
  if (!candidate || !candidate->place.T_world_sensor) return std::nullopt;
  return *candidate->place.T_world_sensor * candidate->T_match_query;
}

Verification to_verification(const Match& match) {
  if (!match.best) return {.empty_reason = match.reason};
  return {
      {{*match.best, std::log(match.score / (1 - match.score)), match.reason, match.statistics}}};
}

}  // namespace

struct Track::State {
  const MapAccess::State* map = nullptr;
  TemporalFilter filter = TemporalFilter();
  std::optional<Eigen::Isometry3d> previous_T_world_sensor = {};  ///< If it was verified.

  /// Two verified world poses give the motion between them, with no registration.
  [[nodiscard]] MotionState derive_motion(const Eigen::Isometry3d& T_world_sensor) const {
    return filter.get_motion_estimator().apply_step(previous_T_world_sensor.transform(
        [&](const Eigen::Isometry3d& previous) { return previous.inverse() * T_world_sensor; }));
  }

  /// Whether the motion contradicts the floor of an accepted match. One at the height of the
  /// previous match needs no registration.
  [[nodiscard]] bool is_on_other_floor(const Stamp& stamp, const Description& scan,
                                       const Candidate& match) const {
    const Geometry& geometry = scan.data().geometry;
    const std::optional<Eigen::Isometry3d> pose = compute_world_pose(match);
    if (!pose || !(geometry.may_have_floors() || filter.is_mostly_under_ceiling())) return false;
    if (previous_T_world_sensor &&
        compute_pose_error(Eigen::Isometry3d::Identity(),
                           pose->inverse() * *previous_T_world_sensor, geometry.get_up())
                .height_metres < kMinFloorSeparationMetres / 2)
      return false;
    return filter.is_on_other_floor(
        scan, filter.get_motion_estimator().estimate_motion(stamp, scan), match, WorldPoseGraph());
  }

  [[nodiscard]] TemporalFilter::Step revise_match(const Stamp& stamp, const Description& scan,
                                                  const Match& match,
                                                  const QueryOptions& options) const {
    const MotionEstimator& estimator = filter.get_motion_estimator();
    const bool has_pose = match.best && match.best->place.T_world_sensor;
    if (!filter.has_anchor() && (!has_pose || match.reason == Reason::kLowOverlap)) {
      // A radar's retrieval often misses, and its later scans need this one in their submaps.
      return {has_pose && scan.is_radar() ? estimator.estimate_motion(stamp, scan)
                                          : estimator.apply_step(std::nullopt),
              to_verification(match)};
    }
    const MotionState motion = estimator.estimate_motion(stamp, scan);
    if (map == nullptr)
      return filter.apply_prior(scan, motion, to_verification(match), WorldPoseGraph());
    return with_path_context(map->file, [&] {
      const MapPlaceGraph graph(map->places);
      map->places.validate_description(scan);
      const auto retrieve = [&] {
        return map->places.load_candidates(retrieve_places(map->places, scan, options));
      };
      return filter.verify_scan(scan, motion, filter.predict_place(motion, graph), retrieve,
                                create_verifier_options(map->places, graph, scan));
    });
  }
};

Track::Track() : state_(std::make_shared<State>()) {}

Track::Track(const Map& map) : state_(std::make_shared<State>(&MapAccess::get_state(map))) {}

Match Track::follow(const Description& scan, Match match, const QueryOptions& options) {
  return follow({}, scan, std::move(match), options);
}

Match Track::follow(const Stamp& stamp, const Description& scan, Match match,
                    const QueryOptions& options) {
  validate_threshold(options.threshold);
  const double threshold = std::max(match.threshold, options.threshold);
  State state = *state_;
  if (match.accepted() && match.best && state.is_on_other_floor(stamp, scan, *match.best)) {
    match.reason = Reason::kInconsistent;
    match.score = 0;
  }
  // A threshold below the default must not let a doubtful match become the anchor.
  const bool is_verified =
      match.accepted() && match.score >= QueryOptions().threshold && compute_world_pose(match.best);
  TemporalFilter::Step step = is_verified ? TemporalFilter::Step{.motion = {}, .anchor = match.best}
                                          : state.revise_match(stamp, scan, match, options);
  const std::optional<Eigen::Isometry3d> T_world_sensor = compute_world_pose(step.anchor);
  if (T_world_sensor && (is_verified || state.previous_T_world_sensor))
    step.motion = state.derive_motion(*T_world_sensor);
  state.filter.update(stamp, scan, step);
  state.previous_T_world_sensor = T_world_sensor;
  state_ = std::make_shared<State>(std::move(state));
  if (is_verified) return match;
  Match revised = step.verification.decide(threshold)[0];
  return match.accepted() && !revised.accepted() ? match : revised;
}

}  // namespace polarloc
