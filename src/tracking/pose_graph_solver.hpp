#pragma once

#include <span>
#include <vector>

#include "polarloc/match.hpp"

namespace polarloc {

/// A measured `T_from_to` between two poses, by index.
struct PoseConstraint {
  std::size_t from;
  std::size_t to;
  Eigen::Isometry3d T_from_to;
  Information information;
  bool has_cauchy_loss;

  /// `e^T information e`, where `e = Log(T_from_to^-1 * poses[from]^-1 * poses[to])`.
  [[nodiscard]] double compute_chi_square(std::span<const Eigen::Isometry3d> poses) const;
};

struct SolverResult {
  int iteration_count = 0;
  bool has_converged = false;
};

/// For each of `vertex_count` vertices, the lowest index that `links` connect it with.
std::vector<std::size_t> label_components(
    std::size_t vertex_count, std::span<const std::pair<std::size_t, std::size_t>> links);

/// Gauss-Newton with a line search, iteratively reweighted for the Cauchy losses. In a connected
/// component with no fixed pose, the first is fixed.
SolverResult solve_pose_graph(std::span<const PoseConstraint> constraints,
                              std::vector<bool> is_fixed, std::vector<Eigen::Isometry3d>& poses);

}  // namespace polarloc
