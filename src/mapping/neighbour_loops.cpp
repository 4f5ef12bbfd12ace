#include "mapping/neighbour_loops.hpp"

#include <algorithm>
#include <queue>

#include "core/angles.hpp"
#include "core/se3.hpp"
#include "map/map_state.hpp"
#include "mapping/progress.hpp"
#include "verification/lidar_pose_measurer.hpp"
#include "verification/verifier.hpp"

namespace polarloc {
namespace {

/// Keyframes further apart than this share too little of their views.
constexpr double kMaxNeighbourMetres = 10;
/// Along a chain of edges of up to this length, the drift is within ICP's basin of convergence.
constexpr double kMaxChainMetres = 40;
/// The chain search visits at most this many keyframes, which is 6 passes at the closest spacing.
/// Without a limit, its cost would grow with the number of passes through a place.
constexpr std::size_t kMaxChainKeyframeCount = 1000;
/// Each further pass adds less accuracy, and makes the Cholesky factor denser.
constexpr std::size_t kMaxLinkedPassCount = 2;
/// ICP's result is dropped if it is this far from the chain's prediction, in units of the scan's
/// resolution, or if it fits less well than this.
constexpr double kMaxCorrectionResolutions = 2;
constexpr double kMaxCorrectionRadians = 3 * kDegree;
constexpr float kMinIcpWeight = 0.2F;
/// Without a chain, a loop must be verified. That is tried once in this much path, and may differ
/// from the graph's poses by this much.
constexpr double kVerificationSpacingMetres = 5;
constexpr PoseError kUnlinkedTolerance{6, kMinFloorSeparationMetres, 15 * kDegree};

RetrievedCandidate load_keyframe(const PlaceDatabase& places, std::int64_t id) {
  return std::move(places.load_candidates({{0, places.find_row_id(id).value_or(0)}}).at(0));
}

/// The keyframes around a place on its own path, without those of the query's pass.
class PassPlaceGraph : public PlaceGraph {
 public:
  PassPlaceGraph(const PathGraph& graph, const PlaceDatabase& places, const MotionState& query)
      : graph_(graph), places_(places), query_(query) {}

  [[nodiscard]] std::optional<PoseGate> find_relative_pose(const Place& first,
                                                           const Place& second) const override {
    const PoseGraph& poses = graph_.get_pose_graph();
    return PoseGate{poses.get_pose(first.id).inverse() * poses.get_pose(second.id)};
  }

  [[nodiscard]] std::vector<Neighbour> load_neighbours(const Place& place,
                                                       double spacing_metres) const override {
    const std::vector<PathKeyframe>& keyframes = graph_.get_keyframes();
    const std::size_t index = graph_.get_index(place.id);
    const MotionState& centre = keyframes[index].motion;
    const auto find_pose = [&](int offset) -> std::optional<Eigen::Isometry3d> {
      if (index + offset >= keyframes.size()) return std::nullopt;  // Also where it wraps below 0.
      const MotionState& motion = keyframes[index + offset].motion;
      if (!is_measured_motion(centre, motion) || !are_different_passes(query_, motion, 0))
        return std::nullopt;
      return graph_.get_pose(index).inverse() * graph_.get_pose(index + offset);
    };
    std::vector<Neighbour> neighbours;
    for (const auto& [offset, pose] : select_neighbours(find_pose, spacing_metres))
      neighbours.push_back({load_keyframe(places_, keyframes[index + offset].id).geometry, pose});
    return neighbours;
  }

  static bool is_measured_motion(const MotionState& first, const MotionState& second) {
    return first.segment == second.segment &&
           first.unconstrained_metres == second.unconstrained_metres &&
           std::abs(first.path_metres - second.path_metres) < kMaxRangeMetres;
  }

 private:
  const PathGraph& graph_;
  const PlaceDatabase& places_;
  MotionState query_;
};

/// Adds loops between neighbouring passes. A short chain of measured edges predicts their relative
/// pose far better than the global poses do, and each new loop shortens the next keyframe's chain.
class NeighbourLinker {
 public:
  NeighbourLinker(PathGraph& graph, const PlaceDatabase& places)
      : graph_(graph),
        places_(places),
        scale_(places.is_indoor() ? kIndoorScale : 1),
        links_(graph.get_keyframes().size()),
        tried_passes_(links_.size()) {
    positions_.grow_to(links_.size());
    for (std::size_t i = 0; i < links_.size(); ++i) positions_.set_pose(i, graph.get_pose(i));
    for (const PoseGraph::Edge& edge : graph.get_pose_graph().get_edges()) {
      const std::size_t from = graph.get_index(edge.from_id);
      const std::size_t to = graph.get_index(edge.to_id);
      if (edge.is_loop ? !edge.is_outlier
                       : PassPlaceGraph::is_measured_motion(get_motion(from), get_motion(to)))
        add_link(from, to, edge.T_from_to, edge.is_loop);
    }
  }

  void link_keyframe(std::size_t index, bool may_verify) {
    std::vector<std::size_t>& passes = tried_passes_[index];
    if (passes.size() >= kMaxLinkedPassCount) return;
    for (const Nearby& nearby : search_chains(index)) {
      if (passes.size() >= kMaxLinkedPassCount || !is_new_pass(index, nearby)) continue;
      if (!register_neighbour(index, nearby)) passes.push_back(nearby.index);
    }
    const double path_metres = get_motion(index).path_metres;
    if (!may_verify || passes.size() >= kMaxLinkedPassCount ||
        path_metres - last_verification_metres_ < kVerificationSpacingMetres / scale_)
      return;
    for (const Nearby& nearby : search_poses(index)) {
      if (!is_new_pass(index, nearby)) continue;
      last_verification_metres_ = path_metres;
      verify_neighbour(index, nearby);
      return;
    }
  }

 private:
  struct Link {
    std::size_t index;
    Eigen::Isometry3d T_this_other;
  };
  struct Nearby {
    std::size_t index;
    Eigen::Isometry3d T_query_nearby;

    [[nodiscard]] double get_distance() const { return T_query_nearby.translation().norm(); }
  };

  [[nodiscard]] const MotionState& get_motion(std::size_t index) const {
    return graph_.get_keyframes()[index].motion;
  }
  [[nodiscard]] std::int64_t get_id(std::size_t index) const {
    return graph_.get_keyframes()[index].id;
  }

  void add_link(std::size_t from, std::size_t to, const Eigen::Isometry3d& pose, bool is_loop) {
    links_[from].push_back({to, pose});
    links_[to].push_back({from, pose.inverse()});
    if (!is_loop) return;
    tried_passes_[from].push_back(to);
    tried_passes_[to].push_back(from);
  }

  void add_loop(std::size_t from, std::size_t to, const Eigen::Isometry3d& T_from_to,
                const Information& information) {
    graph_.add_loop(get_id(from), get_id(to), T_from_to, information);
    add_link(from, to, T_from_to, true);
  }

  [[nodiscard]] bool is_new_pass(std::size_t index, const Nearby& nearby) const {
    const MotionState& motion = get_motion(nearby.index);
    return are_different_passes(get_motion(index), motion, nearby.get_distance()) &&
           std::ranges::all_of(tried_passes_[index], [&](std::size_t tried) {
             return are_different_passes(get_motion(tried), motion, nearby.get_distance());
           });
  }

  /// Keeps those that are near and on the same floor, nearest first.
  [[nodiscard]] std::vector<Nearby> select_nearest(std::size_t index,
                                                   std::vector<Nearby> keyframes) const {
    const Eigen::Vector3d up = graph_.get_pose(index).linear().row(2);
    std::erase_if(keyframes, [&](const Nearby& nearby) {
      return nearby.get_distance() > kMaxNeighbourMetres / scale_ ||
             std::abs(up.dot(nearby.T_query_nearby.translation())) > kMinFloorSeparationMetres;
    });
    std::ranges::stable_sort(keyframes, {}, &Nearby::get_distance);
    return keyframes;
  }

  /// Dijkstra's algorithm, which composes the edges along each shortest chain.
  [[nodiscard]] std::vector<Nearby> search_chains(std::size_t index) const {
    std::map<std::size_t, std::pair<double, Eigen::Isometry3d>> chains{
        {index, {0, Eigen::Isometry3d::Identity()}}};
    using QueueEntry = std::pair<double, std::size_t>;
    std::priority_queue<QueueEntry, std::vector<QueueEntry>, std::greater<>> queue;
    std::vector<Nearby> keyframes;
    for (queue.emplace(0, index); !queue.empty() && keyframes.size() < kMaxChainKeyframeCount;) {
      const auto [length, current] = queue.top();
      queue.pop();
      const auto& [shortest, T_query_current] = chains.at(current);
      if (length > shortest) continue;
      keyframes.push_back({current, T_query_current});
      for (const auto& [next, T_current_next] : links_[current]) {
        const double next_length = length + T_current_next.translation().norm();
        const auto known = chains.find(next);
        if (next_length > kMaxChainMetres / scale_ ||
            (known != chains.end() && known->second.first <= next_length))
          continue;
        chains.insert_or_assign(next, std::pair(next_length, T_query_current * T_current_next));
        queue.emplace(next_length, next);
      }
    }
    return select_nearest(index, std::move(keyframes));
  }

  [[nodiscard]] std::vector<Nearby> search_poses(std::size_t index) const {
    const Eigen::Isometry3d& pose = graph_.get_pose(index);
    std::vector<Nearby> keyframes;
    for (const std::size_t other : positions_.search_radius(
             pose.translation().head<2>(), kMaxNeighbourMetres / scale_, links_.size()))
      keyframes.push_back({other, pose.inverse() * graph_.get_pose(other)});
    return select_nearest(index, std::move(keyframes));
  }

  /// ICP of the keyframe against the submap around `nearby`. Returns whether it added a loop.
  bool register_neighbour(std::size_t index, const Nearby& nearby) {
    const Geometry source = load_keyframe(places_, get_id(index)).geometry;
    const RetrievedCandidate place = load_keyframe(places_, get_id(nearby.index));
    const Geometry& target = place.geometry;
    const float resolution = select_resolution(source);
    const PassPlaceGraph place_graph(graph_, places_, get_motion(index));
    Icp icp(build_place_cloud(place.place, target, &place_graph, resolution), resolution);
    const LocalCloud cloud = create_local_cloud(source);
    const Eigen::Isometry3d predicted = nearby.T_query_nearby.inverse();
    IcpResult result{to_ground_frames(target, source, predicted)};
    for (const IcpStage stage : {IcpStage::kCoarse, IcpStage::kFine, IcpStage::kFinal})
      result = icp.refine_pose(cloud, result.T_target_source, stage);
    const Eigen::Isometry3d pose = to_sensor_frames(target, source, result.T_target_source);
    const double tolerance = kMaxCorrectionResolutions * resolution / scale_;
    if (result.mean_weight < kMinIcpWeight ||
        !is_within_tolerance(compute_pose_error(predicted, pose, target.get_up()),
                             {tolerance, tolerance, kMaxCorrectionRadians}, true))
      return false;
    Information adjoint =
        compute_adjoint((result.T_target_source * source.T_ground_sensor).cast<double>());
    adjoint.leftCols<3>() *= scale_;
    add_loop(nearby.index, index, pose,
             adjoint.transpose() * result.estimate_information() * adjoint);
    return true;
  }

  void verify_neighbour(std::size_t index, const Nearby& nearby) {
    const Description query = places_.load_entry(get_id(index), places_.get_model()).description;
    RetrievedCandidate place = load_keyframe(places_, get_id(nearby.index));
    const PoseGate gate{nearby.T_query_nearby.inverse(), kUnlinkedTolerance};
    place.predicted_T_match_query = gate.pose;
    const Eigen::Vector3d up = place.geometry.get_up();
    std::vector<RetrievedCandidate> candidates;
    add_uncertain_prediction(query.data().geometry, std::move(place), candidates);
    const PassPlaceGraph place_graph(graph_, places_, get_motion(index));
    const Match match = verify_candidates(query.data(), candidates, {.place_graph = &place_graph})
                            .decide(QueryOptions().threshold)[0];
    if (!match.accepted() || !match.best) return;
    const Candidate& best = *match.best;
    if (is_within_tolerance(compute_pose_error(gate.pose, best.T_match_query, up), gate.tolerance,
                            true))
      add_loop(nearby.index, index, best.T_match_query, best.information);
  }

  PathGraph& graph_;
  const PlaceDatabase& places_;
  float scale_;
  PoseIndex positions_;
  std::vector<std::vector<Link>> links_;  ///< The measured inlier edges of each keyframe.
  /// For each keyframe, one keyframe of each pass that it has a loop with, or failed to fit.
  std::vector<std::vector<std::size_t>> tried_passes_;
  double last_verification_metres_ = -std::numeric_limits<double>::infinity();
};

}  // namespace

PoseGraph::Summary close_neighbour_loops(PathGraph& graph, const Map& map, std::size_t first_index,
                                         const MappingCallback& progress_callback) {
  const std::size_t end_index = graph.get_keyframes().size();
  StageProgress progress(progress_callback, "close loops", 2 * (end_index - first_index));
  graph.optimize();
  NeighbourLinker linker(graph, MapAccess::get_state(map).places);
  // Loops spread from the verified ones in the direction of the sweep, so it goes both ways.
  for (std::size_t i = first_index; i < end_index; ++i, progress.advance())
    linker.link_keyframe(i, true);
  for (std::size_t i = end_index; i > first_index; --i, progress.advance())
    linker.link_keyframe(i - 1, false);
  return graph.optimize();
}

}  // namespace polarloc
