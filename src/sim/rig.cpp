#include "sim/rig.hpp"

#include <algorithm>

#include "preprocess/point_kernels.hpp"

namespace polarloc::sim {
namespace {

/// Maximum translation and rotation of a car during one revolution of the sensor.
constexpr float kSkewMetres = 1;
constexpr float kSkewRadians = 3 * kDegree;

/// The rig's LiDAR with the random tilt of one scan.
Lidar sample_tilt(const Rig& rig, Random& random) {
  Lidar lidar = rig.lidar;
  if (rig.sway > 0) {
    lidar.roll += random.uniform_symmetric(rig.sway * 0.7F);
    lidar.pitch += random.uniform_symmetric(rig.sway);
  }
  return lidar;
}

/// The companion's boxes in the vehicle's frame, whose origin is on the ground below the sensor.
std::vector<Box> sample_companion_boxes(const Rig& rig, Random& random) {
  switch (rig.companion) {
    case Companion::kPerson:
      return {{.base = {random.uniform_symmetric(0.3F) - 2.5F, random.uniform_symmetric(0.3F), 0},
               .size = {0.35F, 0.55F, 1.8F}}};
    case Companion::kTruck: {
      const Eigen::Vector3f base{random.uniform_symmetric(0.15F),
                                 3.6F + random.uniform_symmetric(0.05F), 0};
      return {{.base = base + Eigen::Vector3f(-1, 0, 1), .size = {13.6F, 2.5F, 3}},
              {.base = base + Eigen::Vector3f(7.6F, 0, 0.3F), .size = {2.3F, 2.4F, 3.2F}},
              {.base = base + Eigen::Vector3f(-5, 0, 0), .size = {3.6F, 2.4F, 1}}};
    }
    case Companion::kDeck: {
      const float deck_height = std::max(0.2F, rig.lidar.height - 1.3F);
      return {{.base = {0, 0, 0}, .size = {14, 5, deck_height}},
              {.base = {0, 2.5F, deck_height}, .size = {14, 0.1F, 0.7F}},
              {.base = {0, -2.5F, deck_height}, .size = {14, 0.1F, 0.7F}},
              {.base = {-5, 0.4F, deck_height}, .size = {3, 3, 2.4F}},
              {.base = {4.5F, -1, deck_height}, .size = {1.2F, 1.2F, 1.4F}},
              {.base = {6, 0.5F, deck_height}, .size = {0.25F, 0.25F, 5}}};
    }
    default:
      return {};
  }
}

std::vector<Box> sample_moving_boxes(const World& world, const Rig& rig, const Waypoint& vehicle,
                                     Random& random) {
  std::vector<Box> boxes =
      rig.traffic ? sample_traffic(world, vehicle, random) : std::vector<Box>();
  for (Box box : sample_companion_boxes(rig, random)) {
    const Eigen::Vector2f offset = Eigen::Rotation2Df(vehicle.yaw) * box.base.head<2>();
    box.base = world.project_to_ground(vehicle.position + offset, vehicle.elevation + box.base.z());
    box.yaw = vehicle.yaw;
    boxes.push_back(box);
  }
  return boxes;
}

void apply_skew(Scan& scan, float skew, Random& random) {
  const float translation = skew * random.uniform(0, kSkewMetres);
  const float rotation = skew * kSkewRadians * random.uniform_symmetric(1) * random.uniform();
  for (std::size_t i = 0; i < scan.size(); ++i) {
    const float phase = static_cast<float>(i) / static_cast<float>(scan.size()) - 0.5F;
    const Point point = scan[i];
    scan[i].x = point.x + phase * (rotation * point.y - translation);
    scan[i].y = point.y - phase * rotation * point.x;
  }
}

/// The centroid of each occupied voxel, sorted by z, y and x, as PCL's VoxelGrid writes them.
Scan compute_voxel_centroids(const Scan& scan, float voxel_size) {
  std::vector<std::pair<std::int64_t, Eigen::Vector4f>> entries;
  entries.reserve(scan.size());
  for (const Point& point : scan) {
    std::int64_t key = 0;
    for (const float coordinate : {point.z, point.y, point.x})
      key = key * (1 << 20) + static_cast<std::int64_t>(std::floor(coordinate / voxel_size));
    entries.emplace_back(key, Eigen::Vector4f(point.x, point.y, point.z, point.intensity));
  }
  std::ranges::stable_sort(entries, {}, [](const auto& entry) { return entry.first; });
  Scan centroids;
  for (std::size_t first = 0, last = 0; first < entries.size(); first = last) {
    Eigen::Vector4f mean = Eigen::Vector4f::Zero();
    while (last < entries.size() && entries[last].first == entries[first].first)
      mean += entries[last++].second;
    mean /= static_cast<float>(last - first);
    centroids.push_back({mean[0], mean[1], mean[2], mean[3]});
  }
  return centroids;
}

}  // namespace

Eigen::Isometry3f sample_rig_pose(const World& world, const Rig& rig, const Waypoint& vehicle,
                                  Random random) {
  return compute_sensor_pose(world, sample_tilt(rig, random), vehicle) * rig.T_sensor_output;
}

SimulatedScan simulate_scan(const World& world, const Scene& scene, const Rig& rig,
                            const Waypoint& vehicle, Random& random) {
  const Lidar lidar = sample_tilt(rig, random);
  const Eigen::Isometry3f pose = compute_sensor_pose(world, lidar, vehicle);
  const std::vector<Box> moving_boxes = sample_moving_boxes(world, rig, vehicle, random);
  Scan scan = cast_scan(scene, moving_boxes, lidar, pose, random);

  const Eigen::Vector2f blind = make_direction(rig.blind_from);
  const float blind_cosine = std::cos(rig.blind_width / 2);
  std::erase_if(scan, [&](const Point& point) {
    const Eigen::Vector2f planar(point.x, point.y);
    return planar.norm() > rig.crop || planar.dot(blind) > blind_cosine * planar.norm();
  });
  apply_skew(scan, rig.skew, random);
  if (rig.voxel_size > 0) scan = compute_voxel_centroids(scan, rig.voxel_size);
  if (scan.size() > rig.max_points) {
    const float kept_fraction =
        static_cast<float>(rig.max_points) / static_cast<float>(scan.size());
    std::erase_if(scan, [&](const Point&) { return !random.bernoulli(kept_fraction); });
  }
  if (rig.shuffled) {
    // std::shuffle differs between standard libraries.
    for (std::size_t i = scan.size(); i > 1; --i)
      std::swap(scan[i - 1], scan[random.uniform_index(i)]);
  }
  return {transform_scan(rig.T_sensor_output.inverse(), scan), pose * rig.T_sensor_output};
}

}  // namespace polarloc::sim
