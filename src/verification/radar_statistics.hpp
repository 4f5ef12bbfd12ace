#pragma once

#include "polarloc/match.hpp"
#include "preprocess/radar_detections.hpp"
#include "registration/bev_correlation.hpp"
#include "verification/score_model.hpp"

namespace polarloc {

/// How well single detections agree with a place's points. An excess is a ratio minus its value at
/// displaced poses, where any agreement is chance.
struct DetectionConsistency {
  float inlier_ratio = 0;  ///< Of the detections, by weight, those on the place's points.
  float inlier_excess = 0;
  /// That excess in standard deviations; and the same without the two regions that have the most.
  float inlier_significance = 0;
  float trimmed_significance = 0;
  float surface_detection_ratio = 0;  ///< Of each direction's nearest surfaces, those detected.
  float surface_detection_excess = 0;
  /// Of the detections, those that the LiDAR saw through.
  float free_space_violation_ratio = 0;
  float rms_range_metres = 0;  ///< Of the detections.
};

/// `visible` are the points of `non_ground` that the radar could detect.
DetectionConsistency measure_consistency(const BevOccupancy& detections, const Cloud& non_ground,
                                         const Cloud& visible, const PlanarFit& fit);

/// The statistics of a radar hypothesis. Correlations are `LandmarkFit::raw_correlation`.
struct RadarStatistics {
  float normalised_correlation = 0;
  float correlation = 0;
  float noise_correlation = 0;            ///< The root mean square at other poses.
  float second_best_correlation = 0;      ///< At the best other pose of the same place.
  float competing_place_correlation = 0;  ///< At the best other place, scaled to this noise.
  float detection_weight_norm = 0;
  float place_weight_norm = 0;
  float position_sigma_metres = 0;
  float similarity = 0;  ///< As `RetrievedCandidate::similarity`.
  DetectionConsistency consistency = {};
  bool is_submap = false;       ///< Whether the place has its neighbours.
  bool is_accumulated = false;  ///< Whether the query has its predecessors.

  [[nodiscard]] ScoreFeatures compute_features(const RadarView& radar) const;
  [[nodiscard]] Reason select_rejection_reason() const;
  [[nodiscard]] std::vector<Statistic> list_statistics() const;
};

}  // namespace polarloc
