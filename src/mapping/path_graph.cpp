#include "mapping/path_graph.hpp"

#include <algorithm>

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "core/lie_group.hpp"
#include "io/g2o_format.hpp"
#include "map/map_state.hpp"
#include "tracking/pose_graph_solver.hpp"

namespace polarloc {
namespace {

/// The path length that stands for the unknown path from one session to the next.
constexpr double kSessionGapMetres = 100;
/// A path returns once it is this much longer than twice the distance between its ends.
constexpr double kMinDetourMetres = 10;
/// The standard deviations of a step that could not be registered. They only keep a segment that
/// has no loop near the one before it.
constexpr double kLostStepMetres = 10;
constexpr double kLostStepRadians = 1;
/// Added to each loop's covariance, for the errors that move a whole scan or submap.
constexpr double kMinLoopSigmaMetres = 0.01;
constexpr double kMinLoopSigmaRadians = 0.05 * kDegree;

Information create_diagonal_covariance(double metres, double radians) {
  return se3::Twist(metres, metres, metres, radians, radians, radians).cwiseAbs2().asDiagonal();
}

Information add_covariance(const Information& information, const Information& covariance) {
  const Information sum = information.llt().solve(Information::Identity()) + covariance;
  return Information(sum.llt().solve(Information::Identity())).selfadjointView<Eigen::Upper>();
}

Information compute_step_information(const MotionState& from, const MotionState& to,
                                     const OdometryNoise& noise) {
  return add_covariance(
      compute_odometry_information(from.T_start_sensor.inverse() * to.T_start_sensor, noise,
                                   to.path_metres - from.path_metres),
      from.segment != to.segment
          ? create_diagonal_covariance(kLostStepMetres, kLostStepRadians)
          : create_diagonal_covariance((to.unconstrained_metres - from.unconstrained_metres) / 3,
                                       0));
}

}  // namespace

std::vector<PathKeyframe> list_path_keyframes(const Map& map) {
  std::vector<Place> places = map.places();
  std::ranges::sort(places, {}, &Place::id);
  const std::vector<Session> sessions = map.list_sessions();
  const auto find_session = [&](std::int64_t id) {
    return std::ranges::upper_bound(sessions, id, {}, &Session::first_id);
  };
  std::vector<PathKeyframe> path;
  for (const Place& place : places) {
    if (!place.T_world_sensor) continue;
    MotionState motion{se3::normalise_rotation(*place.T_world_sensor)};
    if (!path.empty()) {
      const auto& [previous_id, previous] = path.back();
      motion.path_metres =
          previous.path_metres +
          (motion.T_start_sensor.translation() - previous.T_start_sensor.translation()).norm() +
          (find_session(previous_id) == find_session(place.id) ? 0 : kSessionGapMetres);
    }
    path.push_back({place.id, motion});
  }
  if (path.empty()) {
    throw_error(
        "{}: has no poses; add them with polarloc edit, or run polarloc optimize on its scans",
        MapAccess::get_state(map).file.string());
  }
  return path;
}

bool are_different_passes(const MotionState& first, const MotionState& second,
                          double distance_metres) {
  return std::abs(second.path_metres - first.path_metres) > 2 * distance_metres + kMinDetourMetres;
}

PathGraph::PathGraph(std::vector<PathKeyframe> path, const OdometryNoise& noise, bool is_fixed) {
  for (std::size_t i = 0; i < path.size(); ++i) {
    const auto& [id, motion] = path[i];
    add_keyframe(path[i], motion.T_start_sensor, is_fixed);
    if (i == 0) continue;
    const auto& [previous_id, previous] = path[i - 1];
    graph_.add_odometry(previous_id, id, previous.T_start_sensor.inverse() * motion.T_start_sensor,
                        compute_step_information(previous, motion, noise));
  }
}

void PathGraph::add_keyframe(const PathKeyframe& keyframe, const Eigen::Isometry3d& pose,
                             bool is_fixed) {
  graph_.add_vertex(keyframe.id, pose, is_fixed);
  indices_[keyframe.id] = keyframes_.size();
  keyframes_.push_back(keyframe);
}

void PathGraph::append_graph(const PathGraph& other, std::int64_t id_offset,
                             const Eigen::Isometry3d& T_world_other) {
  const MotionState end = keyframes_.empty() ? MotionState() : keyframes_.back().motion;
  for (std::size_t i = 0; i < other.keyframes_.size(); ++i) {
    PathKeyframe keyframe = other.keyframes_[i];
    keyframe.id += id_offset;
    keyframe.motion.path_metres += end.path_metres + kSessionGapMetres;
    keyframe.motion.segment += end.segment + 1;
    add_keyframe(keyframe, T_world_other * other.get_pose(i), false);
  }
  for (const PoseGraph::Edge& edge : other.graph_.get_edges()) {
    std::invoke(edge.is_loop ? &PoseGraph::add_loop : &PoseGraph::add_odometry, graph_,
                edge.from_id + id_offset, edge.to_id + id_offset, edge.T_from_to, edge.information);
  }
}

void PathGraph::add_loop(std::int64_t from_id, std::int64_t to_id,
                         const Eigen::Isometry3d& T_from_to, const Information& information) {
  if (!indices_.contains(from_id) || !indices_.contains(to_id) || !information.allFinite() ||
      information.llt().info() != Eigen::Success)
    return;
  graph_.add_loop(from_id, to_id, T_from_to,
                  add_covariance(information, create_diagonal_covariance(kMinLoopSigmaMetres,
                                                                         kMinLoopSigmaRadians)));
}

std::vector<Place> PathGraph::list_places(std::size_t first_index) const {
  std::vector<Place> places;
  for (std::size_t i = first_index; i < keyframes_.size(); ++i) {
    if (!graph_.get_vertices()[i].is_fixed)
      places.push_back({.id = keyframes_[i].id, .T_world_sensor = get_pose(i)});
  }
  return places;
}

std::vector<std::int64_t> PathGraph::find_gaps() const {
  std::vector<std::pair<std::size_t, std::size_t>> links;
  std::vector<std::size_t> lost_indices;
  for (const PoseGraph::Edge& edge : graph_.get_edges()) {
    const std::size_t from = get_index(edge.from_id);
    const std::size_t to = get_index(edge.to_id);
    if (!edge.is_loop && keyframes_[from].motion.segment != keyframes_[to].motion.segment) {
      lost_indices.push_back(to);
    } else if (!edge.is_outlier) {
      links.emplace_back(from, to);
    }
  }
  const std::vector<std::size_t> labels = label_components(keyframes_.size(), links);
  std::vector<std::int64_t> ids;
  for (const std::size_t index : lost_indices) {
    if (labels[index] != labels[index - 1]) ids.push_back(keyframes_[index].id);
  }
  return ids;
}

}  // namespace polarloc
