#include "tracking/pose_graph_solver.hpp"

#include <Eigen/SparseCholesky>
#include <numeric>

#include "core/errors.hpp"
#include "core/lie_group.hpp"

namespace polarloc {
namespace {

/// The chi-square at which a loop has half its weight: the 95 % quantile for 6 degrees of freedom.
/// Larger values close loops against more drift, and let a false loop bend the graph further.
constexpr double kCauchyChiSquare = 12.6;
constexpr int kMaxSolverIterationCount = 100;
constexpr int kMaxStepHalvingCount = 10;
/// The solver stops at a step that lowers the cost by less than this.
constexpr double kMinCostDecrease = 1e-2;
/// Keeps the Hessian positive definite under rounding, as a fraction of its diagonal.
constexpr double kRelativeDamping = 1e-14;
constexpr int kFixedColumn = -1;

se3::Twist compute_edge_error(const PoseConstraint& constraint,
                              std::span<const Eigen::Isometry3d> poses) {
  return se3::log(constraint.T_from_to.inverse() *
                  (poses[constraint.from].inverse() * poses[constraint.to]));
}

/// The derivative of `log(exp(error) * exp(d))` by `d`, from its Bernoulli series.
se3::Jacobian compute_inverse_right_jacobian(const se3::Twist& error) {
  const Eigen::Matrix3d rotation = se3::compute_skew(error.tail<3>());
  se3::Jacobian bracket;
  bracket << rotation, se3::compute_skew(error.head<3>()), Eigen::Matrix3d::Zero(), rotation;
  const se3::Jacobian square = bracket * bracket;
  return se3::Jacobian::Identity() + bracket / 2 + square / 12 - square * square / 720;
}

double compute_graph_cost(std::span<const PoseConstraint> constraints,
                          std::span<const Eigen::Isometry3d> poses) {
  double cost = 0;
  for (const PoseConstraint& constraint : constraints) {
    const double chi_square = constraint.compute_chi_square(poses);
    cost += constraint.has_cauchy_loss
                ? kCauchyChiSquare * std::log1p(chi_square / kCauchyChiSquare)
                : chi_square;
  }
  return cost;
}

/// The normal equations for a perturbation on the right of each pose that is not fixed.
class GraphEquations {
 public:
  GraphEquations(std::span<const PoseConstraint> constraints, const std::vector<bool>& is_fixed)
      : constraints_(constraints) {
    int size = 0;
    for (const bool fixed : is_fixed) {
      columns_.push_back(fixed ? kFixedColumn : size);
      size += fixed ? 0 : 6;
    }
    hessian_.resize(size, size);
  }

  [[nodiscard]] bool is_empty() const { return hessian_.rows() == 0; }

  Eigen::VectorXd compute_step(std::span<const Eigen::Isometry3d> poses) {
    const bool is_first_step = hessian_.nonZeros() == 0;
    Eigen::VectorXd gradient = Eigen::VectorXd::Zero(hessian_.rows());
    std::vector<se3::Jacobian> diagonal(poses.size(), se3::Jacobian::Zero());
    entries_.clear();
    for (const PoseConstraint& constraint : constraints_) {
      const se3::Twist error = compute_edge_error(constraint, poses);
      Information weight = constraint.information;
      if (constraint.has_cauchy_loss) weight /= 1 + error.dot(weight * error) / kCauchyChiSquare;
      const se3::Jacobian to = compute_inverse_right_jacobian(error);
      const se3::Jacobian from =
          -to * compute_adjoint(poses[constraint.to].inverse() * poses[constraint.from]);
      for (const auto& [index, jacobian] :
           {std::pair(constraint.from, from), std::pair(constraint.to, to)}) {
        if (columns_[index] == kFixedColumn) continue;
        diagonal[index] += jacobian.transpose() * weight * jacobian;
        gradient.segment<6>(columns_[index]) += jacobian.transpose() * (weight * error);
      }
      add_block(constraint.from, constraint.to, from.transpose() * weight * to);
    }
    for (std::size_t i = 0; i < poses.size(); ++i) {
      diagonal[i].diagonal() *= 1 + kRelativeDamping;
      add_block(i, i, diagonal[i]);
    }
    hessian_.setFromTriplets(entries_.begin(), entries_.end());
    if (is_first_step) cholesky_.analyzePattern(hessian_);
    cholesky_.factorize(hessian_);
    if (cholesky_.info() != Eigen::Success)
      throw_error("the pose graph is singular; check the edges' information matrices");
    return cholesky_.solve(-gradient);
  }

  /// The exponential map keeps a rigid motion of many poses exact, however large it is.
  [[nodiscard]] std::vector<Eigen::Isometry3d> apply_step(std::vector<Eigen::Isometry3d> poses,
                                                          const Eigen::VectorXd& step) const {
    for (std::size_t i = 0; i < poses.size(); ++i) {
      if (columns_[i] != kFixedColumn)
        poses[i] = se3::normalise_rotation(poses[i] * se3::exp(step.segment<6>(columns_[i])));
    }
    return poses;
  }

 private:
  /// Only the lower triangle is stored.
  void add_block(std::size_t first, std::size_t second, const se3::Jacobian& block) {
    if (columns_[first] == kFixedColumn || columns_[second] == kFixedColumn) return;
    for (int i = 0; i < 6; ++i) {
      for (int j = 0; j < (first == second ? i + 1 : 6); ++j) {
        const int row = columns_[first] + i;
        const int column = columns_[second] + j;
        entries_.emplace_back(std::max(row, column), std::min(row, column), block(i, j));
      }
    }
  }

  std::span<const PoseConstraint> constraints_;
  std::vector<int> columns_;  ///< The first of each pose's six.
  std::vector<Eigen::Triplet<double>> entries_;
  Eigen::SparseMatrix<double> hessian_;
  Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>> cholesky_;
};

void fix_gauge(std::span<const PoseConstraint> constraints, std::vector<bool>& is_fixed) {
  std::vector<std::pair<std::size_t, std::size_t>> links;
  for (const PoseConstraint& constraint : constraints)
    links.emplace_back(constraint.from, constraint.to);
  const std::vector<std::size_t> labels = label_components(is_fixed.size(), links);
  std::vector<bool> has_fixed_pose(labels.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (is_fixed[i]) has_fixed_pose[labels[i]] = true;
  }
  for (const std::size_t label : labels) {
    if (!has_fixed_pose[label]) is_fixed[label] = true;
  }
}

}  // namespace

double PoseConstraint::compute_chi_square(std::span<const Eigen::Isometry3d> poses) const {
  const se3::Twist error = compute_edge_error(*this, poses);
  return error.dot(information * error);
}

std::vector<std::size_t> label_components(
    std::size_t vertex_count, std::span<const std::pair<std::size_t, std::size_t>> links) {
  std::vector<std::size_t> parents(vertex_count);
  std::ranges::iota(parents, 0);
  const auto find_root = [&](std::size_t index) {
    while (parents[index] != index) index = parents[index] = parents[parents[index]];
    return index;
  };
  for (const auto& [first, second] : links) {
    const std::size_t first_root = find_root(first);
    const std::size_t second_root = find_root(second);
    parents[std::max(first_root, second_root)] = std::min(first_root, second_root);
  }
  for (std::size_t i = 0; i < vertex_count; ++i) parents[i] = parents[parents[i]];
  return parents;
}

SolverResult solve_pose_graph(std::span<const PoseConstraint> constraints,
                              std::vector<bool> is_fixed, std::vector<Eigen::Isometry3d>& poses) {
  fix_gauge(constraints, is_fixed);
  GraphEquations equations(constraints, is_fixed);
  double cost = compute_graph_cost(constraints, poses);
  SolverResult result{.has_converged = equations.is_empty()};
  while (!result.has_converged && result.iteration_count < kMaxSolverIterationCount) {
    ++result.iteration_count;
    Eigen::VectorXd step = equations.compute_step(poses);
    const double previous_cost = cost;
    for (int i = 0; i < kMaxStepHalvingCount; ++i, step /= 2) {
      std::vector<Eigen::Isometry3d> trial = equations.apply_step(poses, step);
      const double trial_cost = compute_graph_cost(constraints, trial);
      if (!(trial_cost < cost)) continue;
      poses = std::move(trial);
      cost = trial_cost;
      break;
    }
    result.has_converged = !(previous_cost - cost >= kMinCostDecrease);
  }
  return result;
}

}  // namespace polarloc
