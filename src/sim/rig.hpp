#pragma once

#include "sim/lidar.hpp"

namespace polarloc::sim {

/// An object that moves with the sensor.
enum class Companion : std::uint8_t {
  kNone,
  kPerson,  ///< Follows 2.5 m behind.
  kTruck,   ///< Drives alongside, on the left.
  kDeck     ///< A boat's or a machine's deck below the sensor, with railings and a cabin.
};
inline constexpr std::array<std::string_view, 4> kCompanionNames{"none", "person", "truck", "deck"};

/// A sensor, its platform and its driver's filters, which are constant along one sequence.
struct Rig {
  Lidar lidar;
  float crop = INFINITY;  ///< Metres beyond which points are discarded.
  float sway = 0;         ///< Maximum random tilt of a scan, in radians.
  float blind_from = 0;   ///< Centre of a blocked sector, in radians.
  float blind_width = 0;
  float skew = 0;        ///< Motion during a revolution: 1 is a car's, and 0 is deskewed.
  float voxel_size = 0;  ///< If positive, the scan is reduced to voxel centroids, in voxel order.
  std::size_t max_points = SIZE_MAX;
  bool shuffled = false;  ///< Whether the points are in random order.
  bool traffic = true;
  Companion companion = Companion::kNone;
  /// The frame that the driver gives its points in.
  Eigen::Isometry3f T_sensor_output = Eigen::Isometry3f::Identity();
};

struct SimulatedScan {
  Scan scan;
  Eigen::Isometry3f T_world_sensor;
};

/// The `T_world_sensor` that `simulate_scan` returns for the same state of `random`.
Eigen::Isometry3f sample_rig_pose(const World& world, const Rig& rig, const Waypoint& vehicle,
                                  Random random);

SimulatedScan simulate_scan(const World& world, const Scene& scene, const Rig& rig,
                            const Waypoint& vehicle, Random& random);

}  // namespace polarloc::sim
