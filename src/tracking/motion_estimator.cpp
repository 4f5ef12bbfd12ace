#include "tracking/motion_estimator.hpp"

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "registration/bev_correlation.hpp"
#include "registration/yaw.hpp"
#include "verification/lidar_pose_measurer.hpp"

namespace polarloc {
namespace {

/// A scan is a keyframe once the sensor has moved or rotated by this much.
constexpr PoseError kStationaryTolerance{0.5, 0.5, 20 * kDegree};
/// A radar's keyframes are further apart by the inverse of this, so that its submap is longer.
constexpr double kRadarKeyframeScale = 0.25;
/// The path length assumed for a step that could not be registered.
constexpr double kUnregisteredStepMetres = 5;
/// The error of an unconstrained step is at most the length of the last verified one, or this; or
/// without one, the second.
constexpr double kMinUnconstrainedStepMetres = 1;
constexpr double kUnknownStepMetres = 4;
/// The error of a step at constant velocity, which is too large for a prior.
constexpr double kExtrapolationToleranceMetres = 2;
/// The most by which a step's height can differ from constant velocity.
constexpr double kMaxHeightStepMetres = 1;
/// Ground planes that imply a larger difference are taken for different floors.
constexpr double kMinGroundStepMetres = 1.5;
/// A longer step says nothing about the next one.
constexpr double kMaxPredictableStepMetres = 16;
/// The heading drifts by `DriftModel::drift` radians in this path length.
constexpr double kHeadingDriftMetres = 100;
/// Height drifts this many times less than position, since gravity and the ground constrain it.
constexpr double kHeightDriftRatio = 10;
/// Beyond this drift an error in tilt dominates, and that of the height grows quadratically.
constexpr double kTiltDriftMetres = 20;

/// A BEV peak of at least this correlation, whose second peak is below this fraction of it, needs
/// no further verification between consecutive scans.
constexpr float kMinDistinctCorrelation = 0.45F;
constexpr float kDistinctPeakRatio = 0.65F;
/// The same ratio below a median range of `kSmallSceneMetres`, where the correlation falls with
/// distance even along a row.
constexpr float kSmallSceneMetres = 11;
constexpr float kSmallSceneDistinctPeakRatio = 0.4F;
/// If the predicted yaw is this near to that of the azimuth features, a narrow search comes first.
constexpr float kMaxYawDisagreement = 3 * kDegree;
/// A step that ties is unconstrained if the scans correlate this well, or if this few points are
/// violations, as on an open road. Otherwise it has failed.
constexpr double kMinUnconstrainedCorrelation = 0.55;
constexpr double kMaxUnconstrainedViolationRatio = 0.15;
constexpr double kMinUnconstrainedSignificance = 5;
/// With fewer occupied cells, even a wrong heading has few violations.
constexpr double kMinOpenRoadCellCount = 200;
/// The log-odds that a step gains by repeating the last one, if that was verified. They are too
/// few for a step that ties with a competitor, as in a bare corridor.
constexpr double kPredictionLogOdds = 1.4;
/// A step is verified from odds of 11 to 1, and below the second is no better than its competitor.
constexpr double kMinVerifiedLogOdds = -1;
constexpr double kMaxTieLogOdds = -3;
constexpr double kMinMovingStepMetres = 0.15;

/// The log-odds of a step that is `error_metres` from the constant-velocity prediction: Student's
/// t, whose scale grows with the previous step.
double compute_velocity_prior(double error_metres, double previous_step_metres) {
  const double scale_metres = 0.3 * (1 + previous_step_metres);
  return -1.5 * std::log1p(std::pow(error_metres / scale_metres, 2));
}

bool is_overlapping(const Hypothesis& step) {
  const auto get_value = [&](std::string_view name) -> double {
    const auto statistic = std::ranges::find(step.statistics, name, &Statistic::name);
    return statistic == step.statistics.end() ? NAN : statistic->value;
  };
  // Only radar has this statistic.
  return get_value("inlier_significance") >= kMinUnconstrainedSignificance ||
         get_value("correlation") >= kMinUnconstrainedCorrelation ||
         (get_value("violation_ratio") <= kMaxUnconstrainedViolationRatio &&
          get_value("cell_count") >= kMinOpenRoadCellCount);
}

struct StepPrediction {
  Eigen::Isometry3d T_target_source;
  /// Whether the two ground planes are different floors, as at the top of a ramp. Aligning them
  /// would put the source on the twin of its floor.
  bool has_other_ground;
};

/// A platform's sway is not predictable, so the tilt and height are those of the two ground planes.
StepPrediction predict_step(const Geometry& target, const Geometry& source,
                            const Eigen::Isometry3d& extrapolated) {
  const PlanarFit planar = to_planar_fit(to_ground_frames(target, source, extrapolated).inverse());
  const Eigen::Isometry3d pose = to_sensor_frames(target, source, planar.T_query_place().inverse());
  const double height_error = target.get_up().dot(extrapolated.translation() - pose.translation());
  if (std::abs(height_error) < kMinGroundStepMetres ||
      !(source.may_have_floors() || target.may_have_floors()))
    return {pose, false};
  return {Eigen::Translation3d(height_error * target.get_up()) * pose, true};
}

/// The earlier keyframes, as the neighbours of the last one.
class KeyframeGraph : public PlaceGraph {
 public:
  explicit KeyframeGraph(const MotionEstimator::Keyframes& keyframes) : keyframes_(keyframes) {}

  [[nodiscard]] std::vector<Neighbour> load_neighbours(const Place& /*place*/,
                                                       double /*spacing_metres*/) const override {
    const Eigen::Isometry3d T_last_start = keyframes_.back().motion.T_start_sensor.inverse();
    std::vector<Neighbour> neighbours;
    for (const auto& [description, motion] : keyframes_ | std::views::take(keyframes_.size() - 1))
      neighbours.push_back({description.data().geometry, T_last_start * motion.T_start_sensor});
    return neighbours;
  }

 private:
  const MotionEstimator::Keyframes& keyframes_;
};

/// `T_target_source` by the BEV peak and ICP alone, if that peak is distinct. The target is the
/// last keyframe. The first of `yaws` is the best by azimuth features, and the last is predicted.
std::optional<Eigen::Isometry3d> register_distinct_scan(const MotionEstimator::Keyframes& keyframes,
                                                        const Geometry& source,
                                                        std::span<const float> yaws,
                                                        bool is_precise) {
  const Geometry& target = keyframes.back().description.data().geometry;
  const BevCorrelator correlator(BevOccupancy(source.non_ground, BevCorrelator::kCoarseCellMetres));
  const BevOccupancy occupancy(target.non_ground, BevCorrelator::kCoarseCellMetres);
  const float max_ratio = compute_median_range(source.non_ground) >= kSmallSceneMetres
                              ? kDistinctPeakRatio
                              : kSmallSceneDistinctPeakRatio;
  const auto is_distinct = [&](const PlanarFit& peak) {
    return peak.correlation >= kMinDistinctCorrelation &&
           peak.second_best_correlation <= max_ratio * peak.correlation;
  };
  PlanarFit fit;
  if (std::abs(std::remainder(yaws.front() - yaws.back(), kTwoPi)) < kMaxYawDisagreement)
    fit = correlator.search(occupancy, {.yaw = yaws.back()}, 1);
  if (!is_distinct(fit)) fit = correlator.search(occupancy, yaws);
  if (!is_distinct(fit)) return std::nullopt;
  const KeyframeGraph graph(keyframes);
  const float resolution = select_resolution(source);
  Icp icp(build_place_cloud({}, target, is_precise ? &graph : nullptr, resolution), resolution);
  const LocalCloud cloud = create_local_cloud(source);
  Eigen::Isometry3f pose =
      icp.refine_pose(cloud, fit.T_query_place().inverse(), IcpStage::kCoarse).T_target_source;
  // Scans with detail are merged into submaps, which need accurate steps.
  if (is_precise || !source.detail.empty())
    pose = icp.refine_pose(cloud, pose, IcpStage::kFine).T_target_source;
  if (is_precise) pose = icp.refine_pose(cloud, pose, IcpStage::kFinal).T_target_source;
  return to_sensor_frames(target, source, pose);
}

}  // namespace

Verification verify_step(const MotionEstimator::Keyframes& keyframes, const Description& scan,
                         const Eigen::Isometry3d& predicted_T_keyframe_scan,
                         std::vector<float> yaws, VerifierOptions options) {
  const KeyframeGraph graph(keyframes);
  options.scope = ScoreScope::kLocal;
  options.place_graph = &graph;
  options.skips_single_scans = true;
  const Geometry& target = keyframes.back().description.data().geometry;
  return verify_candidates(scan.data(),
                           {{.place = {},
                             .geometry = target,
                             .yaws = {},
                             .predicted_T_match_query = predicted_T_keyframe_scan},
                            {.place = {}, .geometry = target, .yaws = std::move(yaws)}},
                           options);
}

std::optional<PoseGate> compute_motion_gate(const MotionState& first, const MotionState& second,
                                            const DriftModel& model) {
  if (first.segment != second.segment) return std::nullopt;
  const double drift = model.drift * std::abs(second.path_metres - first.path_metres);
  const double unconstrained = std::abs(second.unconstrained_metres - first.unconstrained_metres);
  return PoseGate{first.T_start_sensor.inverse() * second.T_start_sensor,
                  {model.base.planar_metres + drift + unconstrained,
                   std::max(model.base.height_metres, (drift + unconstrained) *
                                                          std::max(1.0, drift / kTiltDriftMetres) /
                                                          kHeightDriftRatio),
                   model.base.radians + (drift + unconstrained) / kHeadingDriftMetres}};
}

MotionState MotionEstimator::estimate_motion(const Stamp& stamp, const Description& scan) const {
  if (stamp.T_odometry_sensor && !stamp.T_odometry_sensor->matrix().allFinite())
    throw_error("Stamp.T_odometry_sensor must be finite");
  if (stamp.T_odometry_sensor && previous_odometry_)
    return apply_step(previous_odometry_->inverse() * *stamp.T_odometry_sensor);
  return keyframes_.empty() ? previous_ : register_scan(scan);
}

MotionState MotionEstimator::apply_step(
    const std::optional<Eigen::Isometry3d>& T_previous_current) const {
  MotionState motion = previous_;
  const Eigen::Isometry3d pose =
      previous_.T_start_sensor * T_previous_current.value_or(previous_step_);
  motion.T_start_sensor =
      Eigen::Translation3d(pose.translation()) * Eigen::Quaterniond(pose.linear()).normalized();
  if (keyframes_.empty()) return motion;
  // The path is measured between keyframes, so that the noise of a stationary sensor adds nothing.
  const MotionState& keyframe = keyframes_.back().motion;
  motion.path_metres =
      keyframe.path_metres +
      (T_previous_current
           ? (pose.translation() - keyframe.T_start_sensor.translation()).norm()
           : kUnregisteredStepMetres / keyframes_.back().description.data().geometry.scale);
  if (!T_previous_current) ++motion.segment;
  return motion;
}

MotionState MotionEstimator::extrapolate_motion() const {
  MotionState motion = apply_step(previous_step_);
  motion.unconstrained_metres += kExtrapolationToleranceMetres;
  return motion;
}

MotionState MotionEstimator::register_scan(const Description& scan) const {
  const Description::Data& source = scan.data();
  const Description::Data& target = keyframes_.back().description.data();
  const Eigen::Isometry3d T_target_previous =
      keyframes_.back().motion.T_start_sensor.inverse() * previous_.T_start_sensor;
  const auto [predicted, has_other_ground] =
      predict_step(target.geometry, source.geometry, T_target_previous * previous_step_);
  const auto apply_pose = [&](const Eigen::Isometry3d& T_target_source) {
    return apply_step(T_target_previous.inverse() * T_target_source);
  };
  const Eigen::Vector3d up = target.geometry.get_up();
  std::vector<float> yaws = YawMatcher(source.features.azimuth, source.features.sector_count)
                                .match(target.features.azimuth)
                                .yaws;
  yaws.push_back(
      to_planar_fit(to_ground_frames(target.geometry, source.geometry, predicted).inverse()).yaw);
  if (const auto pose =
          source.radar || has_other_ground
              ? std::nullopt
              : register_distinct_scan(keyframes_, source.geometry, yaws, is_precise_))
    return apply_pose(*pose);

  Verification verification = verify_step(keyframes_, scan, predicted, std::move(yaws));
  // Along a uniform wall, scans fit best at no motion, so a predicted standstill would confirm
  // itself.
  const bool is_moving = previous_step_.translation().norm() > kMinMovingStepMetres;
  for (Hypothesis& hypothesis : verification.hypotheses) {
    if (is_moving)
      hypothesis.log_odds +=
          (is_previous_step_verified_ ? kPredictionLogOdds : 0) +
          compute_velocity_prior(
              compute_pose_error(predicted, hypothesis.T_match_query, up).planar_metres,
              previous_step_.translation().norm());
  }
  std::erase_if(verification.hypotheses, [&](const Hypothesis& hypothesis) {
    return has_other_ground &&
           compute_pose_error(predicted, hypothesis.T_match_query, up).height_metres >
               kMaxHeightStepMetres;
  });
  verification.sort_hypotheses();
  if (verification.hypotheses.empty()) return apply_step(std::nullopt);
  const Hypothesis& best = verification.hypotheses[0];
  if (best.log_odds >= kMinVerifiedLogOdds) return apply_pose(best.T_match_query);
  const bool is_tie = best.log_odds < kMaxTieLogOdds;
  if (is_tie && !is_overlapping(best)) return apply_step(std::nullopt);

  // In a tie the scans fix the heading and the lateral position, and the velocity is retained.
  Eigen::Isometry3d pose = best.T_match_query;
  if (is_moving && is_tie) {
    const Eigen::Vector3d direction =
        T_target_previous.linear() * previous_step_.translation().normalized();
    pose.pretranslate(direction * direction.dot(predicted.translation() - pose.translation()));
  }
  MotionState motion = apply_pose(pose);
  motion.unconstrained_metres += verified_step_metres_
                                     ? std::max(*verified_step_metres_, kMinUnconstrainedStepMetres)
                                     : kUnknownStepMetres;
  return motion;
}

bool MotionEstimator::add_scan(const Stamp& stamp, const Description& scan,
                               const MotionState& motion) {
  if (motion.segment != previous_.segment) keyframes_.clear();
  previous_step_ = previous_.T_start_sensor.inverse() * motion.T_start_sensor;
  if (!(previous_step_.translation().norm() < kMaxPredictableStepMetres))
    previous_step_.setIdentity();
  is_previous_step_verified_ =
      !keyframes_.empty() && motion.unconstrained_metres == previous_.unconstrained_metres;
  if (keyframes_.empty()) verified_step_metres_.reset();
  if (is_previous_step_verified_) verified_step_metres_ = previous_step_.translation().norm();
  previous_ = motion;
  previous_odometry_ = stamp.T_odometry_sensor;
  if (!keyframes_.empty()) {
    PoseError step = compute_pose_error(keyframes_.back().motion.T_start_sensor,
                                        motion.T_start_sensor, Eigen::Vector3d::Zero());
    step.planar_metres *= scan.is_radar() ? kRadarKeyframeScale : scan.data().geometry.scale;
    if (is_within_tolerance(step, kStationaryTolerance, false)) return false;
  }
  keyframes_.push_back({scan, motion});
  if (keyframes_.size() > kKeyframeCount) keyframes_.pop_front();
  return true;
}

Eigen::Vector3d MotionEstimator::compute_travel_direction(const MotionState& motion) const {
  if (keyframes_.empty()) return Eigen::Vector3d::Zero();
  const Eigen::Vector3d offset =
      motion.T_start_sensor.inverse() * keyframes_.back().motion.T_start_sensor.translation();
  return offset.norm() > kMinMovingStepMetres ? Eigen::Vector3d(-offset.normalized())
                                              : Eigen::Vector3d::Zero();
}

bool MotionEstimator::accumulate_keyframes(const Geometry& scan, const MotionState& motion,
                                           LocalCloud& cloud) const {
  bool has_keyframe = false;
  for (const auto& [description, keyframe] : keyframes_) {
    if (keyframe.segment != motion.segment ||
        keyframe.unconstrained_metres != motion.unconstrained_metres ||
        motion.path_metres - keyframe.path_metres > kMaxRangeMetres / 2)
      continue;
    const Geometry& geometry = description.data().geometry;
    merge_scan(
        geometry,
        to_ground_frames(scan, geometry, motion.T_start_sensor.inverse() * keyframe.T_start_sensor),
        cloud);
    has_keyframe = true;
  }
  return has_keyframe;
}

}  // namespace polarloc
