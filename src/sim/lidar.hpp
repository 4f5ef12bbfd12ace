#pragma once

#include "polarloc/scan.hpp"
#include "sim/scene.hpp"

namespace polarloc::sim {

enum class ScanPattern : std::uint8_t {
  kSpinning,   ///< Evenly spaced beams that rotate about z.
  kScattered,  ///< As many rays at random elevations, like a Livox's non-repeating pattern.
  kTilting     ///< A 2-D scanner that tilts about y, from `lowest` to `highest` in `beams` steps.
};

/// A LiDAR, its mount and the weather.
struct Lidar {
  int beams = 64;
  int columns = 1024;
  float lowest = -25 * kDegree;
  float highest = 3 * kDegree;
  float field = kTwoPi;  ///< Horizontal, centred on +x.
  ScanPattern pattern = ScanPattern::kSpinning;
  float range = 100;
  float noise = 0.02F;      ///< Standard deviation of range.
  float dropout = 0.02F;    ///< Fraction of returns lost, besides those too faint for their range.
  bool sees_ground = true;  ///< False gives scans whose ground a filter has removed.
  float height = 1.8F;
  float roll = 0;
  float pitch = 0;
  float snow = 0;  ///< 1 is heavy: flakes return an eighth of the rays, and half are lost by 23 m.
  float visibility = INFINITY;  ///< Metres, in fog.
  float dust = 0;               ///< Fraction of the rays that return from a particle within 12 m.
  float wetness = 0;  ///< Fraction of the ground hits that are mirrored, giving points below it.
};

/// A vehicle's pose on the ground.
struct Waypoint {
  Eigen::Vector2f position;
  float yaw;
  float elevation = 0;  ///< Of its floor or ramp above the terrain.
  float grade = 0;      ///< Change of `elevation` for each metre ahead.
};

/// `T_world_sensor` on a vehicle that follows the slope.
Eigen::Isometry3f compute_sensor_pose(const World& world, const Lidar& lidar,
                                      const Waypoint& vehicle);

/// Cars and people on the road around `vehicle`, at one moment.
std::vector<Box> sample_traffic(const World& world, const Waypoint& vehicle, Random& random);

/// Shortens the rays that meet `box`, by the slab test. Moving objects are too few to be worth
/// a scene of their own.
void occlude_rays(const Box& box, const Eigen::Vector3f& origin,
                  std::span<const Eigen::Vector3f> directions, std::span<Hit> hits);

/// One revolution, in the sensor's frame, in order of azimuth.
Scan cast_scan(const Scene& scene, std::span<const Box> traffic, const Lidar& lidar,
               const Eigen::Isometry3f& T_world_sensor, Random& random);

}  // namespace polarloc::sim
