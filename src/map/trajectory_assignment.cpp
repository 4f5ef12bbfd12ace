#include <algorithm>

#include "core/errors.hpp"
#include "io/trajectory.hpp"
#include "polarloc/map_builder.hpp"

namespace polarloc {
namespace {

/// `places` are sorted by id. If both rules apply, they agree.
Poses assign_poses_by_row(const Trajectory& trajectory, const std::vector<Place>& places) {
  const auto& rows = trajectory.poses;
  if (rows.size() == places.size() || places.empty()) return {rows.begin(), rows.end()};
  if (places.front().id < 0 || places.back().id != std::ssize(rows) - 1) {
    throw_error("has {} rows; give one for each of the {} places, or for each id from 0 to {}",
                rows.size(), places.size(), places.back().id);
  }
  Poses poses;
  for (const Place& place : places) poses.emplace_back(rows[place.id]);
  return poses;
}

Poses assign_poses_by_time(const Trajectory& trajectory, const std::vector<Place>& places) {
  std::vector<Time> times;
  for (const Place& place : places) {
    if (!place.time) {
      throw_error("has times, and place {} has none; give a row for each place, without times",
                  place.id);
    }
    times.push_back(*place.time);
  }
  Poses poses = interpolate(trajectory, times);
  std::vector<Time> covered_times;
  for (std::size_t i = 0; i < poses.size(); ++i) {
    if (poses[i]) covered_times.push_back(times[i]);
  }
  if (covered_times.empty())
    throw_error("has no pose at the time of any place; use the same clock");
  if (!std::ranges::is_sorted(covered_times))
    throw_error("covers sessions whose times overlap; give a row for each place, without times");
  return poses;
}

}  // namespace

std::size_t assign_trajectory(Map& map, const std::filesystem::path& trajectory,
                              const std::optional<Eigen::Isometry3d>& T_body_sensor) {
  std::vector<Place> places = map.places();
  std::ranges::sort(places, {}, &Place::id);
  const Trajectory rows = read_trajectory(trajectory);
  const Poses poses = with_path_context(trajectory, [&] {
    return (rows.times.empty() ? assign_poses_by_row : assign_poses_by_time)(rows, places);
  });
  const Eigen::Isometry3d extrinsic = T_body_sensor.value_or(Eigen::Isometry3d::Identity());
  for (std::size_t i = 0; i < places.size(); ++i) {
    const auto& pose = poses[i];
    places[i].T_world_sensor = pose ? std::optional(*pose * extrinsic) : std::nullopt;
  }
  std::erase_if(places, [](const Place& place) { return !place.T_world_sensor; });
  map.set_poses(places);
  return places.size();
}

}  // namespace polarloc
