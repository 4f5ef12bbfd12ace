#include "io/point_frame.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/median.hpp"

namespace polarloc {
namespace {

constexpr std::size_t kSampleScanCount = 9;
constexpr std::size_t kSamplePointCount = 1000;
/// One hypothesis is chosen if its residual is under this fraction of the other's.
constexpr double kMaxResidualRatio = 0.5;

using Vectors = std::vector<Eigen::Vector3d>;

struct ScanStatistics {
  Eigen::Vector3d centre;  ///< The median of each coordinate.
  double radius;           ///< The median distance from `centre`.
  double min_range;        ///< The 2nd percentile of distances from the origin.
  /// The mean of the unit directions from the origin. Its norm is near 1 if the origin is outside.
  Eigen::Vector3d mean_direction;
};

template <typename Projection>
double compute_quantile(const Vectors& vectors, double fraction, const Projection& project) {
  std::vector<double> values(vectors.size());
  std::ranges::transform(vectors, values.begin(), project);
  return quantile(std::move(values), fraction);
}

double compute_median_distance(const Vectors& vectors, const Eigen::Vector3d& from) {
  return compute_quantile(vectors, 0.5, [&](const auto& vector) { return (vector - from).norm(); });
}

ScanStatistics compute_statistics(const Scan& scan) {
  Vectors points;
  Eigen::Vector3d direction_sum = Eigen::Vector3d::Zero();
  // An odd step does not stay on one beam.
  for (std::size_t i = 0; i < scan.size(); i += scan.size() / kSamplePointCount | 1)
    direction_sum += points.emplace_back(scan[i].x, scan[i].y, scan[i].z).normalized();
  Eigen::Vector3d centre;
  for (const int axis : {0, 1, 2})
    centre[axis] = compute_quantile(points, 0.5, [&](const auto& point) { return point[axis]; });
  return {centre, compute_median_distance(points, centre),
          compute_quantile(points, 0.02, [](const auto& point) { return point.norm(); }),
          direction_sum / static_cast<double>(points.size())};
}

/// The root mean square distance from the mean.
double compute_deviation(const Vectors& vectors) {
  const auto count = static_cast<double>(vectors.size());
  Eigen::Vector3d mean = Eigen::Vector3d::Zero();
  for (const Eigen::Vector3d& vector : vectors) mean += vector / count;
  double variance = 0;
  for (const Eigen::Vector3d& vector : vectors) variance += (vector - mean).squaredNorm() / count;
  return std::sqrt(variance);
}

/// The height range of the points in each horizontal cell of 1 m.
using HeightRanges = std::map<std::pair<double, double>, std::pair<float, float>>;

HeightRanges compute_height_ranges(const Scan& scan) {
  HeightRanges ranges;
  for (const Point& point : scan) {
    auto& [min_z, max_z] =
        ranges.try_emplace({std::floor(point.x), std::floor(point.y)}, point.z, point.z)
            .first->second;
    min_z = std::min(min_z, point.z);
    max_z = std::max(max_z, point.z);
  }
  return ranges;
}

/// The fraction of the cells with vertical structure in `first` that have it in `second` too. The
/// ground is excluded, since it coincides in either frame.
double compute_structure_overlap(const Scan& first, const Scan& second) {
  constexpr float kMinStructureHeight = 0.4F;
  const auto is_structure = [](const auto& cell) {
    return cell.second.second - cell.second.first > kMinStructureHeight;
  };
  const HeightRanges second_ranges = compute_height_ranges(second);
  std::size_t structure_count = 0;
  std::size_t coincident_count = 0;
  for (const auto& cell : compute_height_ranges(first)) {
    if (!is_structure(cell)) continue;
    ++structure_count;
    const auto other = second_ranges.find(cell.first);
    coincident_count += other != second_ranges.end() && is_structure(*other) ? 1 : 0;
  }
  return static_cast<double>(coincident_count) /
         std::max(1.0, static_cast<double>(structure_count));
}

/// Whether scans overlap far more as they are than after applying their relative poses. It needs
/// less travel than the centres do.
bool overlap_without_poses(const std::vector<PosedScan>& samples) {
  constexpr double kMinOverlap = 0.4;
  constexpr double kMinOverlapRatio = 1.5;
  const std::size_t pair_count = samples.size() / 2;
  double direct_overlap = 0;
  double posed_overlap = 0;
  for (std::size_t i = 0; i < pair_count; ++i) {
    const PosedScan& target = samples[samples.size() - pair_count + i];
    Scan source = samples[i].points;
    direct_overlap += compute_structure_overlap(source, target.points);
    transform_points(target.T_world_sensor.inverse() * samples[i].T_world_sensor, source);
    posed_overlap += compute_structure_overlap(source, target.points);
  }
  return direct_overlap > kMinOverlap * static_cast<double>(pair_count) &&
         direct_overlap > kMinOverlapRatio * posed_overlap;
}

}  // namespace

std::vector<std::size_t> select_sample_indices(std::size_t scan_count) {
  std::vector<std::size_t> indices(std::min(scan_count, kSampleScanCount));
  for (std::size_t i = 1; i < indices.size(); ++i)
    indices[i] = i * (scan_count - 1) / (indices.size() - 1);
  return indices;
}

PointFrame classify_point_frame(const std::vector<PosedScan>& samples) {
  if (samples.empty()) return PointFrame::kUnknown;
  Vectors centres;
  Vectors transformed_centres;
  Vectors positions;
  std::vector<double> radii;
  for (const auto& [points, T_world_sensor] : samples) {
    const ScanStatistics statistics = compute_statistics(points);
    centres.push_back(statistics.centre);
    transformed_centres.push_back(T_world_sensor.inverse() * statistics.centre);
    positions.emplace_back(T_world_sensor.translation());
    radii.push_back(statistics.radius);
  }
  const double offset = compute_median_distance(centres, Eigen::Vector3d::Zero());
  const double transformed_offset =
      compute_median_distance(transformed_centres, Eigen::Vector3d::Zero());
  const double radius = median(radii);
  // With a few scans, their centres could follow the poses by chance.
  const double motion = compute_deviation(positions);
  if (samples.size() >= 4 && motion > 1) {
    const double ratio = compute_deviation(transformed_centres) / compute_deviation(centres);
    // Poses in another world frame can move with the centres too, at a distance.
    if (transformed_offset < 4 * radius &&
        (ratio < kMaxResidualRatio || (ratio < 1.25 && overlap_without_poses(samples)))) {
      return PointFrame::kWorld;
    }
    if (ratio > 1 / kMaxResidualRatio) return PointFrame::kSensor;
  }
  // A forward-facing sensor's centre is ahead of it, where a moving pose can be by chance.
  if (offset > radius && motion < 0.15 * offset && transformed_offset < kMaxResidualRatio * offset)
    return PointFrame::kWorld;
  return transformed_offset > radius && offset < kMaxResidualRatio * transformed_offset
             ? PointFrame::kSensor
             : PointFrame::kUnknown;
}

PointFrame classify_point_frame(const PointReader& read_points, const Poses& poses) {
  std::vector<std::pair<std::size_t, Eigen::Isometry3d>> posed_scans;
  for (std::size_t i = 0; i < poses.size(); ++i) {
    if (const auto& pose = poses[i]) posed_scans.emplace_back(i, *pose);
  }
  std::vector<PosedScan> samples;
  for (const std::size_t i : select_sample_indices(posed_scans.size())) {
    const auto& [index, pose] = posed_scans[i];
    if (Scan points = read_points(index); !points.empty())
      samples.push_back({std::move(points), pose});
  }
  return classify_point_frame(samples);
}

bool is_world_frame_sequence(std::size_t scan_count, const PointReader& read_points) {
  constexpr double kMinOutsideDirectionNorm = 0.85;
  constexpr double kMinDirectionChange = 0.5;
  constexpr double kMaxSensorMinRange = 25;
  if (scan_count < 2) return false;
  std::vector<std::pair<std::size_t, ScanStatistics>> samples;
  for (const std::size_t index : select_sample_indices(scan_count)) {
    if (const Scan scan = read_points(index); !scan.empty())
      samples.emplace_back(index, compute_statistics(scan));
  }
  std::size_t evidence_count = 0;
  for (const auto& [index, scan] : samples) {
    // A limited field of view also excludes the origin, but always in the same direction.
    const auto is_displaced = [&](const ScanStatistics& other) {
      return (scan.centre - other.centre).norm() > 1.5 * std::max(scan.radius, other.radius) &&
             ((scan.mean_direction - other.mean_direction).norm() > kMinDirectionChange ||
              scan.min_range > std::max(kMaxSensorMinRange, 4 * scan.radius));
    };
    if (scan.mean_direction.norm() > kMinOutsideDirectionNorm &&
        std::ranges::any_of(samples | std::views::values, is_displaced) &&
        compute_structure_overlap(read_points(index), read_points(index == 0 ? 1 : index - 1)) >
            0.5) {
      ++evidence_count;
    }
  }
  return evidence_count >= 3;
}

void transform_points(const Eigen::Isometry3d& transform, Scan& points) {
  for (Point& point : points) {
    Eigen::Map<Eigen::Vector3f> position(&point.x);
    position = (transform * position.cast<double>()).cast<float>();
  }
}

}  // namespace polarloc
