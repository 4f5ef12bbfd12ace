#include "polarloc/pose_graph.hpp"

#include <Eigen/Cholesky>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/lie_group.hpp"
#include "io/g2o_format.hpp"
#include "tracking/pose_graph_solver.hpp"

namespace polarloc {
namespace {

/// About twice the 99.9 % quantile for 6 degrees of freedom, since registration has heavy tails.
constexpr double kMaxInlierChiSquare = 45;

}  // namespace

void PoseGraph::add_vertex(std::int64_t id, const Eigen::Isometry3d& T_world_sensor,
                           bool is_fixed) {
  if (!T_world_sensor.matrix().allFinite())
    throw_error("T_world_sensor of vertex {} must be finite", id);
  if (!indices_.try_emplace(id, vertices_.size()).second)
    throw_error("the pose graph already has a vertex with id {}", id);
  vertices_.push_back({id, se3::normalise_rotation(T_world_sensor), is_fixed});
}

void PoseGraph::add_odometry(std::int64_t from_id, std::int64_t to_id,
                             const Eigen::Isometry3d& T_from_to, const Information& information) {
  add_edge({from_id, to_id, T_from_to, information, false});
}

void PoseGraph::add_loop(std::int64_t from_id, std::int64_t to_id,
                         const Eigen::Isometry3d& T_from_to, const Information& information) {
  add_edge({from_id, to_id, T_from_to, information, true});
}

void PoseGraph::add_edge(const Edge& edge) {
  if (get_index(edge.from_id) == get_index(edge.to_id))
    throw_error("from_id and to_id must differ, got {} for both", edge.from_id);
  if (!edge.T_from_to.matrix().allFinite())
    throw_error("T_from_to of edge {} to {} must be finite", edge.from_id, edge.to_id);
  const Information& information = edge.information;
  if (!information.allFinite() || !information.isApprox(information.transpose(), 1e-6) ||
      information.llt().info() != Eigen::Success) {
    throw_error("the information of edge {} to {} must be symmetric and positive definite",
                edge.from_id, edge.to_id);
  }
  edges_.emplace_back(edge).T_from_to = se3::normalise_rotation(edge.T_from_to);
}

std::size_t PoseGraph::get_index(std::int64_t id) const {
  const auto entry = indices_.find(id);
  if (entry == indices_.end()) throw_error("the pose graph has no vertex with id {}", id);
  return entry->second;
}

const Eigen::Isometry3d& PoseGraph::get_pose(std::int64_t id) const {
  return vertices_[get_index(id)].T_world_sensor;
}

PoseGraph::Summary PoseGraph::optimize() {
  std::vector<Eigen::Isometry3d> poses;
  std::vector<bool> is_fixed;
  for (const Vertex& vertex : vertices_) {
    poses.push_back(vertex.T_world_sensor);
    is_fixed.push_back(vertex.is_fixed);
  }
  std::vector<PoseConstraint> constraints;
  constraints.reserve(edges_.size());
  for (const Edge& edge : edges_) {
    constraints.push_back({get_index(edge.from_id), get_index(edge.to_id), edge.T_from_to,
                           edge.information, edge.is_loop});
  }
  // It starts from the initial guess, and not from a convex loss: a false loop that such a loss has
  // closed would stay closed wherever only odometry opposes it.
  Summary summary{.iteration_count =
                      solve_pose_graph(constraints, is_fixed, poses).iteration_count};

  std::vector<PoseConstraint> inliers;
  for (std::size_t i = 0; i < edges_.size(); ++i) {
    Edge& edge = edges_[i];
    edge.is_outlier =
        edge.is_loop && constraints[i].compute_chi_square(poses) > kMaxInlierChiSquare;
    summary.loop_count += edge.is_loop ? 1 : 0;
    summary.outlier_count += edge.is_outlier ? 1 : 0;
    if (!edge.is_outlier) inliers.emplace_back(constraints[i]).has_cauchy_loss = false;
  }
  const SolverResult result = solve_pose_graph(inliers, is_fixed, poses);
  summary.iteration_count += result.iteration_count;
  summary.has_converged = result.has_converged;
  for (const PoseConstraint& inlier : inliers)
    summary.chi_square += inlier.compute_chi_square(poses);
  for (std::size_t i = 0; i < poses.size(); ++i) vertices_[i].T_world_sensor = poses[i];
  return summary;
}

std::string PoseGraph::to_text() const {
  std::string text;
  std::string fixed;
  for (const Vertex& vertex : vertices_) {
    text += format_g2o_vertex(vertex.id, vertex.T_world_sensor);
    if (vertex.is_fixed) fixed += fmt::format("FIX {}\n", vertex.id);
  }
  text += fixed.empty() && !vertices_.empty() ? fmt::format("FIX {}\n", vertices_[0].id) : fixed;
  for (const Edge& edge : edges_) {
    if (!edge.is_outlier)
      text += format_g2o_edge(edge.from_id, edge.to_id, edge.T_from_to, edge.information);
  }
  return text;
}

void PoseGraph::save(const std::filesystem::path& file) const { write_file(file, to_text()); }

}  // namespace polarloc
