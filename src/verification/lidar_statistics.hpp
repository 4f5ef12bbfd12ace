#pragma once

#include "polarloc/match.hpp"
#include "registration/visibility.hpp"
#include "verification/score_model.hpp"

namespace polarloc {

/// The fractions of one scan's non-ground points in each class of the other scan's depth image.
struct VisibilityStatistics {
  float inlier_fraction = 0;
  float violation_fraction = 0;
  /// The same for the points that are too high to be vehicles, people or goods on the floor.
  float high_inlier_fraction = 0;
  float high_violation_fraction = 0;
};

VisibilityStatistics summarise_visibility(const Cloud& points, std::span<const Visibility> classes);

/// How well a query fits a place at one pose.
struct FitStatistics {
  /// The radii of `inlier_ratios`, in units of the resolution.
  static constexpr std::array kInlierRadii{0.7F, 1.4F};

  float correlation = 0;  ///< Of the fine BEV images.
  float icp_weight = 0;
  /// The fractions of the query's points that have a point of the place within each radius.
  std::array<float, 2> inlier_ratios = {};
  float far_inlier_ratio = 0;  ///< At the larger radius, of the points beyond the median range.
  VisibilityStatistics query_visibility = {};
  VisibilityStatistics place_visibility = {};
  /// For each sampled query point, so that two poses can be compared point by point.
  std::vector<bool> is_fine_inlier = {};
  std::vector<Visibility> query_classes = {};

  /// Sets the inlier statistics from each point's distance to the place.
  void set_distances(const Cloud& points, std::span<const float> distances, float resolution);
  /// Of the points that either scan could have observed, the fraction that lie in its free space.
  [[nodiscard]] float compute_violation_ratio() const;
};

/// What a hypothesis and its competitors have in common.
struct SceneStatistics {
  float resolution;
  float cell_count;  ///< The geometric mean of the two fine BEV images' occupied cells.
  float query_point_count;
  float place_point_count;
  float relative_offset;  ///< The distance between the sensors over the median range.
  float sphericity;       ///< Vegetation, unlike a building, is never repeated exactly.
  bool has_ceiling;
  bool uses_submaps;
};

ScoreFeatures compute_score_features(const SceneStatistics& scene, const FitStatistics& fit,
                                     const FitStatistics& competitor, bool is_other_place);

/// Whether the features are of a fit with almost no violations, whose competitor has far more.
bool is_exact_and_unique(const ScoreFeatures& features);

/// `is_other_place` is of the strongest competitor.
Reason select_rejection_reason(const FitStatistics& fit, const FitStatistics& competitor,
                               bool is_other_place);

/// The statistics that a `Hypothesis` shows.
std::vector<Statistic> report_statistics(const SceneStatistics& scene, const FitStatistics& fit,
                                         const FitStatistics& competitor, bool is_other_place);

/// Below this correlation a rejection is for low overlap, whatever else is known.
inline constexpr float kLowOverlapCorrelation = 0.35F;

}  // namespace polarloc
