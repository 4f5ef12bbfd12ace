#include "sim/sequence.hpp"

#include <algorithm>

namespace polarloc::sim {
namespace {

constexpr double kDefaultSpeed = 8;
/// Corners are rounded by a moving average over this many points.
constexpr std::size_t kSmoothingWindow = 9;

/// A random walk over the roads that reverses only at a dead end. Points are about 1 m apart, and
/// their z is the elevation above the terrain.
std::vector<Eigen::Vector3f> sample_walk(const World& world, Random random, int junction,
                                         float length) {
  std::vector<Eigen::Vector3f> line;
  const Road* current = nullptr;
  float walked = 0;
  while (walked < length) {
    std::vector<const Road*> exits;
    for (const Road& road : world.roads) {
      if (&road != current && std::ranges::contains(road.junctions, junction))
        exits.push_back(&road);
    }
    if (!exits.empty() || current == nullptr)
      current = exits.at(random.uniform_index(exits.size()));
    std::vector<Eigen::Vector3f> points;
    for (const Eigen::Vector2f& point : current->centre_line) {
      const float elevation = current->elevations.empty() ? 0 : current->elevations[points.size()];
      points.emplace_back(point.x(), point.y(), elevation);
    }
    const bool forwards = current->junctions[0] == junction;
    if (!forwards) std::ranges::reverse(points);
    junction = current->junctions[forwards ? 1 : 0];
    for (std::size_t i = 1; i < points.size() && walked < length; ++i) {
      walked += (points[i] - points[i - 1]).head<2>().norm();
      line.push_back(points[i]);
    }
  }
  return line;
}

}  // namespace

std::vector<Waypoint> plan_route(const World& world, const Route& route) {
  std::vector<Eigen::Vector3f> line =
      sample_walk(world, Random(route.seed), route.start, route.length + 2 * kSmoothingWindow);
  if (route.reversed) std::ranges::reverse(line);
  for (std::size_t i = 0; i + kSmoothingWindow <= line.size(); ++i) {
    for (std::size_t j = 1; j < kSmoothingWindow; ++j) line[i] += line[i + j];
    line[i] /= kSmoothingWindow;
  }
  line.resize(line.size() - kSmoothingWindow + 1);

  std::vector<Waypoint> waypoints;
  float next = 0;
  for (std::size_t i = 1; i < line.size(); ++i) {
    const Eigen::Vector2f start = line[i - 1].head<2>();
    const Eigen::Vector2f step = line[i].head<2>() - start;
    while (next < step.norm()) {
      const float grade = (line[i].z() - line[i - 1].z()) / step.norm();
      waypoints.push_back({start + next * step.normalized() - route.lane * step.unitOrthogonal(),
                           compute_heading(step), line[i - 1].z() + next * grade, grade});
      next += route.spacing;
    }
    next -= step.norm();
  }
  return waypoints;
}

Sequence::Sequence(const World& world, const Visit& visit, const Route& route, const Lidar& lidar)
    : Sequence(world, visit, plan_route(world, route), {.lidar = lidar},
               route.spacing / kDefaultSpeed) {}

Sequence::Sequence(const World& world, const Visit& visit, std::vector<Waypoint> waypoints, Rig rig,
                   double seconds_per_scan)
    : world_(&world),
      scene_(world, visit),
      leaves_(visit.leaves),
      rig_(std::move(rig)),
      random_(Random(world.seed).fork(visit.seed)),
      seconds_per_scan_(seconds_per_scan),
      waypoints_(std::move(waypoints)) {}

Eigen::Isometry3f Sequence::pose(std::size_t i) const {
  return sample_rig_pose(*world_, rig_, waypoints_[i], random_.fork(i));
}

Scan Sequence::scan(std::size_t i) const {
  Random random = random_.fork(i);
  return simulate_scan(*world_, scene_, rig_, waypoints_[i], random).scan;
}

Eigen::Isometry3f Sequence::pose(std::size_t i, const Radar& radar) const {
  return compute_sensor_pose(*world_, radar, waypoints_[i]);
}

RadarScan Sequence::scan(std::size_t i, const Radar& radar) const {
  Random random = random_.fork(i);
  const std::vector<Box> traffic = sample_traffic(*world_, waypoints_[i], random);
  return cast_radar(scene_, traffic, radar, pose(i, radar), random);
}

}  // namespace polarloc::sim
