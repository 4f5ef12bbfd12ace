#include <algorithm>
#include <deque>

#include "core/angles.hpp"
#include "verification/lidar_pose_measurer.hpp"
#include "verification/measurement_model.hpp"

namespace polarloc {
namespace {

/// A bush or two fill this many BEV cells, and match by chance.
constexpr std::size_t kNoiseFloorCellCount = 60;
/// Below these coarse and fine correlations a candidate is rejected without refinement. Higher
/// saves time, and loses matches with little overlap.
constexpr float kMinCoarseCorrelation = 0.2F;
constexpr float kMinFineCorrelation = 0.2F;
/// From this resolution up, which is a median range of 15 m, even a sparse scan is informative
/// without submaps.
constexpr float kMinLargeSceneResolution = 0.3F;
/// A dense or large scene with low overlap is also rejected early, above this violation ratio.
constexpr float kMaxLowOverlapViolationRatio = 0.35F;
/// A candidate competes if its coarse correlation is at least this fraction of the best one's.
constexpr float kCompetingCorrelationRatio = 0.6F;
/// A higher correlation comes from a closer viewpoint, and is no evidence against another place.
constexpr float kMaxReferenceCorrelation = 0.75F;
constexpr std::size_t kMaxRefinedPlaceCount = 4;
/// The ratio test: a BEV peak is distinct if every other is below this fraction of it. Then no
/// voxel correlation is needed, and the second peak is not refined.
constexpr float kDistinctPeakRatio = 0.55F;
constexpr int kFineYawStepCount = 2;
/// Coarse alignments closer than this are the same hypothesis.
constexpr PoseError kDuplicateTolerance{1, 1, 4 * kDegree};
/// The score of an imperfect fit is less reliable than in training at low overlap, and indoors,
/// where aisles repeat. From this violation ratio up, a global hypothesis must reach 3 times the
/// odds there.
constexpr float kImperfectViolationRatio = 0.06F;
constexpr float kSimulationMarginLogOdds = 1.1F;
/// Below this no prior can lead to acceptance, so the final ICP stage is skipped.
constexpr double kMinFinalRefinementLogOdds = -4;
/// Single scans are conclusive from here up. A marginal acceptance must hold on submaps too.
constexpr double kConclusiveLogOdds = 3;
constexpr double kConclusivePredictedLogOdds = 0.5;
/// Below this, submaps are tried only for a sparse query with no prediction. At a predicted pose
/// the earlier scans fit, and must not outvote one that contradicts it.
constexpr double kMinSubmapLogOdds = -6;
constexpr std::size_t kSparsePointCount = 4000;

float compute_margin(const FitStatistics& fit, bool is_enclosed) {
  const float imperfection =
      std::min(fit.compute_violation_ratio() / kImperfectViolationRatio, 1.F);
  const float overlap_deficit =
      is_enclosed ? 1 : std::clamp(2 - fit.correlation / kLowOverlapCorrelation, 0.F, 1.F);
  return kSimulationMarginLogOdds * imperfection * imperfection * overlap_deficit;
}

class LidarMeasurementModel : public MeasurementModel {
 public:
  LidarMeasurementModel(const Geometry& query, const VerifierOptions& options)
      : query_(query),
        options_(options),
        occupancy_(query.non_ground, BevCorrelator::kCoarseCellMetres),
        correlator_(occupancy_),
        is_local_(options.scope == ScoreScope::kLocal),
        is_sparse_(query.non_ground.size() + query.detail.size() < kSparsePointCount),
        uses_submaps_(
            options.skips_single_scans ||
            (is_local_ && is_sparse_ && select_resolution(query) < kMinLargeSceneResolution)) {}

  [[nodiscard]] bool has_enough_structure() const override {
    return occupancy_.cells.size() > kNoiseFloorCellCount ||
           BevOccupancy(query_.non_ground, BevCorrelator::kFineCellMetres).cells.size() >
               kNoiseFloorCellCount;
  }

  Alignment align_coarsely(const RetrievedCandidate& candidate) override {
    BevOccupancy occupancy(candidate.geometry.non_ground, BevCorrelator::kCoarseCellMetres);
    std::optional<Eigen::Isometry3f> predicted;
    if (candidate.predicted_T_match_query)
      predicted = to_ground_frames(candidate.geometry, query_, *candidate.predicted_T_match_query);
    const PlanarFit fit = predicted ? correlator_.correlate_pose(occupancy, predicted->inverse())
                                    : correlator_.search(occupancy, candidate.yaws);
    coarse_states_.push_back({std::move(occupancy), predicted});
    return {&candidate, coarse_states_.size() - 1, fit,
            to_sensor_frames(candidate.geometry, query_,
                             predicted.value_or(fit.T_query_place().inverse()))};
  }

  std::vector<Alignment> refine_alignments(std::vector<Alignment> alignments) override {
    std::ranges::stable_sort(alignments, std::greater(), [this](const Alignment& alignment) {
      return std::pair(is_predicted(alignment), alignment.fit.correlation);
    });
    const float best_correlation = std::ranges::max(
        alignments | std::views::transform([](const Alignment& a) { return a.fit.correlation; }));
    std::vector<Alignment> selected;
    std::vector<Alignment> refined;
    bool is_first_distinct = false;
    for (const Alignment& alignment : alignments) {
      if (selected.size() >= options_.min_hypothesis_count &&
          (selected.size() >= kMaxRefinedPlaceCount ||
           alignment.fit.correlation <
               kCompetingCorrelationRatio * std::min(best_correlation, kMaxReferenceCorrelation) ||
           is_redundant(alignment, selected, is_first_distinct)))
        continue;
      const bool is_distinct = add_place_poses(alignment, refined);
      if (selected.empty()) is_first_distinct = is_distinct;
      selected.push_back(alignment);
    }
    return refined;
  }

  [[nodiscard]] bool is_competing(const Separation& separation) const override {
    const PoseError& tolerance = separation.tolerance;
    const double min_metres =
        0.7 * (query_scan_ ? query_scan_->get_min_separation() : 1) / query_.scale;
    return !is_within_tolerance(separation.error,
                                {std::max(tolerance.planar_metres, min_metres),
                                 std::max(tolerance.height_metres, min_metres),
                                 std::max<double>(tolerance.radians, 10 * kDegree)},
                                query_scan_ && query_scan_->may_have_floors);
  }

  Hypothesis evaluate_alignment(const Alignment& alignment,
                                std::span<const Alignment> competitors) override {
    Hypothesis hypothesis{
        {alignment.candidate->place, alignment.T_match_query, Information::Zero()},
        -std::numeric_limits<double>::infinity(),
        Reason::kLowOverlap,
        name_statistics(list_lidar_statistic_names(), {&alignment.fit.correlation, 1})};
    if (alignment.index == kNotMeasured) {
      if (alignment.fit.correlation >= kLowOverlapCorrelation)
        hypothesis.rejection_reason = Reason::kContradicted;
      return hypothesis;
    }
    const auto& [measurer, measurement] = measured_states_[alignment.index];
    const SceneStatistics scene = measurer->describe_scene(measurement);
    hypothesis.rejection_reason = Reason::kUnconstrained;
    const ScoreModel& score_model = get_builtin_score_model(options_.scope);
    const float margin =
        is_local_ ? 0 : compute_margin(measurement.statistics, query_.may_have_floors());
    std::vector<ScoreFeatures> features;
    for (const Alignment& competitor : competitors) {
      if (competitor.index == kNotMeasured) continue;
      const FitStatistics& other = measured_states_[competitor.index].measurement.statistics;
      const bool is_other_place = competitor.candidate->place.id != hypothesis.place.id;
      features.push_back(
          compute_score_features(scene, measurement.statistics, other, is_other_place));
      const float log_odds = score_model.compute_log_odds(features.back()) - margin;
      if (features.size() > 1 && log_odds >= hypothesis.log_odds) continue;
      hypothesis.log_odds = log_odds;
      hypothesis.rejection_reason =
          select_rejection_reason(measurement.statistics, other, is_other_place);
      hypothesis.statistics =
          report_statistics(scene, measurement.statistics, other, is_other_place);
    }
    measurer->finish_candidate(
        measurement, hypothesis.log_odds > kMinFinalRefinementLogOdds && !options_.observe_features,
        hypothesis);
    if (options_.observe_features && !features.empty())
      options_.observe_features(hypothesis, features);
    return hypothesis;
  }

  bool enable_submaps(double best_log_odds) override {
    if (!query_scan_ || !std::isfinite(best_log_odds)) return false;
    if (!options_.observe_features &&
        (best_log_odds >= (is_local_ ? kConclusivePredictedLogOdds : kConclusiveLogOdds) ||
         (best_log_odds < kMinSubmapLogOdds && (is_local_ || !is_sparse_))))
      return false;
    const Place& place = measurers_.front().get_candidate().place;
    const bool adds_neighbours = !uses_submaps_ && options_.place_graph != nullptr &&
                                 options_.place_graph->find_relative_pose(place, place).has_value();
    uses_submaps_ = true;
    return query_scan_->accumulate(options_.accumulate_query) || adds_neighbours;
  }

 private:
  static constexpr std::size_t kNotMeasured = SIZE_MAX;

  struct CoarseState {
    BevOccupancy occupancy;
    std::optional<Eigen::Isometry3f> predicted_T_place_query;
  };
  struct MeasuredState {
    LidarPoseMeasurer* measurer;
    PoseMeasurement measurement;
  };

  [[nodiscard]] bool is_predicted(const Alignment& alignment) const {
    return coarse_states_[alignment.index].predicted_T_place_query.has_value();
  }

  /// Whether neither other poses nor submaps could lead to a match at this place.
  [[nodiscard]] bool is_contradicted(const FitStatistics& fit) const {
    return (query_.detail.empty() || select_resolution(query_) >= kMinLargeSceneResolution) &&
           fit.correlation < kLowOverlapCorrelation &&
           fit.compute_violation_ratio() > kMaxLowOverlapViolationRatio;
  }

  /// Whether refining `alignment` could neither give another pose nor a competitor.
  [[nodiscard]] bool is_redundant(const Alignment& alignment, std::span<const Alignment> selected,
                                  bool is_first_distinct) const {
    return std::ranges::any_of(selected, [&](const Alignment& other) {
      const bool is_conclusive = is_first_distinct && &other == selected.data();
      const auto separation = compute_separation(other, alignment, options_.place_graph);
      if (!separation) return is_conclusive || &other != selected.data();
      return is_within_tolerance(separation->error, kDuplicateTolerance, true) ||
             (is_conclusive && !is_competing(*separation));
    });
  }

  /// Appends the refined pose of a coarse alignment, and the other poses of its place that compete
  /// with it. Returns whether its BEV peak is distinct.
  bool add_place_poses(Alignment coarse, std::vector<Alignment>& output) {
    const auto& [occupancy, predicted] = coarse_states_[coarse.index];
    const auto reject_early = [&] {
      coarse.index = kNotMeasured;
      coarse.is_contender = true;
      output.push_back(coarse);
      return false;
    };
    // A competitor is always measured, or a weak match would have none.
    const bool is_required = predicted || std::ranges::any_of(output, [](const Alignment& other) {
                               return other.index != kNotMeasured;
                             });
    if (!coarse.passes_gate() || (!is_required && coarse.fit.correlation < kMinCoarseCorrelation))
      return reject_early();
    if (!query_scan_) query_scan_.emplace(query_);
    BevOccupancy fine_occupancy(coarse.candidate->geometry.non_ground,
                                BevCorrelator::kFineCellMetres);
    const PlanarFit fine =
        query_scan_->fine_correlator.search(fine_occupancy, coarse.fit, kFineYawStepCount);
    if (!is_required && fine.correlation < kMinFineCorrelation) return reject_early();

    PlanarFit second = correlator_.find_second_best_pose(occupancy, fine, !is_local_);
    const bool is_distinct = second.correlation < kDistinctPeakRatio * coarse.fit.correlation &&
                             fine.second_best_correlation < kDistinctPeakRatio * fine.correlation;
    LidarPoseMeasurer& measurer =
        measurers_.emplace_back(*query_scan_, *coarse.candidate, std::move(fine_occupancy),
                                uses_submaps_ ? options_.place_graph : nullptr);
    const Eigen::Isometry3f initial_guess =
        predicted && !is_distinct ? *predicted : fine.T_query_place().inverse();
    PoseMeasurement first = measurer.refine_pose(initial_guess);
    // A prediction needs clearer evidence, and is retained if it competes with another pose.
    const bool may_reject =
        !is_required || (predicted && output.empty() && fine.correlation < kLowOverlapCorrelation &&
                         first.statistics.correlation < kMinFineCorrelation);
    if (may_reject && is_contradicted(first.statistics)) return reject_early();
    if (predicted && !is_distinct)
      second = correlator_.find_second_best_pose(
          occupancy, to_planar_fit(first.icp.T_target_source.inverse()), !is_local_);
    std::vector<PoseMeasurement> measurements =
        measurer.measure_competitors(first.icp.T_target_source, second, is_distinct);
    measurements.insert(measurements.begin(), std::move(first));
    for (PoseMeasurement& measurement : measurements) {
      output.push_back({.candidate = coarse.candidate,
                        .index = measured_states_.size(),
                        .fit = fine,
                        .T_match_query = to_sensor_frames(coarse.candidate->geometry, query_,
                                                          measurement.icp.T_target_source),
                        .is_contender = measurement.is_refined});
      measured_states_.push_back({&measurer, std::move(measurement)});
    }
    return is_distinct;
  }

  const Geometry& query_;
  const VerifierOptions& options_;
  BevOccupancy occupancy_;
  BevCorrelator correlator_;
  bool is_local_;
  bool is_sparse_;
  bool uses_submaps_;
  std::optional<LidarQuery> query_scan_;  ///< Built when the first candidate is refined.
  std::vector<CoarseState> coarse_states_;
  std::deque<LidarPoseMeasurer> measurers_;
  std::vector<MeasuredState> measured_states_;
};

}  // namespace

std::unique_ptr<MeasurementModel> create_lidar_measurement_model(const Geometry& query,
                                                                 const VerifierOptions& options) {
  return std::make_unique<LidarMeasurementModel>(query, options);
}

}  // namespace polarloc
