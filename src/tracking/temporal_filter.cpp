#include "tracking/temporal_filter.hpp"

#include "core/angles.hpp"

namespace polarloc {
namespace {

/// The error of the pose that an anchor and the motion since predict.
constexpr DriftModel kPredictionDrift{{0.7, 1, 8 * kDegree}, 0.02};
/// A less certain prediction gives no prior, since it would also cover a wrong pose.
constexpr double kMaxPriorToleranceMetres = 2;
/// The log-odds that a pose gains by agreeing with verified motion. A pose that ties with a
/// competitor has -3.4 or less, and stays rejected: motion along a uniform wall can be wrong, and
/// must not confirm itself.
constexpr double kPriorLogOdds = 2.4;
/// The local score is fitted to predictions that are off by up to this.
constexpr PoseError kLocalTolerance{6, 1.5, 20 * kDegree};
/// Motion slips along the path. Across it, a pose further off than this is in another aisle or row.
constexpr double kMaxLateralMetres = 1.5;
/// Below this, a local match must also withstand the places that the descriptor proposes.
constexpr double kConclusiveLocalLogOdds = 4;
/// The path length after which an anchor is dropped.
constexpr double kMaxAnchorPathMetres = 100;
/// The same for its height, beyond which drift could be taken for a change of floor.
constexpr double kMaxFloorPathMetres = 400;
/// The same where most scans have no ceiling.
constexpr double kMaxOpenFloorPathMetres = 15;
constexpr double kFloorMarginMetres = 0.5;
/// Odometry whose height varies less is planar, and misses a climb of up to this slope.
constexpr double kMaxPlanarOdometryMetres = 0.02;
constexpr double kMaxRampSlope = 0.25;

/// Whether a predicted pose fits so badly that the global score could neither accept it nor count
/// it as a competitor.
bool is_without_overlap(const Hypothesis& hypothesis) {
  constexpr double kMaxLogOdds = -6;
  return hypothesis.rejection_reason == Reason::kLowOverlap && hypothesis.log_odds < kMaxLogOdds;
}

/// Whether two matches put the scan at one pose, as far as `graph` can tell.
bool is_same_pose(const Description& scan, const Candidate& first, const Candidate& second,
                  const PlaceGraph& graph) {
  const std::optional<PoseGate> places = graph.find_relative_pose(first.place, second.place);
  if (!places) return true;
  const Geometry& geometry = scan.data().geometry;
  const Eigen::Isometry3d difference =
      first.T_match_query.inverse() * places->pose * second.T_match_query;
  return is_within_tolerance(
      compute_pose_error(Eigen::Isometry3d::Identity(), difference, geometry.get_up()),
      places->tolerance, geometry.may_have_floors());
}

TemporalFilter::Step select_anchor(const MotionState& motion, Verification verification) {
  verification.sort_hypotheses();
  TemporalFilter::Step step{motion, std::move(verification)};
  if (!step.verification.hypotheses.empty() && step.verification.hypotheses[0].log_odds >= 0)
    step.anchor = static_cast<const Candidate&>(step.verification.hypotheses[0]);
  return step;
}

}  // namespace

bool expects_overlap(const RetrievedCandidate& candidate, double max_height_metres) {
  constexpr double kExpectedOverlapMetres = 5;
  if (!candidate.predicted_T_match_query) return false;
  const Eigen::Vector3d offset = candidate.predicted_T_match_query->translation();
  return offset.norm() * candidate.geometry.scale < kExpectedOverlapMetres &&
         std::abs(candidate.geometry.get_up().dot(offset)) < max_height_metres;
}

std::optional<TemporalFilter::Prediction> TemporalFilter::predict_place(
    const MotionState& motion, const PlaceGraph& graph) const {
  if (!anchor_) return std::nullopt;
  std::optional<RetrievedCandidate> candidate =
      graph.predict_candidate(anchor_->match.place, anchor_->predict_pose(motion));
  if (!candidate) return std::nullopt;
  const std::optional<PoseGate> gate =
      compute_motion_gate(anchor_->motion, motion, kPredictionDrift);
  const double slip_metres = graph.bound_slip(anchor_->match.place, candidate->place);
  return Prediction{{*std::move(candidate)},
                    gate ? gate->tolerance.planar_metres + slip_metres : INFINITY};
}

Verification TemporalFilter::verify_prediction(const Description& scan, const MotionState& motion,
                                               const Prediction& prediction,
                                               VerifierOptions options) const {
  const Eigen::Isometry3d predicted =
      prediction.candidates[0].predicted_T_match_query.value_or(Eigen::Isometry3d::Identity());
  const Geometry& geometry = scan.data().geometry;
  const Eigen::Vector3d place_up = prediction.candidates[0].geometry.get_up();
  const bool may_have_floors = geometry.may_have_floors();
  if (may_have_floors &&
      std::abs(place_up.dot(predicted.translation())) > kMinFloorSeparationMetres)
    return {};

  options.scope = ScoreScope::kLocal;
  const auto find_loop_gate = std::exchange(options.find_gate, [&](const Place& /*place*/) {
    return PoseGate{predicted, kLocalTolerance};
  });
  const auto is_allowed_by_motion = [&](const Candidate& candidate) {
    const std::optional<PoseGate> gate =
        find_loop_gate ? find_loop_gate(candidate.place) : std::nullopt;
    if (gate &&
        !is_within_tolerance(compute_pose_error(gate->pose, candidate.T_match_query, place_up),
                             gate->tolerance, may_have_floors))
      return false;
    const Eigen::Vector3d offset = (predicted.inverse() * candidate.T_match_query).translation();
    const Eigen::Vector3d planar = offset - geometry.get_up().dot(offset) * geometry.get_up();
    const Eigen::Vector3d direction = motion_estimator_.compute_travel_direction(motion);
    const double along = direction.dot(planar);
    return (planar - along * direction).norm() <= kMaxLateralMetres &&
           std::abs(along) <= std::max(prediction.tolerance_metres, kMaxLateralMetres);
  };
  Verification verification = verify_candidates(scan.data(), prediction.candidates, options);
  for (Hypothesis& hypothesis : verification.hypotheses) {
    if (!is_allowed_by_motion(hypothesis)) {
      hypothesis.log_odds = -std::numeric_limits<double>::infinity();
      if (hypothesis.rejection_reason != Reason::kLowOverlap)
        hypothesis.rejection_reason = Reason::kInconsistent;
    } else if (const auto agrees =
                   check_agreement(scan, motion, hypothesis, *options.place_graph)) {
      hypothesis.log_odds += *agrees ? kPriorLogOdds : -kPriorLogOdds;
    }
  }
  verification.sort_hypotheses();
  return verification;
}

TemporalFilter::Step TemporalFilter::verify_scan(const Description& scan, const MotionState& motion,
                                                 const std::optional<Prediction>& prediction,
                                                 const Retrieval& retrieve,
                                                 VerifierOptions options) const {
  const PlaceGraph& graph = *options.place_graph;
  options.accumulate_query = [&](LocalCloud& cloud) {
    return motion_estimator_.accumulate_keyframes(scan.data().geometry, motion, cloud);
  };
  Verification local;
  if (prediction && prediction->tolerance_metres <= kLocalTolerance.planar_metres)
    local = verify_prediction(scan, motion, *prediction, options);
  const auto reject_other_floors = [&](Verification& verification) {
    // A loop's own gate covers the height.
    if (options.find_gate) return;
    for (Hypothesis& hypothesis : verification.hypotheses) {
      if (!is_on_other_floor(scan, motion, hypothesis, graph)) continue;
      hypothesis.log_odds = -std::numeric_limits<double>::infinity();
      hypothesis.rejection_reason = Reason::kInconsistent;
    }
    verification.sort_hypotheses();
  };
  reject_other_floors(local);
  const auto get_best_log_odds = [](const Verification& verification) {
    return verification.hypotheses.empty() ? -INFINITY : verification.hypotheses[0].log_odds;
  };
  if (get_best_log_odds(local) >= kConclusiveLocalLogOdds)
    return select_anchor(motion, std::move(local));
  if (!retrieve) return {motion};

  std::vector<RetrievedCandidate> candidates = retrieve();
  const bool is_prediction_refuted =
      !local.hypotheses.empty() && std::ranges::all_of(local.hypotheses, is_without_overlap);
  if (prediction && !is_prediction_refuted) candidates.append_range(prediction->candidates);
  Verification global = verify_candidates(scan.data(), candidates, options);
  reject_other_floors(global);
  // A likely pose elsewhere has beaten the predicted one, which the local score cannot know.
  if (get_best_log_odds(global) >= kMinLikelyLogOdds) {
    std::erase_if(local.hypotheses, [&](const Hypothesis& hypothesis) {
      return !is_same_pose(scan, hypothesis, global.hypotheses[0], graph);
    });
  }
  // A prediction that nothing fits must not hide the reason for another candidate's rejection.
  std::erase_if(local.hypotheses, [](const Hypothesis& hypothesis) {
    return hypothesis.rejection_reason == Reason::kLowOverlap &&
           hypothesis.log_odds < kMinLikelyLogOdds;
  });
  global = apply_prior(scan, motion, std::move(global), graph).verification;
  global.hypotheses.append_range(local.hypotheses);
  Step step = select_anchor(motion, std::move(global));
  if (!step.anchor && get_best_log_odds(local) >= kMinLikelyLogOdds)
    step.likely_match = static_cast<const Candidate&>(local.hypotheses[0]);
  return step;
}

bool TemporalFilter::is_on_other_floor(const Description& scan, const MotionState& motion,
                                       const Candidate& candidate, const PlaceGraph& graph) const {
  const Geometry& geometry = scan.data().geometry;
  if (!last_verified_) return false;
  const double path_metres = motion.path_metres - last_verified_->motion.path_metres;
  if (!(is_mostly_under_ceiling() && path_metres <= kMaxFloorPathMetres) &&
      !(geometry.may_have_floors() && path_metres <= kMaxOpenFloorPathMetres))
    return false;
  const std::optional<PoseGate> gate =
      compute_motion_gate(last_verified_->motion, motion, kPredictionDrift);
  const std::optional<PoseGate> places =
      graph.find_relative_pose(last_verified_->match.place, candidate.place);
  if (!gate || !places) return false;
  const Eigen::Isometry3d predicted = last_verified_->predict_pose(motion);
  const Eigen::Vector3d offset =
      (predicted.inverse() * places->pose * candidate.T_match_query).translation();
  if (std::abs(geometry.get_up().dot(offset)) <=
      gate->tolerance.height_metres +
          (has_height_ ? kFloorMarginMetres : kMaxRampSlope * path_metres))
    return false;
  // Where the predicted floor is mapped, the two compete, so that an elevator's ride is noticed.
  const std::optional<RetrievedCandidate> nearest =
      graph.predict_candidate(last_verified_->match.place, predicted);
  return !nearest || !expects_overlap(*nearest, kMinFloorSeparationMetres / 2);
}

std::optional<bool> TemporalFilter::check_agreement(const Description& scan,
                                                    const MotionState& motion,
                                                    const Candidate& candidate,
                                                    const PlaceGraph& graph) const {
  if (!anchor_ || !anchor_->is_verified) return std::nullopt;
  const std::optional<PoseGate> places =
      graph.find_relative_pose(anchor_->match.place, candidate.place);
  const std::optional<PoseGate> gate =
      compute_motion_gate(anchor_->motion, motion, kPredictionDrift);
  if (!places || !gate ||
      gate->tolerance.planar_metres + graph.bound_slip(anchor_->match.place, candidate.place) >
          kMaxPriorToleranceMetres)
    return std::nullopt;
  const Eigen::Isometry3d T_predicted_query =
      anchor_->predict_pose(motion).inverse() * places->pose * candidate.T_match_query;
  return is_within_tolerance(compute_pose_error(Eigen::Isometry3d::Identity(), T_predicted_query,
                                                scan.data().geometry.get_up()),
                             gate->tolerance, true);
}

TemporalFilter::Step TemporalFilter::apply_prior(const Description& scan, const MotionState& motion,
                                                 Verification verification,
                                                 const PlaceGraph& graph) const {
  for (Hypothesis& hypothesis : verification.hypotheses) {
    if (check_agreement(scan, motion, hypothesis, graph).value_or(false))
      hypothesis.log_odds += kPriorLogOdds;
  }
  return select_anchor(motion, std::move(verification));
}

bool TemporalFilter::update(const Stamp& stamp, const Description& scan, const Step& step) {
  const double path_metres = step.motion.path_metres;
  const std::optional<double> height = stamp.T_odometry_sensor.transform(
      [](const Eigen::Isometry3d& pose) { return pose.translation().z(); });
  has_height_ |= !height || std::abs(*height - first_odometry_height_.value_or(*height)) >
                                kMaxPlanarOdometryMetres;
  if (!first_odometry_height_) first_odometry_height_ = height;
  ceiling_balance_ =
      (step.anchor ? 0 : ceiling_balance_) + (scan.data().geometry.has_ceiling ? 1 : -1);
  if (step.anchor) {
    anchor_ = last_verified_ = Anchor{*step.anchor, step.motion, true, path_metres};
  } else if (anchor_ && step.likely_match) {
    anchor_ = {*step.likely_match, step.motion, false, anchor_->verified_path_metres};
  }
  if (anchor_ && path_metres - anchor_->verified_path_metres > kMaxAnchorPathMetres)
    anchor_.reset();
  return motion_estimator_.add_scan(stamp, scan, step.motion);
}

}  // namespace polarloc
