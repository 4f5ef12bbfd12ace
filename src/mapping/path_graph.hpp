#pragma once

#include <unordered_map>

#include "polarloc/mapping.hpp"
#include "tracking/motion_estimator.hpp"

namespace polarloc {

/// A place on a path, with the motion that leads to it.
struct PathKeyframe {
  std::int64_t id;
  MotionState motion;
};

/// The places that have poses, in order of id, with those poses as their motion. Throws if there
/// is none.
std::vector<PathKeyframe> list_path_keyframes(const Map& map);

/// Whether the path between two keyframes is so much longer than their distance that it returns.
bool are_different_passes(const MotionState& first, const MotionState& second,
                          double distance_metres);

/// A pose graph over the paths through a map. Keyframe i is vertex i, and has its place's id.
class PathGraph {
 public:
  PathGraph() = default;
  /// One path, at the poses of its motion, with an odometry edge for each step.
  PathGraph(std::vector<PathKeyframe> path, const OdometryNoise& noise, bool is_fixed = false);

  /// Copies the paths and edges of `other`, with shifted ids and transformed poses.
  void append_graph(const PathGraph& other, std::int64_t id_offset,
                    const Eigen::Isometry3d& T_world_other);
  /// Ignores a loop whose information is degenerate, or whose places are not in the graph.
  void add_loop(std::int64_t from_id, std::int64_t to_id, const Eigen::Isometry3d& T_from_to,
                const Information& information);
  PoseGraph::Summary optimize() { return graph_.optimize(); }

  [[nodiscard]] const PoseGraph& get_pose_graph() const { return graph_; }
  [[nodiscard]] const std::vector<PathKeyframe>& get_keyframes() const { return keyframes_; }
  [[nodiscard]] std::size_t get_index(std::int64_t id) const { return indices_.at(id); }
  [[nodiscard]] const Eigen::Isometry3d& get_pose(std::size_t index) const {
    return graph_.get_vertices()[index].T_world_sensor;
  }
  /// The keyframes from `first_index` on that are not fixed, as places with their current poses.
  [[nodiscard]] std::vector<Place> list_places(std::size_t first_index = 0) const;
  /// The ids of the keyframes that begin a segment which no loop connects with the one before it.
  [[nodiscard]] std::vector<std::int64_t> find_gaps() const;

 private:
  void add_keyframe(const PathKeyframe& keyframe, const Eigen::Isometry3d& pose, bool is_fixed);

  PoseGraph graph_;
  std::vector<PathKeyframe> keyframes_;
  std::unordered_map<std::int64_t, std::size_t> indices_;  ///< By id.
};

}  // namespace polarloc
