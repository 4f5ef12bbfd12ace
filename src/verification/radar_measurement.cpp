#include <algorithm>

#include "core/angles.hpp"
#include "preprocess/ground_alignment.hpp"
#include "registration/radar_beam.hpp"
#include "registration/radar_icp.hpp"
#include "registration/radar_landmarks.hpp"
#include "verification/measurement_model.hpp"
#include "verification/radar_statistics.hpp"

namespace polarloc {
namespace {

constexpr std::size_t kFineCandidateCount = 6;
/// The first this many candidates of retrieval are among them, whatever their coarse fit.
constexpr std::size_t kTrustedCandidateCount = 2;
/// With submaps, each candidate costs several times as much.
constexpr std::size_t kSubmapCandidateCount = 3;
constexpr int kRadarYawStepCount = 2;
/// Covers the error of a yaw from azimuth features, about 7 degrees.
constexpr int kCoarseYawStepCount = 4;
constexpr std::size_t kMinCellCount = 30;
/// The field of view is widened by this while the translation is unknown.
constexpr float kCoarseFovMargin = 10 * kDegree;
/// Accumulated scans cover about the field of view from this far behind.
constexpr float kSubmapSetbackMetres = 12;
constexpr double kRadarNeighbourSpacingMetres = 5;
/// The fraction of a correlation that a metre of translation costs, so that the nearest of similar
/// places ranks first. The cost saturates, since a sparse map may have no nearer place.
constexpr float kTranslationCost = 0.06F;
constexpr float kMaxCostedTranslationMetres = 4;
/// Along a wall the geometry is degenerate, and descriptor similarity breaks the tie.
constexpr float kSimilarityWeight = 0.3F;
/// A peak counts by how far it rises above this fraction of the second one.
constexpr float kSecondPeakWeight = 0.5F;
/// In coinciding landmarks. It keeps a match of one or two from ranking first.
constexpr float kRankingNoiseFloor = 0.5F;
/// A fine search that starts closer than this to the best pose could converge to it.
constexpr float kMinCoarseCompetitorMetres = 8;
/// Two LiDAR scans with a lower BEV correlation show different places.
constexpr float kMinNeighbourCorrelation = 0.35F;
/// A smaller motion during a sweep does not change the correlation.
constexpr SweepMotion kNegligibleSweepMotion{0.6F, 1 * kDegree};
/// Submaps are tried between these log-odds. Below, the place is wrong.
constexpr double kMinRadarSubmapLogOdds = -9;
constexpr double kConclusiveRadarLogOdds = 1;

/// Standard deviations of the height, and of roll and pitch, which are not measured.
constexpr double kCalibratedHeightSigma = 0.15;
constexpr double kUncalibratedHeightSigma = 0.8;
constexpr double kRadarTiltSigma = 1.5 * kDegree;
constexpr float kMaxRadarTilt = 20 * kDegree;

/// The height and tilt of a radar near `place`, with no yaw.
Eigen::Isometry3f compute_radar_mount(const Geometry& place, const RadarCalibration& calibration) {
  Eigen::Isometry3f T_ground_radar(
      Eigen::Translation3f(0, 0, place.T_ground_sensor.translation().z()));
  if (calibration.T_lidar_radar) {
    const Eigen::Isometry3f pose = place.T_ground_sensor * calibration.T_lidar_radar->cast<float>();
    // A radar has z up, so a steep tilt means that the map's LiDAR was mounted otherwise.
    if (pose(2, 2) > std::cos(kMaxRadarTilt))
      T_ground_radar = Eigen::Translation3f(0, 0, pose.translation().z()) *
                       Eigen::Quaternionf(compute_upright_rotation(pose.linear().row(2)));
  }
  if (calibration.height_metres)
    T_ground_radar.translation().z() = static_cast<float>(*calibration.height_metres);
  return T_ground_radar;
}

Information create_radar_information(const Eigen::Matrix3f& planar_covariance,
                                     const RadarCalibration& calibration) {
  const bool has_height = calibration.T_lidar_radar || calibration.height_metres;
  Information information = Information::Zero();
  information.diagonal().segment<3>(2) =
      Eigen::Vector3d(has_height ? kCalibratedHeightSigma : kUncalibratedHeightSigma,
                      kRadarTiltSigma, kRadarTiltSigma)
          .cwiseAbs2()
          .cwiseInverse();
  const Eigen::Matrix3d planar = planar_covariance.cast<double>().inverse();
  constexpr std::array kPlanarAxes{0, 1, 5};
  information(kPlanarAxes, kPlanarAxes) = (planar + planar.transpose()) / 2;
  return information;
}

struct FineFit : LandmarkFit {
  float noise_correlation = 0;

  /// Places are compared by this, since their chance correlation differs with their landmarks.
  [[nodiscard]] float get_significance() const {
    return raw_correlation / (noise_correlation + kRankingNoiseFloor);
  }
};

class RadarMeasurementModel : public MeasurementModel {
 public:
  RadarMeasurementModel(RadarView radar, const Geometry& query, const VerifierOptions& options)
      : radar_(std::move(radar)),
        query_(query),
        options_(options),
        detections_(query.non_ground),
        fine_(radar_, detections_, BevCorrelator::kFineCellMetres) {}

  [[nodiscard]] bool has_enough_structure() const override {
    return fine_.get_detections().cells.size() >= kMinCellCount;
  }

  Alignment align_coarsely(const RetrievedCandidate& candidate) override {
    LandmarkFit best;
    if (const auto& pose = candidate.predicted_T_match_query;
        pose && options_.scope == ScoreScope::kLocal) {
      best = {to_planar_fit(to_ground_frames(candidate.geometry, query_, *pose).inverse())};
      best.correlation = 1;
    } else if (pose) {
      best = search_coarsely(
          candidate, to_planar_fit(to_ground_frames(candidate.geometry, query_, *pose).inverse()));
    }
    for (const float yaw : candidate.yaws)
      best = std::max(
          best, search_coarsely(candidate, {.yaw = yaw}),
          [](const auto& a, const auto& b) { return a.raw_correlation < b.raw_correlation; });
    states_.push_back({compute_ranking_score(candidate, best)});
    has_poses_ |= candidate.place.T_world_sensor.has_value();
    return {&candidate, states_.size() - 1, best, compute_pose(candidate, best)};
  }

  std::vector<Alignment> refine_alignments(std::vector<Alignment> alignments) override {
    // The order of the single scans chooses the places whose submaps are built.
    std::ranges::stable_sort(alignments, std::greater(), [&](const Alignment& alignment) {
      const State& state = states_[alignment.index];
      const bool is_favoured =
          is_submap_ ? state.fine.has_value() : alignment.index < kTrustedCandidateCount;
      return std::pair(is_favoured, state.ranking_score);
    });
    const std::size_t count = is_submap_ ? kSubmapCandidateCount : kFineCandidateCount;
    const std::span top =
        std::span(alignments)
            .first(std::min(alignments.size(), std::max(options_.min_hypothesis_count, count)));
    for (State& state : states_) state.fine.reset();
    align_top_finely(top);
    if (radar_.rotation_direction != 0 && deskew_query(top[0])) align_top_finely(top);
    for (Alignment& alignment : top | std::views::take(options_.min_hypothesis_count))
      alignment.is_contender = true;
    refined_.assign(top.begin(), top.end());
    return alignments;
  }

  [[nodiscard]] bool is_competing(const Separation& separation) const override {
    PoseError tolerance = separation.tolerance;
    tolerance.planar_metres = std::max(tolerance.planar_metres, 2.0);
    tolerance.radians = std::max<double>(tolerance.radians, 10 * kDegree);
    return !is_within_tolerance(separation.error, tolerance, false);
  }

  [[nodiscard]] Hypothesis evaluate_alignment(const Alignment& alignment,
                                              std::span<const Alignment> competitors) override {
    const FineFit fine = states_[alignment.index].fine.value_or(FineFit());
    const Landmarks place = extract_landmarks(alignment, fine);
    const RadarRegistration registration = register_query(place, fine);
    const bool is_global = options_.scope == ScoreScope::kGlobal;
    const RadarStatistics statistics{
        .normalised_correlation = fine.correlation,
        .correlation = fine.raw_correlation,
        .noise_correlation = fine.noise_correlation,
        .second_best_correlation =
            std::max(fine_.find_second_best_pose(place, fine, is_global).raw_correlation,
                     is_global ? correlate_distant_pose(alignment, fine) : 0),
        .competing_place_correlation = std::max(measure_competitors(alignment, competitors),
                                                measure_unrelated_places(alignment)) *
                                       (fine.noise_correlation + kRankingNoiseFloor),
        .detection_weight_norm = fine_.get_detections().weight_norm,
        .place_weight_norm = place.weight_norm,
        .position_sigma_metres = std::sqrt(registration.covariance.diagonal().head<2>().sum()),
        .similarity = is_global ? alignment.candidate->similarity : 0,
        .consistency = measure_consistency(
            fine_.get_detections(), alignment.candidate->geometry.non_ground,
            select_visible_points(radar_, get_points(alignment), set_back(fine)), registration.fit),
        .is_submap = is_submap_,
        .is_accumulated = is_accumulated_};
    const ScoreFeatures features = statistics.compute_features(radar_);
    Hypothesis hypothesis{
        {alignment.candidate->place, compute_pose(*alignment.candidate, registration.fit),
         create_radar_information(registration.covariance, radar_.calibration)},
        get_builtin_score_model(options_.scope, true).compute_log_odds(features),
        statistics.select_rejection_reason(),
        statistics.list_statistics()};
    if (options_.observe_features) options_.observe_features(hypothesis, {&features, 1});
    if (is_global && options_.compute_prior)
      hypothesis.log_odds += options_.compute_prior(hypothesis.place, hypothesis.T_match_query);
    return hypothesis;
  }

  bool enable_submaps(double best_log_odds) override {
    if (options_.skips_single_scans || options_.place_graph == nullptr) return false;
    if (!options_.observe_features &&
        !(best_log_odds > kMinRadarSubmapLogOdds && best_log_odds < kConclusiveRadarLogOdds))
      return false;
    if (LocalCloud cloud{query_.non_ground, {}};
        options_.accumulate_query && options_.accumulate_query(cloud)) {
      detections_ = std::move(cloud.non_ground);
      fine_ = LandmarkCorrelator(radar_, detections_, BevCorrelator::kFineCellMetres);
      is_accumulated_ = true;
    }
    is_submap_ = is_accumulated_ || has_poses_;
    return is_submap_;
  }

 private:
  struct State {
    float ranking_score;  ///< Of the last fit.
    std::optional<FineFit> fine = {};
    Cloud submap = {};  ///< Empty until it is needed.
  };

  static float compute_ranking_score(const RetrievedCandidate& candidate, const PlanarFit& fit) {
    return (fit.correlation - kSecondPeakWeight * fit.second_best_correlation) *
           (1 - kTranslationCost * std::min(fit.translation.norm(), kMaxCostedTranslationMetres) +
            kSimilarityWeight * candidate.similarity);
  }

  [[nodiscard]] Eigen::Isometry3d compute_pose(const RetrievedCandidate& candidate,
                                               const PlanarFit& fit) const {
    // In a step of the motion, the place is an earlier scan of the same radar.
    const Eigen::Isometry3f mount =
        options_.skips_single_scans ? Eigen::Isometry3f::Identity()
                                    : compute_radar_mount(candidate.geometry, radar_.calibration);
    return to_sensor_frames(candidate.geometry, query_, fit.T_query_place().inverse() * mount);
  }

  const LandmarkCorrelator& get_coarse_correlator() {
    return coarse_ ? *coarse_
                   : coarse_.emplace(radar_, query_.non_ground, BevCorrelator::kCoarseCellMetres);
  }

  LandmarkFit search_coarsely(const RetrievedCandidate& candidate, const PlanarFit& initial_guess) {
    const LandmarkCorrelator& coarse = get_coarse_correlator();
    return coarse.search(
        coarse.extract_landmarks(candidate.geometry.non_ground, initial_guess, kCoarseFovMargin),
        initial_guess, kCoarseYawStepCount);
  }

  /// The place's points, or its submap's.
  const Cloud& get_points(const Alignment& alignment) {
    const RetrievedCandidate& candidate = *alignment.candidate;
    if (!is_submap_ && !options_.skips_single_scans) return candidate.geometry.non_ground;
    Cloud& submap = states_[alignment.index].submap;
    if (!submap.empty()) return submap;
    LocalCloud cloud{candidate.geometry.non_ground, {}};
    for (const auto& [neighbour, pose] :
         options_.place_graph->load_neighbours(candidate.place, kRadarNeighbourSpacingMetres))
      merge_scan(neighbour, to_ground_frames(candidate.geometry, neighbour, pose), cloud);
    return submap = std::move(cloud.non_ground);
  }

  /// The pose from which the field of view covers all accumulated scans.
  [[nodiscard]] PlanarFit set_back(PlanarFit fit) const {
    if (is_accumulated_ && radar_.has_limited_fov())
      fit.translation +=
          Eigen::Rotation2Df(radar_.fov.centre) * Eigen::Vector2f(kSubmapSetbackMetres, 0);
    return fit;
  }

  Landmarks extract_landmarks(const Alignment& alignment, const PlanarFit& fit) {
    return fine_.extract_landmarks(get_points(alignment), set_back(fit));
  }

  FineFit align_finely(const Alignment& alignment, const PlanarFit& initial_guess) {
    const Landmarks place = extract_landmarks(alignment, initial_guess);
    const LandmarkFit fit = fine_.search(place, initial_guess, kRadarYawStepCount);
    return {fit, fine_.measure_noise(place, fit)};
  }

  void align_top_finely(std::span<Alignment> top) {
    for (Alignment& alignment : top) {
      State& state = states_[alignment.index];
      const FineFit& fit = state.fine.emplace(align_finely(alignment, alignment.fit));
      state.ranking_score = compute_ranking_score(*alignment.candidate, fit) *
                            fit.get_significance() / std::max(fit.correlation, 1e-6F);
      alignment.fit = static_cast<const PlanarFit&>(fit);
      alignment.T_match_query = compute_pose(*alignment.candidate, fit);
    }
    std::ranges::stable_sort(top, std::greater(),
                             [&](const Alignment& a) { return states_[a.index].ranking_score; });
  }

  [[nodiscard]] RadarRegistration register_query(const Landmarks& place,
                                                 const PlanarFit& fit) const {
    return register_detections(radar_, fine_.get_detections(), place, fit);
  }

  /// Removes the motion during the sweep that `best` shows. Returns whether there was any.
  bool deskew_query(const Alignment& best) {
    // Two scans of one radar have the same skew.
    if (options_.skips_single_scans) return false;
    const SweepMotion motion = register_query(extract_landmarks(best, best.fit), best.fit).motion;
    if (std::abs(motion.displacement) < kNegligibleSweepMotion.displacement &&
        std::abs(motion.yaw) < kNegligibleSweepMotion.yaw)
      return false;
    detections_ = deskew_detections(radar_, std::move(detections_), motion);
    fine_ = LandmarkCorrelator(radar_, detections_, BevCorrelator::kFineCellMetres);
    return true;
  }

  /// The correlation of the same place at the best pose that only the coarse window covers.
  float correlate_distant_pose(const Alignment& alignment, const PlanarFit& fit) {
    const LandmarkCorrelator& coarse = get_coarse_correlator();
    const LandmarkFit other = coarse.find_second_best_pose(
        coarse.extract_landmarks(alignment.candidate->geometry.non_ground, fit, kCoarseFovMargin),
        fit, true);
    return (other.translation - fit.translation).norm() > kMinCoarseCompetitorMetres
               ? align_finely(alignment, other).raw_correlation
               : 0;
  }

  /// The highest significance among the refined competitors, and the best of the others.
  float measure_competitors(const Alignment& alignment, std::span<const Alignment> competitors) {
    float significance = 0;
    const Alignment* best_coarse = nullptr;
    for (const Alignment& other : competitors) {
      if (const std::optional<FineFit>& fine = states_[other.index].fine) {
        significance = std::max(significance, fine->get_significance());
      } else if ((best_coarse == nullptr || other.fit.correlation > best_coarse->fit.correlation) &&
                 compute_separation(alignment, other, options_.place_graph)
                         .value_or(Separation())
                         .error.planar_metres > kMinCoarseCompetitorMetres) {
        best_coarse = &other;
      }
    }
    return best_coarse == nullptr
               ? significance
               : std::max(significance,
                          align_finely(*best_coarse, best_coarse->fit).get_significance());
  }

  /// The highest significance among the places that no pose relates to that of `alignment`.
  /// Such a place competes unless the two scans overlap at the relative pose that the query
  /// implies.
  [[nodiscard]] float measure_unrelated_places(const Alignment& alignment) const {
    const auto rasterise = [](const Alignment& of) {
      return BevOccupancy(of.candidate->geometry.non_ground, BevCorrelator::kCoarseCellMetres);
    };
    std::optional<BevCorrelator> correlator;
    float significance = 0;
    for (const Alignment& other : refined_) {
      const float other_significance =
          states_[other.index].fine.value_or(FineFit()).get_significance();
      if (other_significance <= significance ||
          compute_separation(alignment, other, options_.place_graph))
        continue;
      if (!correlator) correlator.emplace(rasterise(alignment));
      const Eigen::Isometry3f T_place_other =
          alignment.fit.T_query_place().inverse() * other.fit.T_query_place();
      if (correlator->search(rasterise(other), to_planar_fit(T_place_other), 1).correlation <
          kMinNeighbourCorrelation)
        significance = other_significance;
    }
    return significance;
  }

  RadarView radar_;
  const Geometry& query_;
  const VerifierOptions& options_;
  Cloud detections_;  ///< Of `fine_`: deskewed, and possibly accumulated.
  LandmarkCorrelator fine_;
  std::optional<LandmarkCorrelator> coarse_;
  std::vector<State> states_;
  std::vector<Alignment> refined_;  ///< Those with a fine fit.
  bool has_poses_ = false;          ///< Without them, no place has neighbours.
  bool is_submap_ = false;
  bool is_accumulated_ = false;
};

}  // namespace

std::unique_ptr<MeasurementModel> create_radar_measurement_model(const RadarView& radar,
                                                                 const Geometry& query,
                                                                 const VerifierOptions& options) {
  return std::make_unique<RadarMeasurementModel>(radar, query, options);
}

}  // namespace polarloc
