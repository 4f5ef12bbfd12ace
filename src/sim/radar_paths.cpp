#include "sim/radar_paths.hpp"

#include <algorithm>

namespace polarloc::sim {
namespace {

constexpr int kRays = 3200;
/// Metres that take a ray off the surface that it met.
constexpr float kClearance = 0.3F;

/// Near-normal, and the same for everything in one cube of the world.
float sample_spatial_noise(const Eigen::Vector3f& point, float metres) {
  const Eigen::Array3i cube = (point / metres).array().floor().cast<int>();
  return Random(cube.x()).fork(cube.y()).fork(cube.z()).normal();
}

/// Walls are specular at normal incidence, with strong local scatterers. Foliage is diffuse, and
/// the ground returns little except in rough patches.
float compute_reflection_decibels(const Radar& radar, const Hit& hit, const Eigen::Vector3f& point,
                                  float facing) {
  if (hit.ground)
    return radar.clutter + 6 * sample_spatial_noise({point.x(), point.y(), 0}, 11) +
           3 * sample_spatial_noise(point, 1);
  const float patch = radar.patchiness * sample_spatial_noise({point.x(), point.y(), 0}, 6);
  if (hit.foliage) return radar.foliage + patch + 4 * sample_spatial_noise(point, 1.5F);
  return -10 + 6 * facing + 10 * std::pow(facing, 24.F) + 8 * hit.reflectivity + patch +
         radar.roughness * sample_spatial_noise({point.x(), point.y(), point.z() / 3}, 0.9F);
}

float compute_range_gain(const Radar& radar, float range) {
  // A scanning radar's receiver makes up for most of the range.
  return radar.gain -
         (radar.kind == RadarKind::kScanning ? 8.F : 16.F) * std::log10(std::max(range, 8.F) / 20);
}

struct Rays {
  std::vector<Eigen::Vector3f> origins;
  std::vector<Eigen::Vector3f> directions;
  std::vector<Path> paths;  ///< So far.

  void add(const Eigen::Vector3f& origin, const Eigen::Vector3f& direction, const Path& path) {
    origins.push_back(origin);
    directions.push_back(direction);
    paths.push_back(path);
  }
};

Rays make_primary_rays(const Radar& radar, const Eigen::Isometry3f& T_world_radar, Random& random) {
  Rays rays;
  for (int i = 0; i < kRays; ++i) {
    const float fraction = (static_cast<float>(i) + random.uniform()) / kRays;
    const bool scanning = radar.kind == RadarKind::kScanning;
    // A scanning radar starts straight ahead and turns clockwise.
    const float azimuth = radar.field * (scanning ? -fraction : fraction - 0.5F);
    const float phase = scanning ? fraction - 0.5F : random.uniform_symmetric(0.5F);
    const float elevation = random.bernoulli(0.5F) ? random.uniform(radar.lowest, radar.highest)
                                                   : random.uniform_symmetric(radar.highest / 2);
    const Eigen::Vector2f out = std::cos(elevation) * make_direction(azimuth + phase * radar.turn);
    rays.add(T_world_radar * Eigen::Vector3f(phase * radar.travel, 0, 0),
             T_world_radar.linear() * Eigen::Vector3f(out.x(), out.y(), std::sin(elevation)),
             {.azimuth = azimuth,
              .elevation = elevation,
              .range = 0,
              .decibels = 0,
              .phase = phase,
              .moving = false});
  }
  return rays;
}

/// Appends the returns of line segments that are fixed in the world, and absent from the scene.
void add_unmapped_paths(const Radar& radar, const Eigen::Isometry3f& T_world_radar, Random& random,
                        std::vector<Path>& paths) {
  constexpr float kCellMetres = 16;
  // The fraction of the rays in its direction that an object returns.
  constexpr float kHitFraction = 0.3F;
  const Eigen::Isometry3f T_radar_world = T_world_radar.inverse();
  const Eigen::Array2i centre =
      (T_world_radar.translation().head<2>().array() / kCellMetres).floor().cast<int>();
  const int radius = static_cast<int>(radar.range / kCellMetres) + 1;
  for (int y = centre.y() - radius; y <= centre.y() + radius; ++y) {
    for (int x = centre.x() - radius; x <= centre.x() + radius; ++x) {
      Random cell = Random(y).fork(x);
      if (!cell.bernoulli(radar.unmapped_density)) continue;
      const Eigen::Vector3f middle{kCellMetres * (static_cast<float>(x) + cell.uniform()),
                                   kCellMetres * (static_cast<float>(y) + cell.uniform()),
                                   T_world_radar.translation().z() + cell.uniform(-0.5F, 2)};
      const float length = cell.log_uniform(0.3F, 12);
      const Eigen::Vector2f extent = length * make_direction(cell.uniform(0, kPi));
      const float decibels = cell.uniform(-18, 2);
      const float distance = std::max((T_radar_world * middle).norm(), 10.F);
      for (auto i = static_cast<int>(kHitFraction * kRays / radar.field * length / distance / 2);
           i >= 0; --i) {
        Eigen::Vector3f point = middle;
        point.head<2>() += random.uniform_symmetric(0.5F) * extent;
        const float power = decibels + radar.roughness * sample_spatial_noise(point, 0.9F);
        point = T_radar_world * point;
        const bool is_scanning = radar.kind == RadarKind::kScanning;
        const float phase = is_scanning ? std::atan2(point.y(), -point.x()) / kTwoPi
                                        : random.uniform_symmetric(0.5F);
        point.x() -= phase * radar.travel;
        float azimuth = std::atan2(point.y(), point.x()) - phase * radar.turn;
        const float range = point.norm();
        if (range >= radar.range || std::abs(azimuth) > radar.field / 2) continue;
        if (is_scanning && azimuth > 0) azimuth -= kTwoPi;
        paths.push_back({azimuth, std::asin(point.z() / range), range,
                         power + compute_range_gain(radar, range), phase, false});
      }
    }
  }
}

}  // namespace

std::vector<Path> trace_paths(const Scene& scene, std::span<const Box> traffic, const Radar& radar,
                              const Eigen::Isometry3f& T_world_radar, Random& random) {
  std::vector<Path> paths;
  Rays rays = make_primary_rays(radar, T_world_radar, random);
  for (int leg = 0; leg < 3; ++leg) {
    std::vector<Hit> hits = scene.cast(rays.origins, rays.directions, radar.range, random.bits());
    for (const Box& box : leg == 0 ? traffic : std::span<const Box>()) {
      occlude_rays(box, T_world_radar.translation(), rays.directions, hits);
    }
    Rays next;
    for (std::size_t i = 0; i < hits.size(); ++i) {
      const Hit& hit = hits[i];
      Path path = rays.paths[i];
      path.range += hit.range;
      if (path.range >= radar.range) continue;
      const Eigen::Vector3f& direction = rays.directions[i];
      const Eigen::Vector3f point = rays.origins[i] + hit.range * direction;
      const float facing = std::abs(direction.dot(hit.normal));
      Path& received = paths.emplace_back(path);
      received.decibels += compute_reflection_decibels(radar, hit, point, facing) +
                           compute_range_gain(radar, path.range);
      received.moving = hit.moving;

      path.range += kClearance;
      // The road is a mirror, which carries the beam on under cars.
      const bool mirrored =
          hit.ground ? random.bernoulli(0.5F) : !hit.foliage && random.bernoulli(radar.multipath);
      if (!mirrored && (hit.ground || !random.bernoulli(radar.penetration *
                                                        (hit.foliage || hit.moving ? 2.5F : 1))))
        continue;
      path.decibels -=
          random.uniform(2, hit.ground || hit.foliage ? radar.detour / 2 : radar.detour);
      const Eigen::Vector3f onward =
          mirrored ? direction - 2 * direction.dot(hit.normal) * hit.normal : direction;
      next.add(point + kClearance * onward, onward, path);
    }
    rays = std::move(next);
  }
  add_unmapped_paths(radar, T_world_radar, random, paths);
  return paths;
}

}  // namespace polarloc::sim
