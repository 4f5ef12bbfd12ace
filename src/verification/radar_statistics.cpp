#include "verification/radar_statistics.hpp"

#include <algorithm>

#include "core/angles.hpp"
#include "registration/planar_neighbour_grid.hpp"
#include "verification/measurement_model.hpp"

namespace polarloc {
namespace {

constexpr int kBearingBinCount = 180;
/// Within this range a LiDAR misses nothing that a radar would see.
constexpr float kMaxSurfaceRangeMetres = 40;
/// A detection this far in front of the nearest surface is in free space.
constexpr float kFreeSpaceMarginMetres = 1.5F;
/// The side of a square region. One object, such as a wall or a row of cars, fills few of them.
constexpr float kRegionMetres = 20;
constexpr int kRegionsPerSide = 8;
/// Displaced poses, in metres. They are oblique, since walls run along and across a vehicle's path.
constexpr std::array<std::array<float, 2>, 4> kChanceOffsets{
    {{2.3F, 1.6F}, {-1.6F, 2.3F}, {-2.3F, -1.6F}, {1.6F, -2.3F}}};
/// Keeps ratios finite where nothing correlates.
constexpr float kMinPeakCorrelation = 0.1F;
/// Diagnostic thresholds, which only select the rejection reason.
constexpr float kLowOverlapSignificance = 3;
constexpr float kUnconstrainedCorrelationRatio = 1.5F;

constexpr std::array<std::string_view, 9> kRadarStatisticNames{"correlation",
                                                               "significance",
                                                               "second_best_ratio",
                                                               "competing_place_ratio",
                                                               "detection_inlier_ratio",
                                                               "inlier_significance",
                                                               "surface_detection_ratio",
                                                               "violation_ratio",
                                                               "is_submap"};

/// Monotonic in the azimuth, and cheaper than it.
int get_bearing_bin(const Eigen::Vector2f& point) {
  const float cosine = point.x() / std::max(point.lpNorm<1>(), 1e-6F);
  const float fraction = (point.y() < 0 ? 1 + cosine : 3 - cosine) / 4;
  return std::min(static_cast<int>(fraction * kBearingBinCount), kBearingBinCount - 1);
}

/// The nearest point in each direction, or one at `kMaxSurfaceRangeMetres`.
std::vector<Eigen::Vector2f> find_nearest_surfaces(const Cloud& points,
                                                   const Eigen::Isometry2f& pose) {
  std::vector<Eigen::Vector2f> nearest(kBearingBinCount, {kMaxSurfaceRangeMetres, 0});
  for (const Eigen::Vector3f& point : points) {
    const Eigen::Vector2f position = pose * point.head<2>();
    Eigen::Vector2f& surface = nearest[get_bearing_bin(position)];
    if (position.squaredNorm() < surface.squaredNorm()) surface = position;
  }
  return nearest;
}

float compute_chance_ratio(const PlanarNeighbourGrid& grid, const Eigen::Vector2f& position) {
  return static_cast<float>(std::ranges::count_if(kChanceOffsets,
                                                  [&](const auto& offset) {
                                                    return grid.has_neighbour(
                                                        position + Eigen::Vector2f(offset.data()));
                                                  })) /
         kChanceOffsets.size();
}

void measure_inliers(const BevOccupancy& detections, const PlanarNeighbourGrid& surfaces,
                     DetectionConsistency& consistency) {
  std::array<float, std::size_t{kRegionsPerSide} * kRegionsPerSide> region_excesses{};
  // Beyond the LiDAR's coverage a detection is evidence neither way, and adds no variance.
  float variance = 1e-4F;
  for (const auto& [position, weight] : detections.cells) {
    const float inlier = surfaces.has_neighbour(position) ? 1 : 0;
    const float excess = weight * weight * (inlier - compute_chance_ratio(surfaces, position));
    consistency.inlier_ratio += weight * weight * inlier;
    consistency.inlier_excess += excess;
    variance += excess * excess;
    const Eigen::Array2i region = (position.array() / kRegionMetres + kRegionsPerSide / 2.F)
                                      .cast<int>()
                                      .max(0)
                                      .min(kRegionsPerSide - 1);
    region_excesses[region.y() * kRegionsPerSide + region.x()] += excess;
  }
  std::ranges::partial_sort(region_excesses, region_excesses.begin() + 2, std::greater());
  consistency.inlier_significance = consistency.inlier_excess / std::sqrt(variance);
  consistency.trimmed_significance =
      (consistency.inlier_excess - region_excesses[0] - region_excesses[1]) / std::sqrt(variance);
}

}  // namespace

DetectionConsistency measure_consistency(const BevOccupancy& detections, const Cloud& non_ground,
                                         const Cloud& visible, const PlanarFit& fit) {
  const Eigen::Isometry2f T_query_place =
      Eigen::Translation2f(fit.translation) * Eigen::Rotation2Df(fit.yaw);
  DetectionConsistency consistency;
  PlanarNeighbourGrid surfaces;
  for (const Eigen::Vector3f& point : visible) surfaces.add_point(T_query_place * point.head<2>());
  measure_inliers(detections, surfaces, consistency);

  const std::vector<Eigen::Vector2f> lidar_surfaces =
      find_nearest_surfaces(non_ground, Eigen::Isometry2f::Identity());
  const Eigen::Isometry2f T_place_query = T_query_place.inverse();
  PlanarNeighbourGrid detected;
  for (const auto& [position, weight] : detections.cells) {
    detected.add_point(position);
    consistency.rms_range_metres += weight * weight * position.squaredNorm();
    const Eigen::Vector2f point = T_place_query * position;
    if (point.norm() + kFreeSpaceMarginMetres < lidar_surfaces[get_bearing_bin(point)].norm())
      consistency.free_space_violation_ratio += weight * weight;
  }
  consistency.rms_range_metres = std::sqrt(consistency.rms_range_metres);

  // The prior count keeps a few surfaces from giving a high ratio.
  float surface_count = 5;
  for (const Eigen::Vector2f& surface : find_nearest_surfaces(visible, T_query_place)) {
    if (surface.norm() >= kMaxSurfaceRangeMetres) continue;
    const float is_detected = detected.has_neighbour(surface) ? 1 : 0;
    surface_count += 1;
    consistency.surface_detection_ratio += is_detected;
    consistency.surface_detection_excess += is_detected - compute_chance_ratio(detected, surface);
  }
  consistency.surface_detection_ratio /= surface_count;
  consistency.surface_detection_excess /= surface_count;
  return consistency;
}

ScoreFeatures RadarStatistics::compute_features(const RadarView& radar) const {
  const float peak = correlation;
  const float noise = std::max(noise_correlation, 0.01F);
  const auto compute_margin = [&](float other) {
    return std::clamp((peak - other) / std::max(peak, kMinPeakCorrelation), -0.5F, 1.F);
  };
  const auto compress = [](float significance) { return std::asinh(significance / 2); };
  // A map without competitors says nothing for the hypothesis, so none counts as a typical one.
  const float competitor = std::max(competing_place_correlation, second_best_correlation);
  ScoreFeatures features = ScoreFeatures::Zero();
  features.head<15>() << std::log(std::max(peak, kMinPeakCorrelation)), normalised_correlation,
      compress(peak / noise), compute_margin(second_best_correlation),
      compress((peak - second_best_correlation) / noise), compute_margin(competitor),
      compress((peak - competitor) / noise), consistency.inlier_ratio, consistency.inlier_excess,
      compress(consistency.inlier_significance), compress(consistency.trimmed_significance),
      consistency.surface_detection_ratio, consistency.surface_detection_excess,
      -consistency.free_space_violation_ratio, -std::log(position_sigma_metres);
  features.segment<3>(15) << compress((peak - competitor) / std::max(place_weight_norm, 1.F) * 10),
      compress(peak - competitor), std::log(std::clamp(consistency.rms_range_metres, 3.F, 25.F));
  features[18] = std::clamp(similarity, 0.F, 2.F);
  features.tail<kScoreFeatureCount - kMonotonicFeatureCount>() << std::log1p(detection_weight_norm),
      std::log1p(place_weight_norm), radar.fov.half_width / kPi, 0, 0, is_submap ? 1 : 0,
      radar.kind == RadarKind::kScanning ? 1 : 0, is_accumulated ? 1 : 0;
  return features;
}

Reason RadarStatistics::select_rejection_reason() const {
  if (consistency.inlier_significance < kLowOverlapSignificance) return Reason::kLowOverlap;
  if (correlation < kUnconstrainedCorrelationRatio * second_best_correlation)
    return Reason::kUnconstrained;
  return competing_place_correlation > second_best_correlation ? Reason::kAmbiguous
                                                               : Reason::kTooLittleStructure;
}

std::vector<Statistic> RadarStatistics::list_statistics() const {
  const float peak = std::max(correlation, kMinPeakCorrelation);
  return name_statistics(
      kRadarStatisticNames,
      std::array{normalised_correlation, correlation / std::max(noise_correlation, 0.01F),
                 second_best_correlation / peak, competing_place_correlation / peak,
                 consistency.inlier_ratio, consistency.inlier_significance,
                 consistency.surface_detection_ratio, consistency.free_space_violation_ratio,
                 is_submap ? 1.F : 0.F});
}

std::span<const std::string_view> list_radar_statistic_names() { return kRadarStatisticNames; }

}  // namespace polarloc
