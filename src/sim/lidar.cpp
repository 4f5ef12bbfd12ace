#include "sim/lidar.hpp"

#include <algorithm>

namespace polarloc::sim {
namespace {

/// Attenuates the return over both ways, or replaces it by one from dust, snow or fog.
Hit apply_weather(const Lidar& lidar, Hit hit, Random& random) {
  if (lidar.dust > 0 && random.bernoulli(lidar.dust)) {
    const float range = random.log_uniform(1, 12);
    if (range < hit.range) return {.range = range, .reflectivity = 0.02F, .ground = false};
  }
  if (lidar.snow == 0 && std::isinf(lidar.visibility)) return hit;
  const float fog = 3 / lidar.visibility;
  if (random.bernoulli(0.12F * lidar.snow + fog)) {
    const float range = 1 - (lidar.snow > 0 ? 5.F : 2.F) * std::log(1 - random.uniform());
    if (range < hit.range) return {.range = range, .reflectivity = 0.02F, .ground = false};
  }
  if (!random.bernoulli(std::exp(-2 * (0.015F * lidar.snow + fog) * hit.range)))
    hit.range = INFINITY;
  return hit;
}

std::vector<Eigen::Vector3f> make_ray_directions(const Lidar& lidar, Random& random) {
  const float first_azimuth =
      random.uniform_symmetric(0.01F) + (lidar.field < kTwoPi ? -lidar.field / 2 : 0);
  std::vector<Eigen::Vector2f> beams(lidar.beams);
  for (int beam = 0; beam < lidar.beams; ++beam) {
    const float fraction = static_cast<float>(beam) / static_cast<float>(lidar.beams - 1);
    beams[beam] = make_direction(std::lerp(lidar.lowest, lidar.highest, fraction));
  }
  std::vector<Eigen::Vector3f> rays;
  rays.reserve(beams.size() * lidar.columns);
  for (int column = 0; column < lidar.columns; ++column) {
    const Eigen::Vector2f out =
        make_direction(first_azimuth + lidar.field * static_cast<float>(column) /
                                           static_cast<float>(lidar.columns));
    for (Eigen::Vector2f& beam : beams) {
      if (lidar.pattern == ScanPattern::kScattered)
        beam = make_direction(random.uniform(lidar.lowest, lidar.highest));
      if (lidar.pattern == ScanPattern::kTilting) {
        rays.emplace_back(beam.x() * out.x(), out.y(), beam.y() * out.x());
      } else {
        rays.emplace_back(beam.x() * out.x(), beam.x() * out.y(), beam.y());
      }
    }
  }
  return rays;
}

/// Mirrors a fraction `lidar.wetness` of the ground hits. The sensor reports the whole path length
/// along the original ray, which puts the point below the ground.
void reflect_ground_hits(const Scene& scene, const Lidar& lidar, const Eigen::Vector3f& origin,
                         std::span<const Eigen::Vector3f> directions, std::span<Hit> hits,
                         Random& random) {
  constexpr float kSurfaceOffset = 0.01F;
  std::vector<std::size_t> indices;
  std::vector<Eigen::Vector3f> mirrored_origins;
  std::vector<Eigen::Vector3f> mirrored_directions;
  for (std::size_t i = 0; i < hits.size(); ++i) {
    if (!hits[i].ground || !random.bernoulli(lidar.wetness)) continue;
    indices.push_back(i);
    mirrored_origins.emplace_back(origin + hits[i].range * directions[i] +
                                  kSurfaceOffset * Eigen::Vector3f::UnitZ());
    mirrored_directions.emplace_back(directions[i] -
                                     2 * directions[i].dot(hits[i].normal) * hits[i].normal);
  }
  const std::vector<Hit> mirrored_hits =
      scene.cast(mirrored_origins, mirrored_directions, lidar.range, random.bits());
  for (std::size_t i = 0; i < indices.size(); ++i) {
    Hit& hit = hits[indices[i]];
    hit = {.range = hit.range + mirrored_hits[i].range,
           .reflectivity = mirrored_hits[i].reflectivity / 4,
           .ground = false};
  }
}

}  // namespace

void occlude_rays(const Box& box, const Eigen::Vector3f& origin,
                  std::span<const Eigen::Vector3f> directions, std::span<Hit> hits) {
  const Eigen::Vector3f centre = box.base + Eigen::Vector3f(0, 0, box.size.z() / 2) - origin;
  const float tangent = std::sqrt(std::max(0.F, centre.squaredNorm() - box.size.squaredNorm() / 4));
  const Eigen::Matrix3f to_box = Eigen::AngleAxisf(-box.yaw, Eigen::Vector3f::UnitZ()).matrix();
  const Eigen::Array3f low = to_box * centre - box.size / 2;
  const Eigen::Array3f high = low + box.size.array();
  for (std::size_t i = 0; i < directions.size(); ++i) {
    if (tangent > 0 && directions[i].dot(centre) < tangent) continue;
    const Eigen::Array3f inverse = (to_box * directions[i]).array().inverse();
    const float enter = (low * inverse).min(high * inverse).maxCoeff();
    const float leave = (low * inverse).max(high * inverse).minCoeff();
    if (enter > 0 && enter < leave && enter < hits[i].range) {
      hits[i] = {.range = enter,
                 .reflectivity = box.reflectivity,
                 .ground = false,
                 .moving = true,
                 .normal = to_box.row(0)};
    }
  }
}

Eigen::Isometry3f compute_sensor_pose(const World& world, const Lidar& lidar,
                                      const Waypoint& vehicle) {
  const auto compute_tangent = [&](const Eigen::Vector2f& step, float grade) {
    return (world.project_to_ground(vehicle.position + step, grade) -
            world.project_to_ground(vehicle.position - step, -grade))
        .normalized();
  };
  const Eigen::Vector3f forward = compute_tangent(make_direction(vehicle.yaw), vehicle.grade);
  const Eigen::Vector3f up =
      forward.cross(compute_tangent(make_direction(vehicle.yaw + kPi / 2), 0)).normalized();
  Eigen::Isometry3f pose = Eigen::Isometry3f::Identity();
  pose.linear() << forward, up.cross(forward), up;
  pose.translation() =
      world.project_to_ground(vehicle.position, vehicle.elevation) + lidar.height * up;
  return pose * Eigen::AngleAxisf(lidar.pitch, Eigen::Vector3f::UnitY()) *
         Eigen::AngleAxisf(lidar.roll, Eigen::Vector3f::UnitX());
}

std::vector<Box> sample_traffic(const World& world, const Waypoint& vehicle_at, Random& random) {
  std::vector<Box> traffic;
  for (auto count = static_cast<int>(random.uniform(0, 2 * world.traffic + 1)); count > 0;
       --count) {
    const bool person = random.bernoulli(0.5F);
    const float ahead = random.uniform(6, 35);
    const Eigen::Vector2f offset{random.bernoulli(0.5F) ? ahead : -ahead,
                                 random.uniform_symmetric(person ? 7 : 3.5F)};
    const Eigen::Vector3f foot = world.project_to_ground(
        vehicle_at.position + Eigen::Rotation2Df(vehicle_at.yaw) * offset, vehicle_at.elevation);
    if (person) {
      traffic.push_back({.base = foot, .size = {0.4F, 0.5F, random.uniform(1.5F, 1.9F)}});
    } else {
      for (const Box& part : sample_vehicle(foot, vehicle_at.yaw, random)) traffic.push_back(part);
    }
  }
  return traffic;
}

Scan cast_scan(const Scene& scene, std::span<const Box> traffic, const Lidar& lidar,
               const Eigen::Isometry3f& T_world_sensor, Random& random) {
  const std::vector<Eigen::Vector3f> rays = make_ray_directions(lidar, random);
  std::vector<Eigen::Vector3f> in_world(rays.size());
  std::ranges::transform(
      rays, in_world.begin(),
      [&](const Eigen::Vector3f& ray) -> Eigen::Vector3f { return T_world_sensor.linear() * ray; });
  const Eigen::Vector3f origin = T_world_sensor.translation();
  std::vector<Hit> hits = scene.cast({&origin, 1}, in_world, lidar.range, random.bits());
  for (const Box& box : traffic) occlude_rays(box, origin, in_world, hits);
  if (lidar.wetness > 0) reflect_ground_hits(scene, lidar, origin, in_world, hits, random);

  Scan scan;
  scan.reserve(rays.size());
  for (std::size_t i = 0; i < rays.size(); ++i) {
    const Hit hit = apply_weather(lidar, hits[i], random);
    if (hit.range > lidar.range || (hit.ground && !lidar.sees_ground)) continue;
    // Returns weaken with range squared, and the ground's, at a grazing angle, soonest.
    const float fade_range = lidar.range * (hit.ground ? 0.7F : 1.3F);
    if (random.bernoulli(lidar.dropout + hit.range * hit.range / (fade_range * fade_range)))
      continue;
    const Eigen::Vector3f point = rays[i] * (hit.range + lidar.noise * random.normal());
    scan.push_back(
        {point.x(), point.y(), point.z(), hit.reflectivity * random.uniform(0.8F, 1.2F)});
  }
  return scan;
}

}  // namespace polarloc::sim
