#pragma once

#include "polarloc/radar.hpp"
#include "sim/lidar.hpp"

namespace polarloc::sim {

/// A radar, its mount and its vehicle's motion. Powers are decibels above the noise.
struct Radar {
  RadarKind kind = RadarKind::kScanning;
  float height = 2;
  float pitch = 0;
  float field = kTwoPi;         ///< Horizontal, centred on +x.
  float lowest = -5 * kDegree;  ///< The beam's vertical extent.
  float highest = 2 * kDegree;
  float beam = 1.8F * kDegree;  ///< Its width, which sets the error of a detection's azimuth too.
  float range = 100;
  float range_resolution = 0.25F;  ///< Metres that a return is spread over, or is in error by.
  float gain = 32;                 ///< Of a wall seen head-on from 20 m.
  float clutter = -28;             ///< The ground's power, against that wall's.
  float penetration = 0.25F;       ///< Fraction of the rays that go on through what they meet.
  float multipath = 0.15F;         ///< Fraction that are mirrored, and give a ghost.
  float detour = 22;               ///< The most that either of those loses.
  float travel = 2;                ///< Metres driven during a revolution, or during all the sweeps.
  float turn = 0;                  ///< Radians turned meanwhile.
  float foliage = -11;             ///< The power of leaves, against that wall's.
  float roughness = 7;   ///< Standard deviation of a surface's power, from metre to metre.
  float patchiness = 3;  ///< The same between patches of 6 m, which hides entire objects.
  /// The probability that a cell of 16 m holds an object that LiDAR misses, such as a wire fence.
  float unmapped_density = 0.2F;

  int azimuths = 400;  ///< These three are of a scanning radar's image.
  float metres_per_bin = 0.25F;
  float noise_floor = 15;  ///< The grey level of the noise. A decibel is two levels.

  int detections = 1000;            ///< The rest are of the other kinds. This many scatterers.
  float false_alarms = 0.05F;       ///< As a fraction of the detections.
  int max_cluster_size = 1;         ///< A scatterer gives from 1 to this many points.
  float elevation_noise = 1;        ///< In beam widths.
  std::optional<float> speed = {};  ///< Along +x in m/s. With it, detections have Doppler values.
};

/// Like a Navtech CIR204, an Astyx HiRes, or five Continental ARS408 over seven sweeps.
Radar make_typical_radar(RadarKind kind);
/// Spans the radars of a kind, so that a model learns none of them in particular.
Radar sample_radar(RadarKind kind, Random& random);
/// In snow from 0 to 1. Wet snow on the ground and the cover costs a few decibels.
Radar apply_snow(Radar radar, float snow);

/// `T_world_radar`, half-way through a scan.
Eigen::Isometry3f compute_sensor_pose(const World& world, const Radar& radar,
                                      const Waypoint& vehicle);

RadarScan cast_radar(const Scene& scene, std::span<const Box> traffic, const Radar& radar,
                     const Eigen::Isometry3f& T_world_radar, Random& random);

}  // namespace polarloc::sim
