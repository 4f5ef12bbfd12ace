#include "cloud/cloud_orientation.hpp"

#include "core/angles.hpp"

namespace polarloc {
namespace {

constexpr std::size_t kOrientationTileCount = 256;
constexpr float kMaxGroundNormalRadians = 40 * kDegree;
/// The bandwidth of the mean shift. It covers the noise of a normal from one square metre.
constexpr float kNormalBandwidthRadians = 8 * kDegree;
constexpr std::size_t kNormalSeedCount = 64;
/// A mode with fewer normals, or a smaller fraction of those considered, is chance.
constexpr float kMinModeNormalCount = 20;
constexpr float kMinModeFraction = 0.2F;
/// A tile with fewer horizontal square metres has no evident ground.
constexpr std::size_t kMinHorizontalOccluderCount = 32;

template <typename Visit>
void for_each_sampled_tile(const MergedCloud& cloud, const Visit& visit) {
  const std::size_t size = cloud.tile_indices.size();
  const std::size_t count = std::min(size, kOrientationTileCount);
  for (std::size_t i = 0; i < count; ++i)
    visit(*cloud.renderer->load_tile(cloud.key, cloud.tile_indices[i * size / count]));
}

/// Its length is about the number of normals in the bandwidth.
Eigen::Vector3f sum_normals_near(const Cloud& normals, const Eigen::Vector3f& direction) {
  const float min_dot = std::cos(kNormalBandwidthRadians) * direction.norm();
  Eigen::Vector3f sum = Eigen::Vector3f::Zero();
  for (const Eigen::Vector3f& normal : normals) {
    if (normal.dot(direction) > min_dot) sum += normal;
  }
  return sum;
}

}  // namespace

Eigen::Vector3d estimate_ground_normal(const MergedCloud& cloud) {
  Cloud normals;
  for_each_sampled_tile(cloud, [&](const CloudTile& tile) {
    for (const Occluder& occluder : tile.occluders) {
      if (std::abs(occluder.normal.z()) > std::cos(kMaxGroundNormalRadians))
        normals.emplace_back(std::copysign(1.F, occluder.normal.z()) * occluder.normal);
    }
  });
  Cloud seeds = normals;
  subsample_points(seeds, kNormalSeedCount);
  Eigen::Vector3f mode = Eigen::Vector3f::Zero();
  for (Eigen::Vector3f sum : seeds) {
    for (int iteration = 0; iteration < 3; ++iteration) sum = sum_normals_near(normals, sum);
    if (sum.norm() > mode.norm()) mode = sum;
  }
  if (mode.norm() < std::max(kMinModeNormalCount, kMinModeFraction * normals.size()))
    return Eigen::Vector3d::UnitZ();
  return mode.cast<double>().normalized();
}

bool is_upside_down(const MergedCloud& cloud) {
  std::size_t total_count = 0;
  std::size_t above_count = 0;
  std::size_t below_count = 0;
  for_each_sampled_tile(cloud, [&](const CloudTile& tile) {
    std::vector<float> heights;
    for (const Occluder& occluder : tile.occluders) {
      if (occluder.is_horizontal()) heights.push_back(occluder.mean.z());
    }
    if (heights.size() < kMinHorizontalOccluderCount) return;
    std::ranges::sort(heights);
    const std::size_t outlier_count = heights.size() / 10;
    total_count += tile.levels[0].points.size();
    for (const Point& point : tile.levels[0].points) {
      below_count += point.z < heights[outlier_count] - cloud.scale ? 1 : 0;
      above_count += point.z > heights.rbegin()[outlier_count] + cloud.scale ? 1 : 0;
    }
  });
  return below_count > 5 * above_count && 10 * below_count > total_count;
}

}  // namespace polarloc
