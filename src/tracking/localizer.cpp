#include "polarloc/localizer.hpp"

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "core/timing.hpp"
#include "map/map_query.hpp"
#include "map/map_state.hpp"
#include "tracking/hand_over.hpp"
#include "tracking/pose_belief.hpp"
#include "tracking/temporal_filter.hpp"

namespace polarloc {
namespace {

/// A less certain pose is discarded.
constexpr double kMaxPositionSigmaMetres = 3;
/// So is one that this many consecutive scans contradict.
constexpr int kMaxContradictionCount = 3;
/// A hypothesis within this of the belief, plus three standard deviations, supports it.
constexpr PoseError kSupportTolerance{1, 1.5, 10 * kDegree};
constexpr double kMinSupportLogOdds = -4;
/// Closer hypotheses are the same pose.
constexpr double kMinCompetitorMetres = 0.7;
/// A verified pose further than this from the belief is a jump, which the next scan must confirm.
constexpr PoseError kJumpTolerance{6, 2, 30 * kDegree};

/// While searching, this many hypotheses of at least these log-odds compete again at the next scan.
constexpr std::size_t kRetainedHypothesisCount = 4;
constexpr double kMinRetainedLogOdds = -8;

/// The error that an initial pose may have, and the path after which it is discarded.
constexpr double kInitialPoseToleranceMetres = 5;
constexpr double kInitialPoseToleranceRadians = 45 * kDegree;
constexpr double kMaxInitialPosePathMetres = 20;
/// It also serves the other sensor, if that one's scan follows within this time.
constexpr std::chrono::milliseconds kMaxInitialPoseAge{500};

/// A pose in the world, with the dead-reckoned state of the same scan.
struct PoseAtMotion {
  Eigen::Isometry3d T_world_sensor;
  MotionState motion;

  [[nodiscard]] Eigen::Isometry3d predict_pose(const MotionState& later) const {
    return T_world_sensor * motion.T_start_sensor.inverse() * later.T_start_sensor;
  }
};

Eigen::Isometry3d to_world_pose(const Candidate& candidate) {
  return candidate.place.T_world_sensor.value_or(Eigen::Isometry3d::Identity()) *
         candidate.T_match_query;
}

std::optional<RetrievedCandidate> find_nearest_candidate(const PlaceGraph& graph,
                                                         const Eigen::Isometry3d& T_world_sensor) {
  return graph.predict_candidate({.T_world_sensor = Eigen::Isometry3d::Identity()}, T_world_sensor);
}

/// The direction, in the sensor's frame, to the best other pose of the same place and heading.
/// ICP's information cannot show it, since a scan's sampling pattern constrains even a bare
/// corridor.
std::optional<Eigen::Vector3d> find_ambiguous_axis(const Hypothesis& hypothesis,
                                                   const Verification& verification) {
  for (const Hypothesis& other : verification.hypotheses) {
    const Eigen::Isometry3d difference = hypothesis.T_match_query.inverse() * other.T_match_query;
    if (other.place.id == hypothesis.place.id &&
        difference.translation().norm() > kMinCompetitorMetres &&
        Eigen::AngleAxisd(difference.linear()).angle() < kSupportTolerance.radians)
      return difference.translation().normalized();
  }
  return std::nullopt;
}

/// The state of a `Localizer` for the scans of one sensor.
struct SensorTracker {
  /// The candidates of the descriptor, and of the hypotheses that the previous scan left open.
  [[nodiscard]] std::vector<RetrievedCandidate> retrieve_candidates(
      const Description& scan, const MotionState& motion) const {
    std::vector<RetrievedCandidate> candidates =
        map->places.load_candidates(retrieve_places(map->places, scan, options));
    for (const PoseAtMotion& hypothesis : open_hypotheses) {
      if (hypothesis.motion.segment != motion.segment) break;
      if (auto candidate = find_nearest_candidate(graph, hypothesis.predict_pose(motion)))
        candidates.push_back(relax_prediction(scan.data().geometry, *std::move(candidate)));
    }
    // A place without a pose cannot give one.
    std::erase_if(candidates, [](const RetrievedCandidate& c) { return !c.place.T_world_sensor; });
    return candidates;
  }

  /// The places around the initial pose, on every floor, compete under the local score.
  [[nodiscard]] Verification verify_initial_pose(const Description& scan,
                                                 const Eigen::Isometry3d& T_world_sensor) const {
    const Geometry& geometry = scan.data().geometry;
    const auto predict_match = [&](const Place& place) {
      // Only the position in the plane and the heading of the sensor's +x are given.
      const Eigen::Isometry3d T_world_place =
          to_world_pose({place, Eigen::Isometry3d::Identity(), {}});
      const Eigen::Vector3d up = T_world_sensor.linear().row(2);
      Eigen::Isometry3d pose =
          T_world_sensor * Eigen::Quaterniond::FromTwoVectors(geometry.get_up(), up);
      if (geometry.get_up().dot(up) < 0)
        pose = T_world_sensor * Eigen::AngleAxisd(kPi, Eigen::Vector3d::UnitX());
      pose.translation().z() = T_world_place.translation().z();
      return T_world_place.inverse() * pose;
    };
    QueryOptions nearby = options;
    nearby.near = T_world_sensor.translation().head<2>();
    nearby.radius = 2 * kInitialPoseToleranceMetres;
    std::vector<RetrievedCandidate> candidates;
    for (RetrievedCandidate& candidate :
         map->places.load_candidates(retrieve_places(map->places, scan, nearby))) {
      candidate.predicted_T_match_query = predict_match(candidate.place);
      candidate.yaws.clear();
      candidates.push_back(relax_prediction(geometry, std::move(candidate)));
      std::vector<float>& yaws = candidates.back().yaws;
      for (const float degrees : {-26.F, -13.F, 13.F, 26.F})
        yaws.push_back(yaws[0] + degrees * kDegree);
    }
    const auto find_gate = [&](const Place& place) {
      return PoseGate{predict_match(place),
                      {kInitialPoseToleranceMetres, INFINITY, kInitialPoseToleranceRadians}};
    };
    return verify_candidates(
        scan.data(), candidates,
        {.scope = ScoreScope::kLocal, .place_graph = &graph, .find_gate = find_gate});
  }

  [[nodiscard]] std::optional<TemporalFilter::Prediction> predict_place(
      const MotionState& motion) const {
    if (!belief) return filter.predict_place(motion, graph);
    return find_nearest_candidate(graph, belief->get_pose())
        .transform([&](RetrievedCandidate candidate) {
          return TemporalFilter::Prediction{{std::move(candidate)},
                                            3 * belief->compute_position_sigma()};
        });
  }

  [[nodiscard]] bool is_near_belief(const Description& scan, const Candidate& candidate,
                                    PoseError tolerance) const {
    if (!belief) return false;
    tolerance.planar_metres += 3 * belief->compute_position_sigma();
    const Geometry& geometry = scan.data().geometry;
    return is_within_tolerance(
        compute_pose_error(Eigen::Isometry3d::Identity(),
                           belief->get_pose().inverse() * to_world_pose(candidate),
                           geometry.get_up()),
        tolerance, geometry.may_have_floors());
  }

  /// Handles a scan that was not verified: corrects the belief as far as the scan allows, or counts
  /// a contradiction.
  void apply_rejection(const Description& scan, const Verification& verification) {
    const auto support =
        std::ranges::find_if(verification.hypotheses, [&](const Hypothesis& hypothesis) {
          const bool is_tie = std::isfinite(hypothesis.log_odds) &&
                              (hypothesis.rejection_reason == Reason::kUnconstrained ||
                               hypothesis.rejection_reason == Reason::kAmbiguous);
          return (is_tie ||
                  hypothesis.log_odds >= (hypothesis.rejection_reason == Reason::kLowOverlap
                                              ? kMinLikelyLogOdds
                                              : kMinSupportLogOdds)) &&
                 is_near_belief(scan, hypothesis, kSupportTolerance);
        });
    // On the wrong floor the walls still fit, but the right floor fits better.
    const auto is_outranked = [&] {
      const Hypothesis& best = verification.hypotheses[0];
      return best.log_odds > support->log_odds && !is_near_belief(scan, best, kJumpTolerance);
    };
    if (belief && support != verification.hypotheses.end() && !is_outranked()) {
      contradiction_count = 0;
      const bool is_likely = support->log_odds >= kMinLikelyLogOdds;
      const std::optional<Eigen::Vector3d> axis = find_ambiguous_axis(*support, verification);
      if (axis && (is_likely || support->rejection_reason == Reason::kUnconstrained))
        belief->correct(to_world_pose(*support), support->information, *axis, is_likely);
    } else if (is_near_place && !verification.hypotheses.empty()) {
      ++contradiction_count;
    }
  }

  void retain_hypotheses(Verification verification, const MotionState& motion) {
    open_hypotheses.clear();
    verification.keep_best_places(kRetainedHypothesisCount);
    for (const Hypothesis& hypothesis : verification.hypotheses) {
      if (hypothesis.log_odds >= kMinRetainedLogOdds)
        open_hypotheses.push_back({to_world_pose(hypothesis), motion});
    }
  }

  void discard_belief() {
    belief.reset();
    filter.drop_anchor();
    contradiction_count = 0;
    verified_count = 0;
  }

  /// Registering a radar scan to its predecessors costs more than verifying it. So while it is
  /// tracked without odometry, the pose at constant velocity is tried first.
  [[nodiscard]] std::optional<TemporalFilter::Step> verify_extrapolation(
      const Stamp& stamp, const Description& scan) const {
    if (!scan.is_radar() || stamp.T_odometry_sensor || verified_count < 2) return std::nullopt;
    const MotionState motion = filter.get_motion_estimator().extrapolate_motion();
    TemporalFilter::Step step = filter.verify_scan(
        scan, motion, filter.predict_place(motion, graph), {}, {.place_graph = &graph});
    return step.anchor ? std::optional(std::move(step)) : std::nullopt;
  }

  /// Predicts the belief, and verifies the scan near it, near an initial pose or anywhere.
  TemporalFilter::Step verify_scan(const Stamp& stamp, const Description& scan,
                                   const std::optional<HandOver::Prediction>& hand_over) {
    const MotionEstimator& estimator = filter.get_motion_estimator();
    const bool is_reordered = std::exchange(previous_time, stamp.time) > stamp.time;
    std::optional<TemporalFilter::Step> extrapolated =
        is_reordered ? std::nullopt : verify_extrapolation(stamp, scan);
    const MotionState motion = extrapolated   ? extrapolated->motion
                               : is_reordered ? estimator.apply_step(std::nullopt)
                                              : estimator.estimate_motion(stamp, scan);
    if (belief &&
        (!belief->predict(motion) || belief->compute_position_sigma() > kMaxPositionSigmaMetres))
      belief.reset();
    if (extrapolated) return *std::move(extrapolated);
    if (hand_over && (!belief || verified_count == 0)) {
      discard_belief();
      previous_verified_pose.reset();
      belief.emplace(hand_over->T_world_sensor, hand_over->information, motion);
    }
    if (const auto pose = std::exchange(pending_initial_pose, {})) initial_pose = {*pose, motion};
    if (initial_pose &&
        (initial_pose->motion.segment != motion.segment ||
         motion.path_metres - initial_pose->motion.path_metres > kMaxInitialPosePathMetres))
      initial_pose.reset();

    const std::optional<TemporalFilter::Prediction> prediction = predict_place(motion);
    TemporalFilter::Step step{motion};
    if (initial_pose)
      step = filter.apply_prior(
          scan, motion, verify_initial_pose(scan, initial_pose->predict_pose(motion)), graph);
    if (!step.anchor) {
      step = filter.verify_scan(
          scan, motion, prediction, [&] { return retrieve_candidates(scan, motion); },
          create_verifier_options(map->places, graph, scan));
    }
    is_near_place =
        prediction && expects_overlap(prediction->candidates[0], kMinFloorSeparationMetres);
    return step;
  }

  /// A radar's sparse points can fit a wrong place by chance. Its search ends only
  /// when two consecutive scans are verified at poses that agree with the motion.
  bool confirm_first_match(const Description& scan, const TemporalFilter::Step& step) {
    const std::optional<PoseAtMotion> previous = std::exchange(unconfirmed_pose, std::nullopt);
    const std::optional<RadarView>& radar = scan.data().radar;
    if (belief || initial_pose || !step.anchor || !radar || radar->kind == RadarKind::kScanning)
      return true;
    const Eigen::Isometry3d pose = to_world_pose(*step.anchor);
    unconfirmed_pose = {pose, step.motion};
    if (!previous) return false;
    const bool has_motion = previous->motion.segment == step.motion.segment;
    const Eigen::Isometry3d predicted =
        has_motion ? previous->predict_pose(step.motion) : previous->T_world_sensor;
    return is_within_tolerance(
        compute_pose_error(Eigen::Isometry3d::Identity(), predicted.inverse() * pose,
                           Eigen::Vector3d::UnitZ()),
        has_motion ? kSupportTolerance : kJumpTolerance, false);
  }

  PoseEstimate update(const Stamp& stamp, const Description& scan,
                      const std::optional<HandOver::Prediction>& hand_over) {
    TemporalFilter::Step step = verify_scan(stamp, scan, hand_over);
    const MotionState motion = step.motion;
    Match match = step.verification.decide(options.threshold)[0];
    if (!confirm_first_match(scan, step)) {
      step.anchor.reset();
      if (match.accepted()) match.reason = Reason::kAmbiguous;
    } else if (belief && step.anchor && !is_near_belief(scan, *step.anchor, kJumpTolerance)) {
      step.anchor.reset();
      match.reason = Reason::kInconsistent;
      contradiction_count = kMaxContradictionCount;
    } else if (match.accepted() && match.best) {
      const Eigen::Isometry3d T_world_sensor = to_world_pose(*match.best);
      // Two verified poses give the motion between them more reliably than any estimate.
      if (previous_verified_pose && belief)
        step.motion = filter.get_motion_estimator().apply_step(previous_verified_pose->inverse() *
                                                               T_world_sensor);
      belief.emplace(T_world_sensor, match.best->information, step.motion);
      contradiction_count = 0;
      initial_pose.reset();
    } else {
      apply_rejection(scan, step.verification);
    }
    filter.update(stamp, scan, step);
    if (contradiction_count >= kMaxContradictionCount) discard_belief();
    retain_hypotheses(belief ? Verification() : std::move(step.verification), motion);
    previous_verified_pose.reset();
    verified_count = belief && match.accepted() ? verified_count + 1 : 0;
    if (!belief) return {.match = std::move(match)};
    if (match.accepted()) previous_verified_pose = belief->get_pose();
    return {match.accepted() ? TrackingState::kTracking : TrackingState::kPredicted,
            belief->get_pose(), belief->get_covariance(), std::move(match)};
  }

  const MapAccess::State* map;
  QueryOptions options;
  MapPlaceGraph graph = MapPlaceGraph(map->places);
  TemporalFilter filter = TemporalFilter();
  std::optional<PoseBelief> belief = {};                         ///< Absent while searching.
  std::optional<Eigen::Isometry3d> previous_verified_pose = {};  ///< Of the previous scan.
  int contradiction_count = 0;
  bool is_near_place = false;  ///< Then a failure to match contradicts the current scan's pose.
  std::vector<PoseAtMotion> open_hypotheses = {};
  std::optional<Eigen::Isometry3d> pending_initial_pose = {};  ///< Of the next scan.
  std::optional<PoseAtMotion> initial_pose = {};
  std::optional<PoseAtMotion> unconfirmed_pose = {};  ///< Of the previous scan.
  Time previous_time = Time::min();
  int verified_count = 0;  ///< Of the last scans, consecutively.
};

}  // namespace

struct Localizer::State {
  const MapAccess::State* map;
  std::array<SensorTracker, 2> trackers;  ///< LiDAR, then radar.
  HandOver hand_over = {};
  std::optional<Time> first_time = {};  ///< Of the first scan since an initial pose was set.
};

std::string_view to_string(TrackingState state) {
  return std::array<std::string_view, 3>{"searching", "tracking", "predicted"}.at(
      std::to_underlying(state));
}

Localizer::Localizer(const Map& map, const QueryOptions& options)
    : state_([&] {
        const SensorTracker tracker{&MapAccess::get_state(map), options};
        return std::make_unique<State>(tracker.map, std::array{tracker, tracker});
      }()) {
  validate_options(options);
  with_path_context(state_->map->file, [&] {
    bool has_pose = false;
    state_->map->places.get_store().read_places(0, [&](RowId /*row_id*/, const Place& place) {
      has_pose |= place.T_world_sensor.has_value();
    });
    if (!has_pose) throw_error("has no poses, which tracking needs; add them with polarloc edit");
  });
}

Localizer::Localizer(Localizer&&) noexcept = default;
Localizer& Localizer::operator=(Localizer&&) noexcept = default;
Localizer::~Localizer() = default;

PoseEstimate Localizer::update(const Stamp& stamp, const Description& description) {
  return with_path_context(state_->map->file, [&] {
    state_->map->places.validate_description(description);
    HandOver& hand_over = state_->hand_over;
    const bool is_initial_pose_stale =
        std::chrono::abs(stamp.time - state_->first_time.value_or(stamp.time)) > kMaxInitialPoseAge;
    if (!state_->first_time) state_->first_time = stamp.time;
    SensorTracker& active = state_->trackers.at(description.is_radar() ? 1 : 0);
    if (is_initial_pose_stale) active.pending_initial_pose.reset();
    PoseEstimate estimate = active.update(stamp, hand_over.add_radar_height(description),
                                          hand_over.predict_pose(stamp, description));
    if (estimate.state == TrackingState::kTracking) {
      for (SensorTracker& tracker : state_->trackers) tracker.options.near.reset();
    }
    hand_over.record_estimate(stamp, description, estimate);
    return estimate;
  });
}

void Localizer::set_initial_pose(const Eigen::Isometry3d& T_world_sensor) {
  if (!T_world_sensor.matrix().allFinite()) throw_error("the initial pose must be finite");
  state_->hand_over = {};
  state_->first_time.reset();
  for (SensorTracker& tracker : state_->trackers) {
    tracker.discard_belief();
    tracker.open_hypotheses.clear();
    tracker.pending_initial_pose = T_world_sensor;
  }
}

void track_frames(Localizer& localizer, const ScanPipeline& pipeline,
                  const PoseCallback& on_result) {
  pipeline.run([&](FrameResult& result) {
    PoseEstimate estimate;
    if (const auto& description = result.description) {
      estimate = measure_milliseconds(result.match_milliseconds, [&] {
        return localizer.update(pipeline.get_stamp(result.index), *description);
      });
      result.matches = {estimate.match};
    }
    on_result(result, estimate);
  });
}

}  // namespace polarloc
