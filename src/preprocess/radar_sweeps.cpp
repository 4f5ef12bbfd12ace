#include "preprocess/radar_sweeps.hpp"

#include <algorithm>
#include <ranges>

#include "core/errors.hpp"
#include "core/random.hpp"
#include "preprocess/geometry.hpp"
#include "preprocess/point_kernels.hpp"
#include "preprocess/radar_detections.hpp"

namespace polarloc {
namespace {

/// A static detection's Doppler residual is below this in m/s, plus this fraction of the speed,
/// which covers the error of its azimuth.
constexpr float kDopplerTolerance = 0.4F;
constexpr float kDopplerToleranceRatio = 0.04F;
constexpr int kDopplerTrialCount = 32;
constexpr std::size_t kMinDopplerCount = 8;
/// More detections describe a place no better.
constexpr std::size_t kSufficientDetectionCount = 1500;
/// The search for the yaw between two sweeps covers this rate in radians a second.
constexpr float kMaxYawRate = 45 * kDegree;
constexpr float kSweepYawStep = 0.5F * kDegree;
/// A sweep belongs to another scene unless this fraction more of its detections lie near the others
/// than at a displaced pose.
constexpr float kMinSweepOverlap = 0.25F;
constexpr float kChanceOffsetMetres = 2;
constexpr float kMaxDopplerAgeSeconds = 1;

/// Which cells of a square metre hold a detection.
class SweepOccupancy {
 public:
  void add_points(const Scan& points) {
    for (const Point& point : points) cells_[get_index({point.x, point.y})] = true;
    cells_[0] = false;
  }

  [[nodiscard]] std::ptrdiff_t count_overlap(const Scan& points,
                                             const Eigen::Isometry2f& pose) const {
    return std::ranges::count_if(points, [&](const Point& point) {
      return cells_[get_index(pose * Eigen::Vector2f(point.x, point.y))];
    });
  }

 private:
  static constexpr auto kSide = static_cast<std::size_t>(2 * kMaxRangeMetres) + 1;

  /// 0 beyond the maximum range.
  static std::size_t get_index(const Eigen::Vector2f& position) {
    if (!(position.norm() < kMaxRangeMetres)) return 0;
    const Eigen::Array2i cell = (position.array() + kMaxRangeMetres).cast<int>();
    return cell.y() * kSide + cell.x();
  }

  std::vector<bool> cells_ = std::vector<bool>(kSide * kSide);
};

/// `T_current_earlier` for a sweep that is `seconds` older, on an arc at the mean `velocity`.
std::optional<Eigen::Affine3f> fit_sweep_pose(const SweepOccupancy& occupancy, const Scan& points,
                                              const Eigen::Vector2f& velocity, float seconds) {
  if (!(seconds > 0 && seconds <= kMaxDopplerAgeSeconds)) return std::nullopt;
  Eigen::Isometry2f best = Eigen::Isometry2f::Identity();
  std::ptrdiff_t best_count = 0;
  const auto step_count = static_cast<int>(kMaxYawRate * seconds / kSweepYawStep);
  // Drivers disagree on the sign of Doppler values.
  for (const float sign : {1.F, -1.F}) {
    for (int step = -step_count; step <= step_count; ++step) {
      const Eigen::Rotation2Df half_rotation(static_cast<float>(step) * kSweepYawStep / 2);
      const Eigen::Isometry2f pose =
          half_rotation * Eigen::Translation2f(-sign * seconds * velocity) * half_rotation;
      if (const std::ptrdiff_t count = occupancy.count_overlap(points, pose); count > best_count)
        std::tie(best, best_count) = std::pair(pose, count);
    }
  }
  const std::ptrdiff_t chance_count = occupancy.count_overlap(
      points, Eigen::Translation2f(kChanceOffsetMetres, kChanceOffsetMetres) * best);
  if (static_cast<float>(best_count - chance_count) <
      kMinSweepOverlap * static_cast<float>(points.size()))
    return std::nullopt;
  Eigen::Affine3f pose = Eigen::Affine3f::Identity();
  pose.linear().topLeftCorner<2, 2>() = best.linear();
  pose.translation().head<2>() = best.translation();
  return pose;
}

}  // namespace

StaticDetections find_static_detections(const RadarScan& scan) {
  const std::size_t count = scan.detections.size();
  if (scan.doppler.size() != count || count < kMinDopplerCount) return {scan.detections};
  // A static detection in the unit direction u has the range rate -u . velocity.
  Eigen::Matrix2Xf directions(2, count);
  for (const auto& [i, point] : std::views::enumerate(scan.detections))
    directions.col(i) = -Eigen::Vector3f(point.x, point.y, point.z).normalized().head<2>();
  const Eigen::Map<const Eigen::VectorXf> rates(scan.doppler.data(), directions.cols());
  const auto find_inliers = [&](const Eigen::Vector2f& velocity) -> Eigen::ArrayX<bool> {
    return (directions.transpose().lazyProduct(velocity) - rates).array().abs() <
           kDopplerTolerance + kDopplerToleranceRatio * std::min(velocity.norm(), 50.F);
  };
  Eigen::ArrayX<bool> inliers = find_inliers(Eigen::Vector2f::Zero());
  Random random(0);
  for (int trial = 0; trial < kDopplerTrialCount; ++trial) {
    const std::array pair{random.uniform_index(count), random.uniform_index(count)};
    const Eigen::Matrix2f rows = directions(Eigen::placeholders::all, pair).transpose();
    Eigen::ArrayX<bool> others = find_inliers(rows.inverse() * Eigen::Vector2f(rates(pair)));
    if (others.count() > inliers.count()) inliers = std::move(others);
  }
  if (2 * inliers.count() <= inliers.size()) return {scan.detections};

  StaticDetections detections;
  Eigen::Matrix2f hessian = 1e-3F * Eigen::Matrix2f::Identity();
  Eigen::Vector2f gradient = Eigen::Vector2f::Zero();
  for (Eigen::Index i = 0; i < inliers.size(); ++i) {
    if (!inliers[i]) continue;
    detections.points.push_back(scan.detections[i]);
    hessian += directions.col(i) * directions.col(i).transpose();
    gradient += directions.col(i) * rates[i];
  }
  detections.velocity = hessian.inverse() * gradient;
  return detections;
}

bool needs_more_sweeps(const RadarScan& scan) {
  return scan.kind != RadarKind::kScanning && scan.detections.size() < kSufficientDetectionCount;
}

RadarScan accumulate_sweeps(const Frame& current, std::span<const Frame* const> earlier) {
  if (!current.radar) throw_error("the frame has no radar scan");
  RadarScan scan = *current.radar;
  const StaticDetections newest = find_static_detections(scan);
  // A malformed scan stays as it is, for `RadarModel::describe` to reject.
  if (!scan.doppler.empty() && scan.doppler.size() != scan.detections.size()) return scan;
  scan.detections = newest.points;
  scan.doppler.clear();
  SweepOccupancy occupancy;
  occupancy.add_points(scan.detections);
  for (const Frame* const frame : earlier) {
    if (!frame->radar || !needs_more_sweeps(scan)) continue;
    const StaticDetections sweep = find_static_detections(*frame->radar);
    std::optional<Eigen::Affine3f> pose;
    if (current.stamp.T_odometry_sensor && frame->stamp.T_odometry_sensor) {
      pose = (current.stamp.T_odometry_sensor->inverse() * *frame->stamp.T_odometry_sensor)
                 .cast<float>();
    } else if (newest.velocity && sweep.velocity) {
      pose = fit_sweep_pose(
          occupancy, sweep.points, (*newest.velocity + *sweep.velocity) / 2,
          std::chrono::duration<float>(current.stamp.time - frame->stamp.time).count());
    }
    if (!pose) continue;
    const Scan moved = transform_scan(*pose, sweep.points);
    occupancy.add_points(moved);
    scan.detections.insert(scan.detections.end(), moved.begin(), moved.end());
  }
  return scan;
}

RadarScan join_radar_scans(std::span<const RadarScan> scans,
                           std::span<const Eigen::Isometry3d> T_joined_radar) {
  if (scans.empty() || scans.size() != T_joined_radar.size()) {
    throw_error("T_joined_radar must have a pose for each of at least one scan, got {} for {}",
                T_joined_radar.size(), scans.size());
  }
  RadarScan joined{.kind = scans[0].kind, .calibration = scans[0].calibration};
  for (std::size_t i = 0; i < scans.size(); ++i) {
    if (scans[i].kind == RadarKind::kScanning)
      throw_error("the images of scanning radars cannot be joined");
    const Scan moved = transform_scan(Eigen::Affine3f(T_joined_radar[i].cast<float>()),
                                      find_static_detections(scans[i]).points);
    joined.detections.insert(joined.detections.end(), moved.begin(), moved.end());
  }
  return joined;
}

}  // namespace polarloc
