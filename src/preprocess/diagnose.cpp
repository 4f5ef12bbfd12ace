#include "preprocess/diagnose.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cstring>
#include <functional>
#include <unordered_set>

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "core/median.hpp"
#include "polarloc/model.hpp"
#include "preprocess/ground_alignment.hpp"

namespace polarloc {
namespace {

/// Metres from a plane within which a point is an inlier.
constexpr float kGroundTolerance = 0.2F;
/// The ground alignment corrects a tilt of up to this angle.
constexpr float kMaxTilt = 35 * kDegree;

/// About `count` valid points from all over the scan; if that finds none, all valid points.
Cloud sample_points(const ScanView& scan, std::size_t count) {
  Cloud cloud;
  // An odd step does not stay on one beam.
  const std::size_t step = scan.size / count | 1;
  for (std::size_t i = 0; i < scan.size; i += step) {
    Eigen::Vector3f point;
    std::memcpy(point.data(), scan.data + i * scan.stride, sizeof(point));
    if (point.allFinite() && !point.isZero(0)) cloud.push_back(point);
  }
  return cloud.empty() && step > 1 ? sample_points(scan, scan.size + 1) : cloud;
}

bool is_in_plane_through_origin(const Cloud& cloud) {
  constexpr std::size_t kMinPointCount = 32;
  constexpr double kMaxThicknessMetres = 0.01;
  /// A vehicle's own frame can be this far from the scanner's plane.
  constexpr double kMaxOffsetMetres = 1;
  if (cloud.size() < kMinPointCount) return false;
  Eigen::Vector3d mean = Eigen::Vector3d::Zero();
  for (const Eigen::Vector3f& point : cloud) mean += point.cast<double>();
  mean /= static_cast<double>(cloud.size());
  Eigen::Matrix3d scatter = Eigen::Matrix3d::Zero();
  for (const Eigen::Vector3f& point : cloud)
    scatter += (point.cast<double>() - mean) * (point.cast<double>() - mean).transpose();
  const Eigen::Vector3d normal =
      Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d>().computeDirect(scatter).eigenvectors().col(0);
  return std::abs(normal.dot(mean)) < kMaxOffsetMetres &&
         std::ranges::all_of(
             cloud,
             [&](const Eigen::Vector3f& point) {
               return std::abs(normal.dot(point.cast<double>() - mean)) < kMaxThicknessMetres;
             });
}

/// One point for each voxel, so that counts measure area and not the distance to the sensor.
Cloud sample_surfaces(const ScanView& scan) {
  constexpr float kVoxelMetres = 0.5F;
  constexpr float kMaxSampleRangeMetres = 30;
  Cloud cloud;
  std::unordered_set<int> voxels;
  for (const Eigen::Vector3f& point : sample_points(scan, 6000)) {
    if (point.norm() >= kMaxSampleRangeMetres) continue;
    const Eigen::Vector3i voxel =
        ((point.array() + kMaxSampleRangeMetres) / kVoxelMetres).cast<int>();
    if (voxels.insert(voxel.dot(Eigen::Vector3i(1 << 16, 1 << 8, 1))).second)
      cloud.push_back(point);
  }
  return cloud;
}

struct GroundHypothesis {
  Eigen::Vector3f up = Eigen::Vector3f::UnitZ();
  /// The fraction of points on the plane, less the fractions just above it and anywhere below it.
  /// A horizontal slice through walls scores about 0.
  float score = -1;
  float sensor_height_metres = 0;
  float extent_metres = 0;  ///< The 90th percentile of the inliers' ranges.

  [[nodiscard]] bool is_upright() const { return up.z() > std::cos(kMaxTilt); }
  /// The plane is a wall if the sensor is upright or inverted, which are the common mounts.
  [[nodiscard]] bool is_wall_like() const { return std::abs(up.z()) < 0.4F; }
  /// Few sensors are this high, and most walls, canopies and roofs are this far.
  [[nodiscard]] bool is_distant() const { return sensor_height_metres > 2.5F; }
  [[nodiscard]] float compute_weighted_score() const {
    return score * (is_wall_like() ? 0.7F : 1) * (is_distant() ? 0.5F : 1);
  }
};

GroundHypothesis evaluate_ground(const Eigen::Vector3f& initial_up, Cloud cloud) {
  constexpr float kMinSensorHeightMetres = -0.7F;
  const Eigen::Matrix3f rotation = compute_upright_rotation(initial_up);
  for (Eigen::Vector3f& point : cloud) point = rotation * point;
  const Eigen::Isometry3f T_ground_rotated = estimate_ground_alignment(cloud);
  if (T_ground_rotated.translation().z() < kMinSensorHeightMetres) return {};
  float score = 0;
  std::vector<float> inlier_ranges{0};
  for (const Eigen::Vector3f& point : cloud) {
    const float height = (T_ground_rotated * point).z();
    if (height <= -kGroundTolerance) {
      score -= std::min(2.F, -height);
    } else if (height < kGroundTolerance) {
      score += 1;
      inlier_ranges.push_back(point.norm());
    } else if (height < 3 * kGroundTolerance) {
      score -= 1;
    }
  }
  return {.up = (T_ground_rotated.linear() * rotation).row(2),
          .score = score / static_cast<float>(cloud.size()),
          .sensor_height_metres = T_ground_rotated.translation().z(),
          .extent_metres = quantile(std::move(inlier_ranges), 0.9)};
}

/// From the axes and the face diagonals: every direction is within `kMaxTilt` of one.
std::vector<GroundHypothesis> evaluate_all_directions(const Cloud& cloud) {
  std::vector<GroundHypothesis> hypotheses;
  for (int i = 0; i < 27; ++i) {
    const Eigen::Vector3i direction(i % 3 - 1, i / 3 % 3 - 1, i / 9 - 1);
    if (direction.squaredNorm() == 1 || direction.squaredNorm() == 2)
      hypotheses.push_back(evaluate_ground(direction.cast<float>().normalized(), cloud));
  }
  return hypotheses;
}

std::optional<UpEstimate> estimate_scan_up(const ScanView& scan) {
  constexpr std::size_t kMinPointCount = 100;
  constexpr float kMinGroundScore = 0.07F;
  /// Enough for a floor that an upward-facing sensor sees only in the distance.
  constexpr float kMinFloorScore = 0.015F;
  constexpr float kMinConclusiveExtentMetres = 13;
  const Cloud cloud = sample_surfaces(scan);
  if (cloud.size() < kMinPointCount) return std::nullopt;
  const GroundHypothesis nominal = evaluate_ground(Eigen::Vector3f::UnitZ(), cloud);
  if (nominal.is_upright() && nominal.score > 2 * kMinGroundScore) return std::nullopt;
  const std::vector<GroundHypothesis> hypotheses = evaluate_all_directions(cloud);
  const auto find_best = [&](const auto& is_candidate) {
    GroundHypothesis best;
    for (const GroundHypothesis& hypothesis : hypotheses) {
      if (is_candidate(hypothesis) &&
          hypothesis.compute_weighted_score() > best.compute_weighted_score()) {
        best = hypothesis;
      }
    }
    return best;
  };
  GroundHypothesis ground = find_best([](const GroundHypothesis&) { return true; });
  const GroundHypothesis upright = find_best(std::mem_fn(&GroundHypothesis::is_upright));
  const GroundHypothesis opposite =
      find_best([&](const GroundHypothesis& other) { return other.up.dot(ground.up) < -0.98F; });
  if (ground.compute_weighted_score() < kMinGroundScore ||
      upright.score > ground.compute_weighted_score() / 3)
    return std::nullopt;
  // Of a floor and a ceiling, either can be the larger. The floor is the one that needs the smaller
  // rotation; for a sensor on its side, the nearer one.
  const bool has_ceiling = opposite.score > kMinFloorScore;
  if (has_ceiling &&
      (ground.is_wall_like() ? opposite.sensor_height_metres < ground.sensor_height_metres
                             : opposite.up.z() > ground.up.z())) {
    ground = opposite;
  }
  if (ground.is_upright()) return std::nullopt;
  return UpEstimate{ground.up, !has_ceiling && !ground.is_wall_like() &&
                                   ground.extent_metres > kMinConclusiveExtentMetres &&
                                   !ground.is_distant()};
}

}  // namespace

void check_units(const ScanView& scan) {
  const Cloud cloud = sample_points(scan, 256);
  if (cloud.empty()) throw_error("the scan has no valid point: all are NaN, infinite or (0, 0, 0)");
  std::vector<float> ranges;
  Eigen::AlignedBox3f box;
  for (const Eigen::Vector3f& point : cloud) {
    ranges.push_back(point.norm());
    box.extend(point);
  }
  if (box.min().minCoeff() >= -1.001F && box.max().maxCoeff() <= 1.001F) {
    throw_error(
        "the scan lies within 1 of its origin, as if scaled for a network or covered; give it in "
        "metres");
  }
  if (quantile(ranges, 0.1) < kMaxRangeMetres) return;
  if (box.exteriorDistance(Eigen::Vector3f::Zero()) > box.diagonal().norm() / 5) {
    throw_error(
        "the scan lies {:.0f} m from its origin, as if in a world frame; give it in the sensor's "
        "frame, or make a map of it if it is a merged cloud",
        box.center().norm());
  }
  throw_error(
      "the scan's median range is {:.0f}, as if in millimetres or centimetres; give it in metres",
      median(ranges));
}

void check_not_planar(const ScanView& scan) {
  if (is_in_plane_through_origin(sample_points(scan, 256)) &&
      is_in_plane_through_origin(sample_points(scan, scan.size + 1))) {
    throw_error(
        "the scan's points all lie in one plane, as a 2-D laser scanner's do; polarloc needs a 3-D "
        "LiDAR, or `radar` for radar detections");
  }
}

std::optional<UpEstimate> estimate_up(std::span<const Scan> scans) {
  constexpr float kMaxDisagreement = 20 * kDegree;
  std::vector<UpEstimate> estimates;
  for (const Scan& scan : scans) {
    if (const std::optional<UpEstimate> estimate = estimate_scan_up(scan))
      estimates.push_back(*estimate);
  }
  for (const UpEstimate& seed : estimates) {
    Eigen::Vector3f sum = Eigen::Vector3f::Zero();
    std::size_t inlier_count = 0;
    std::size_t conclusive_count = 0;
    for (const UpEstimate& estimate : estimates) {
      if (estimate.up.dot(seed.up) < std::cos(kMaxDisagreement)) continue;
      sum += estimate.up;
      ++inlier_count;
      conclusive_count += estimate.is_conclusive ? 1 : 0;
    }
    if (2 * inlier_count <= scans.size()) continue;
    return UpEstimate{sum.normalized(), 3 * conclusive_count >= 2 * scans.size()};
  }
  return std::nullopt;
}

std::optional<Eigen::Vector3f> suggest_up(const ScanView& scan) {
  return estimate_scan_up(scan).transform([](const UpEstimate& estimate) { return estimate.up; });
}

}  // namespace polarloc
