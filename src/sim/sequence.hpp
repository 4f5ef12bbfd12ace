#pragma once

#include <vector>

#include "sim/radar.hpp"
#include "sim/rig.hpp"

namespace polarloc::sim {

struct Route {
  /// Selects the road at each junction. A route may cross itself, and reverses at a dead end.
  std::uint64_t seed = 0;
  float length = 1000;
  float spacing = 2;  ///< Between scans.
  float lane = 1.5F;  ///< To the right of the centre line.
  bool reversed = false;
  int start = 0;  ///< A junction.
};

std::vector<Waypoint> plan_route(const World& world, const Route& route);

/// One pass through a world, which must outlive it. All methods are safe from many threads.
class Sequence {
 public:
  /// At 8 m/s, with no sway or filter.
  Sequence(const World& world, const Visit& visit, const Route& route, const Lidar& lidar);
  Sequence(const World& world, const Visit& visit, std::vector<Waypoint> waypoints, Rig rig,
           double seconds_per_scan);

  /// The same pass on another visit, in the same season.
  [[nodiscard]] Sequence repeat_pass(std::uint64_t visit_seed, float cars_changed) const {
    return {*world_, {visit_seed, cars_changed, leaves_}, waypoints_, rig_, seconds_per_scan_};
  }

  [[nodiscard]] std::size_t size() const { return waypoints_.size(); }
  [[nodiscard]] const Rig& rig() const { return rig_; }
  /// Seconds from the start.
  [[nodiscard]] double time(std::size_t i) const {
    return static_cast<double>(i) * seconds_per_scan_;
  }
  /// `T_world_sensor`.
  [[nodiscard]] Eigen::Isometry3f pose(std::size_t i) const;
  [[nodiscard]] Scan scan(std::size_t i) const;
  /// The same for a radar on the vehicle, at the same time.
  [[nodiscard]] Eigen::Isometry3f pose(std::size_t i, const Radar& radar) const;
  [[nodiscard]] RadarScan scan(std::size_t i, const Radar& radar) const;

 private:
  const World* world_;
  Scene scene_;
  float leaves_;
  Rig rig_;
  Random random_;
  double seconds_per_scan_;
  std::vector<Waypoint> waypoints_;
};

}  // namespace polarloc::sim
