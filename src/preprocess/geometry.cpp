#include "preprocess/geometry.hpp"

#include "core/even_sampler.hpp"
#include "preprocess/ceiling.hpp"
#include "preprocess/ground_alignment.hpp"
#include "preprocess/point_kernels.hpp"
#include "preprocess/terrain.hpp"
#include "preprocess/voxel_grid.hpp"

namespace polarloc {
namespace {

/// Metres above the terrain. Lower includes kerbs and banks; higher loses cars and hedges.
constexpr float kMinStructureHeight = 0.5F;
/// More points align slightly better, but must fit in a place's 32 KB.
constexpr std::size_t kMaxStructureCount = 6400;
constexpr std::size_t kMaxGroundCount = 900;
constexpr std::size_t kMaxDetailCount = 6400;
/// A scan of at most this many points gets detail at a quarter of the voxel size.
constexpr std::size_t kSparseScanPointCount = 12'000;
/// Any other gets it at half, if its median range is below this. A larger scene has enough voxels.
constexpr float kSmallSceneMetres = 16;
/// The height of a low ceiling, as in a garage.
constexpr float kLowCeilingMetres = 3.3F;

/// Points outside it are dropped.
constexpr Annulus kStoredVolume{.min_range = 0,
                                .max_range = kMaxRangeMetres - kVoxelSize,
                                .min_z = kMinHeightMetres + kVoxelSize,
                                .max_z = kMaxHeightMetres - kVoxelSize};

void classify_points(const Cloud& points, const Terrain& terrain, Geometry& geometry) {
  std::vector<std::uint8_t> has_ground_point(Terrain::kCellCount);
  geometry.non_ground.resize(points.size());
  geometry.ground.resize(Terrain::kCellCount + 1);
  std::size_t non_ground_count = 0;
  std::size_t ground_count = 0;
  // The class is unpredictable, so each point is written to both clouds and counted in at most one.
  for (const Eigen::Vector3f& point : points) {
    const float height = terrain.get_height_above_ground(point);
    std::uint8_t& has_ground = has_ground_point[Terrain::get_cell(point)];
    const int is_ground =
        static_cast<int>(height >= 0) & static_cast<int>(height < kMinStructureHeight / 2);
    geometry.non_ground[non_ground_count] = geometry.ground[ground_count] = point;
    non_ground_count += height > kMinStructureHeight ? 1 : 0;
    ground_count += is_ground & ~has_ground;
    has_ground |= is_ground;
  }
  geometry.non_ground.resize(non_ground_count);
  geometry.ground.resize(ground_count);
}

}  // namespace

/// A sensor that barely looks upwards can miss a ceiling, but sees nothing above it either.
bool Geometry::may_have_floors() const {
  const auto high_count = std::ranges::count_if(
      non_ground, [](const Eigen::Vector3f& point) { return point.z() > kLowCeilingMetres; });
  return has_ceiling || scale > 1 || 50 * high_count < std::ssize(non_ground);
}

void subsample_points(Cloud& cloud, std::size_t count) {
  if (cloud.size() <= count) return;
  const EvenSampler sampler(cloud.size(), count);
  for (std::size_t i = 0; i < count; ++i) cloud[i] = cloud[sampler.get_index(i)];
  cloud.resize(count);
}

float compute_median_range(const Cloud& cloud) {
  std::array<std::size_t, static_cast<std::size_t>(2 * kMaxRangeMetres)> histogram{};
  for (const Eigen::Vector3f& point : cloud)
    ++histogram[static_cast<int>(std::min(point.head<2>().norm(), histogram.size() - 1.F))];
  std::size_t range = 0;
  for (std::size_t count = 0; 2 * count < cloud.size(); ++range) count += histogram[range];
  return static_cast<float>(range);
}

Geometry extract_geometry(const ScanView& scan) {
  const VoxelGrid grid(scan);
  const std::span all_points(grid.get_points());
  const std::span supported = all_points.first(grid.get_supported_count());
  Geometry geometry{
      .T_ground_sensor = estimate_ground_alignment(supported), .non_ground = {}, .ground = {}};
  Cloud points;
  points.reserve(all_points.size() + kMaxLaneCount);
  transform_into_volume(supported, geometry.T_ground_sensor, kStoredVolume, points);
  const Terrain terrain(points);
  transform_into_volume(all_points.subspan(supported.size()), geometry.T_ground_sensor,
                        kStoredVolume, points);
  classify_points(points, terrain, geometry);

  const std::optional<float> ceiling =
      find_ceiling(geometry.non_ground, geometry.T_ground_sensor.translation().z());
  geometry.has_ceiling = ceiling.has_value();
  const float max_z = ceiling.value_or(INFINITY) - kVoxelSize;
  if (ceiling)
    std::erase_if(geometry.non_ground, [&](const Eigen::Vector3f& p) { return p.z() > max_z; });

  const bool is_sparse = scan.size <= kSparseScanPointCount;
  if (is_sparse || compute_median_range(geometry.non_ground) < kSmallSceneMetres) {
    transform_into_volume(grid.extract_finer_points(is_sparse ? 4 : 2), geometry.T_ground_sensor,
                          kStoredVolume, geometry.detail);
    std::erase_if(geometry.detail, [&](const Eigen::Vector3f& point) {
      return point.z() > max_z || terrain.get_height_above_ground(point) <= kMinStructureHeight;
    });
  }
  subsample_points(geometry.non_ground, kMaxStructureCount);
  subsample_points(geometry.ground, kMaxGroundCount);
  subsample_points(geometry.detail, kMaxDetailCount);
  for (Cloud* cloud : {&geometry.non_ground, &geometry.ground, &geometry.detail})
    cloud->shrink_to_fit();
  return geometry;
}

Eigen::Isometry3d to_sensor_frames(const Geometry& first, const Geometry& second,
                                   const Eigen::Isometry3f& T_first_second) {
  Eigen::Isometry3d pose =
      (first.T_ground_sensor.inverse() * T_first_second * second.T_ground_sensor).cast<double>();
  pose.linear() = Eigen::Quaterniond(pose.linear()).normalized().matrix();
  pose.translation() /= first.scale;
  return pose;
}

Eigen::Isometry3f to_ground_frames(const Geometry& first, const Geometry& second,
                                   Eigen::Isometry3d T_first_second) {
  T_first_second.translation() *= first.scale;
  return first.T_ground_sensor * T_first_second.cast<float>() * second.T_ground_sensor.inverse();
}

}  // namespace polarloc
