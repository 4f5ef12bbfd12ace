#include "verification/lidar_statistics.hpp"

#include <algorithm>
#include <utility>

#include "verification/measurement_model.hpp"

namespace polarloc {
namespace {

constexpr float kHighPointMetres = 2.5F;
/// Diagnostic thresholds, which only select the rejection reason.
constexpr float kContradictedViolationRatio = 0.15F;
constexpr float kCloseCompetitorRatio = 0.7F;

constexpr std::array<std::string_view, 12> kStatisticNames{"correlation",
                                                           "resolution",
                                                           "cell_count",
                                                           "uses_submaps",
                                                           "fine_inlier_ratio",
                                                           "inlier_ratio",
                                                           "violation_ratio",
                                                           "competitor_is_other_place",
                                                           "competitor_correlation",
                                                           "competitor_fine_inlier_ratio",
                                                           "competitor_inlier_ratio",
                                                           "competitor_violation_ratio"};

float compute_fraction(std::size_t count, std::size_t total) {
  return static_cast<float>(count) / static_cast<float>(std::max<std::size_t>(total, 1));
}

/// Tends to 0.5 where nothing was observed, and is never 0.
float smooth_violation_ratio(float inlier_fraction, float violation_fraction) {
  constexpr float kPseudoFraction = 0.004F;
  return (violation_fraction + kPseudoFraction) /
         (inlier_fraction + violation_fraction + 2 * kPseudoFraction);
}

float smooth_violation_ratio(const VisibilityStatistics& visibility) {
  return smooth_violation_ratio(visibility.inlier_fraction, visibility.violation_fraction);
}

float compute_log_ratio(float ratio) { return std::log(ratio + 0.01F); }

/// The fraction of the query's points that are inliers at one pose and violations at the other.
float compute_decisive_fraction(const FitStatistics& inlier_fit,
                                const FitStatistics& violated_fit) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < inlier_fit.query_classes.size(); ++i) {
    count += static_cast<int>(inlier_fit.query_classes[i] == Visibility::kInlier) &
             static_cast<int>(violated_fit.query_classes[i] == Visibility::kViolation);
  }
  return compute_fraction(count, inlier_fit.query_classes.size());
}

/// McNemar's statistic for the paired fine inliers, positive if `fit` has more.
float compute_mcnemar_statistic(const FitStatistics& fit, const FitStatistics& competitor) {
  int difference = 0;
  int discordant_count = 1;
  for (std::size_t i = 0; i < fit.is_fine_inlier.size(); ++i) {
    const int sign =
        static_cast<int>(fit.is_fine_inlier[i]) - static_cast<int>(competitor.is_fine_inlier[i]);
    difference += sign;
    discordant_count += sign * sign;
  }
  return static_cast<float>(difference / std::sqrt(discordant_count));
}

}  // namespace

VisibilityStatistics summarise_visibility(const Cloud& points,
                                          std::span<const Visibility> classes) {
  std::array<std::array<std::size_t, 3>, 2> counts{};
  for (std::size_t i = 0; i < points.size(); ++i)
    ++counts[points[i].z() > kHighPointMetres ? 1 : 0][std::to_underlying(classes[i])];
  const auto& [low, high] = counts;
  constexpr std::size_t kInlier = std::to_underlying(Visibility::kInlier);
  constexpr std::size_t kViolation = std::to_underlying(Visibility::kViolation);
  return {compute_fraction(low[kInlier] + high[kInlier], points.size()),
          compute_fraction(low[kViolation] + high[kViolation], points.size()),
          compute_fraction(high[kInlier], points.size()),
          compute_fraction(high[kViolation], points.size())};
}

void FitStatistics::set_distances(const Cloud& points, std::span<const float> distances,
                                  float resolution) {
  const float median_range = compute_median_range(points);
  std::array<std::size_t, 2> counts{};
  std::size_t far_count = 0;
  std::size_t far_inlier_count = 0;
  is_fine_inlier.resize(points.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    for (std::size_t k = 0; k < counts.size(); ++k)
      counts[k] += distances[i] < kInlierRadii[k] * resolution ? 1 : 0;
    is_fine_inlier[i] = distances[i] < kInlierRadii[0] * resolution;
    if (points[i].head<2>().norm() < median_range) continue;
    ++far_count;
    far_inlier_count += distances[i] < kInlierRadii[1] * resolution ? 1 : 0;
  }
  for (std::size_t k = 0; k < counts.size(); ++k)
    inlier_ratios[k] = compute_fraction(counts[k], points.size());
  far_inlier_ratio = compute_fraction(far_inlier_count, far_count);
}

float FitStatistics::compute_violation_ratio() const {
  return smooth_violation_ratio(
      (query_visibility.inlier_fraction + place_visibility.inlier_fraction) / 2,
      (query_visibility.violation_fraction + place_visibility.violation_fraction) / 2);
}

ScoreFeatures compute_score_features(const SceneStatistics& scene, const FitStatistics& fit,
                                     const FitStatistics& competitor, bool is_other_place) {
  const VisibilityStatistics& query = fit.query_visibility;
  const VisibilityStatistics& place = fit.place_visibility;
  const auto compute_inlier_margin = [&](std::size_t k) {
    return compute_log_ratio(fit.inlier_ratios[k]) - compute_log_ratio(competitor.inlier_ratios[k]);
  };
  const std::array<float, kScoreFeatureCount> features{
      // How well the hypothesis fits.
      fit.correlation, fit.icp_weight, compute_log_ratio(fit.inlier_ratios[0]),
      compute_log_ratio(fit.inlier_ratios[1]), compute_log_ratio(fit.far_inlier_ratio),
      query.inlier_fraction, place.inlier_fraction, -std::log(smooth_violation_ratio(query)),
      -std::log(smooth_violation_ratio(place)),
      -compute_log_ratio(query.high_violation_fraction + place.high_violation_fraction),
      std::log(scene.cell_count),
      // By how much it beats the competitor.
      fit.correlation - competitor.correlation,
      std::log(std::max(fit.correlation - competitor.correlation, 0.F) + 0.05F),
      compute_log_ratio(fit.icp_weight) - compute_log_ratio(competitor.icp_weight),
      compute_inlier_margin(0), compute_inlier_margin(1),
      compute_log_ratio(fit.far_inlier_ratio) - compute_log_ratio(competitor.far_inlier_ratio),
      std::asinh(compute_mcnemar_statistic(fit, competitor) / 4),
      std::log(competitor.compute_violation_ratio() / fit.compute_violation_ratio()),
      compute_log_ratio(compute_decisive_fraction(fit, competitor)),
      -compute_log_ratio(compute_decisive_fraction(competitor, fit)),
      // The scene.
      std::log(scene.resolution), std::log(scene.query_point_count),
      std::log(scene.place_point_count), std::min(scene.relative_offset, 1.F),
      static_cast<float>(scene.has_ceiling), static_cast<float>(scene.uses_submaps),
      scene.sphericity, static_cast<float>(is_other_place)};
  return ScoreFeatures(features.data());
}

bool is_exact_and_unique(const ScoreFeatures& features) {
  constexpr float kMaxViolationRatio = 0.03F;
  constexpr int kViolationIndex = 7;  // Of the query's, which the place's follows.
  constexpr int kViolationMarginIndex = 18;
  return features.segment<2>(kViolationIndex).minCoeff() > -std::log(kMaxViolationRatio) &&
         features[kViolationMarginIndex] > 1;
}

Reason select_rejection_reason(const FitStatistics& fit, const FitStatistics& competitor,
                               bool is_other_place) {
  if (fit.correlation < kLowOverlapCorrelation) return Reason::kLowOverlap;
  if (fit.compute_violation_ratio() > kContradictedViolationRatio) return Reason::kContradicted;
  if (competitor.correlation < kCloseCompetitorRatio * fit.correlation)
    return Reason::kTooLittleStructure;
  return is_other_place ? Reason::kAmbiguous : Reason::kUnconstrained;
}

std::vector<Statistic> report_statistics(const SceneStatistics& scene, const FitStatistics& fit,
                                         const FitStatistics& competitor, bool is_other_place) {
  return name_statistics(
      kStatisticNames,
      std::array{fit.correlation, scene.resolution, scene.cell_count,
                 static_cast<float>(scene.uses_submaps), fit.inlier_ratios[0], fit.inlier_ratios[1],
                 fit.compute_violation_ratio(), static_cast<float>(is_other_place),
                 competitor.correlation, competitor.inlier_ratios[0], competitor.inlier_ratios[1],
                 competitor.compute_violation_ratio()});
}

std::span<const std::string_view> list_lidar_statistic_names() { return kStatisticNames; }

}  // namespace polarloc
