#include "preprocess/ground_alignment.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/random.hpp"
#include "preprocess/point_kernels.hpp"

namespace polarloc {
namespace {

/// Metres. Further ground steadies the plane on flat land and bends it on hills.
constexpr float kRadius = 30;
constexpr float kCell = 2;
constexpr float kHalfWeightRange = 15;
/// Metres from the plane within which a point supports it.
constexpr float kTolerance = 0.25F;
constexpr float kMaxSlope = 0.8F;
/// The ground may lie this far above the origin, as it can in a vehicle's own frame.
constexpr float kMaxGroundZ = 0.7F;
constexpr int kRansacTrialCount = 160;

/// The lowest point of each cell.
struct GroundCandidates {
  Eigen::ArrayXf x, y, z, weight;

  /// Metres above the plane z = p0 x + p1 y + p2.
  [[nodiscard]] auto compute_residuals(const Eigen::Vector3f& p) const {
    return z - p.x() * x - p.y() * y - p.z();
  }
};

GroundCandidates find_lowest_points(std::span<const Eigen::Vector3f> cloud) {
  constexpr auto kSide = static_cast<std::size_t>(2 * kRadius / kCell) + 1;
  // A point's height in the high bits and its index in the low, so that the minimum key identifies
  // the lowest point.
  constexpr auto kNone = std::numeric_limits<std::int64_t>::max();
  std::array<std::int64_t, 1 + kSide * kSide> lowest;  // The first is for `kOutside`.
  lowest.fill(kNone);
  ChunkArray<std::int32_t> cells;
  ChunkArray<std::int32_t> offsets;
  for (std::size_t first = 0; first < cloud.size(); first += kChunkSize) {
    const std::span chunk = cloud.subspan(first, std::min(kChunkSize, cloud.size() - first));
    compute_planar_cells(chunk, kRadius, kCell, kSide, cells, offsets);
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      const auto height = static_cast<std::int64_t>(std::clamp(chunk[i].z(), -1e3F, 1e3F) * 1e6F);
      std::int64_t& key = lowest[cells[i] - kOutside];
      key = std::min(key, (height << 32) + static_cast<std::int64_t>(first + i));
    }
  }
  lowest[0] = kNone;
  const auto count = std::ranges::remove(lowest, kNone).begin() - lowest.begin();
  GroundCandidates candidates{.x = Eigen::ArrayXf(count),
                              .y = Eigen::ArrayXf(count),
                              .z = Eigen::ArrayXf(count),
                              .weight = {}};
  for (Eigen::Index i = 0; i < count; ++i) {
    const Eigen::Vector3f& point = cloud[static_cast<std::uint32_t>(lowest[i])];
    candidates.x[i] = point.x();
    candidates.y[i] = point.y();
    candidates.z[i] = point.z();
  }
  candidates.weight = 1 / (1 + (candidates.x.square() + candidates.y.square()) /
                                   (kHalfWeightRange * kHalfWeightRange));
  return candidates;
}

bool is_valid_plane(const Eigen::Vector3f& plane) {
  return plane.allFinite() && plane.head<2>().norm() < kMaxSlope && plane.z() < kMaxGroundZ;
}

Eigen::Vector3f fit_plane_by_ransac(const GroundCandidates& candidates) {
  Eigen::ArrayXf heights = candidates.z;
  const auto low = heights.begin() + heights.size() / 4;
  std::nth_element(heights.begin(), low, heights.end());
  Eigen::Vector3f best(0, 0, *low);
  Eigen::ArrayX4f columns(candidates.x.size(), 4);
  columns << candidates.x, candidates.y, candidates.z, candidates.weight;
  float best_support = compute_plane_support(columns, best, kTolerance);

  Random random(1);
  const auto draw_point = [&] {
    const int a = random.uniform_index(candidates.x.size());
    const int b = random.uniform_index(candidates.x.size());
    const int i = candidates.weight[a] > candidates.weight[b] ? a : b;
    return Eigen::Vector3f(candidates.x[i], candidates.y[i], candidates.z[i]);
  };
  for (int trial = 0; trial < kRansacTrialCount; ++trial) {
    const std::array corner{draw_point(), draw_point(), draw_point()};
    const Eigen::Vector3f normal = (corner[1] - corner[0]).cross(corner[2] - corner[0]);
    const Eigen::Vector3f plane =
        Eigen::Vector3f(-normal.x(), -normal.y(), normal.dot(corner[0])) / normal.z();
    if (!is_valid_plane(plane)) continue;
    if (const float support = compute_plane_support(columns, plane, kTolerance);
        support > best_support) {
      best = plane;
      best_support = support;
    }
  }
  return best;
}

/// One step of least squares with Geman-McClure weights, damped where the points are in a line.
Eigen::Vector3f refine_plane(const GroundCandidates& candidates, const Eigen::Vector3f& plane) {
  const Eigen::ArrayXf offset = candidates.compute_residuals(plane);
  const Eigen::ArrayXf weight = candidates.weight / (1 + (offset / kTolerance).square()).square();
  Eigen::Matrix3f normal = Eigen::Vector3f(1, 1, 1e-3F).asDiagonal();
  Eigen::Vector3f gradient = Eigen::Vector3f::Zero();
  for (Eigen::Index i = 0; i < offset.size(); ++i) {
    const Eigen::Vector3f row(candidates.x[i], candidates.y[i], 1);
    normal += weight[i] * row * row.transpose();
    gradient += weight[i] * offset[i] * row;
  }
  return plane + normal.inverse() * gradient;
}

}  // namespace

Eigen::Matrix3f compute_upright_rotation(const Eigen::Vector3f& up) {
  // The half-way quaternion. Straight down has none, and rotates about x.
  const Eigen::Quaternionf rotation(1 + up.z(), up.y(), -up.x(), 0);
  return (rotation.norm() > 1e-4F ? rotation.normalized() : Eigen::Quaternionf(0, 1, 0, 0))
      .matrix();
}

Eigen::Isometry3f estimate_ground_alignment(std::span<const Eigen::Vector3f> cloud) {
  Eigen::Isometry3f T_ground_sensor = Eigen::Isometry3f::Identity();
  const GroundCandidates candidates = find_lowest_points(cloud);
  if (candidates.z.size() == 0) return T_ground_sensor;
  Eigen::Vector3f plane = fit_plane_by_ransac(candidates);
  for (int step = 0; step < 4; ++step) plane = refine_plane(candidates, plane);

  const Eigen::Vector3f up = Eigen::Vector3f(-plane.x(), -plane.y(), 1).normalized();
  T_ground_sensor.linear() = compute_upright_rotation(up);
  T_ground_sensor.translation().z() = -plane.z() * up.z();
  return T_ground_sensor;
}

}  // namespace polarloc
