#include "tracking/pose_belief.hpp"

#include "core/angles.hpp"
#include "core/lie_group.hpp"

namespace polarloc {
namespace {

/// Standard deviations of dead reckoning: for each step, and for each metre of path. The latter is
/// a bias, so its variance grows quadratically.
constexpr double kStepSigmaMetres = 0.02;
constexpr double kStepSigmaRadians = 0.1 * kDegree;
constexpr double kPositionDrift = 0.015;
constexpr double kRotationDriftPerMetre = 0.02 * kDegree;
/// A shorter step has no reliable direction.
constexpr double kMinDirectedStepMetres = 0.3;
/// Variances along the ambiguous axis of a registration, in square metres.
constexpr double kLikelyVariance = 0.1;
constexpr double kUnobservedVariance = 1e6;

Covariance invert_symmetric(const Covariance& matrix) {
  const Covariance inverse = matrix.ldlt().solve(Covariance::Identity());
  return (inverse + inverse.transpose()) / 2;
}

}  // namespace

PoseBelief::PoseBelief(const Eigen::Isometry3d& T_world_sensor, const Information& information,
                       const MotionState& motion)
    : T_world_sensor_(T_world_sensor),
      covariance_(invert_symmetric(information)),
      verified_motion_(motion),
      motion_(motion) {}

double PoseBelief::compute_position_sigma() const {
  return std::sqrt(covariance_.diagonal().head<3>().sum());
}

bool PoseBelief::predict(const MotionState& motion) {
  if (motion.segment != motion_.segment) return false;
  const auto compute_growth = [&](double MotionState::* member) {
    return std::max(0.0, std::pow(motion.*member - verified_motion_.*member, 2) -
                             std::pow(motion_.*member - verified_motion_.*member, 2));
  };
  const Eigen::Isometry3d step = motion_.T_start_sensor.inverse() * motion.T_start_sensor;
  const Covariance adjoint = compute_adjoint(step.inverse());
  covariance_ = adjoint.lazyProduct(covariance_).eval().lazyProduct(adjoint.transpose());
  const double path_growth = compute_growth(&MotionState::path_metres);
  covariance_.diagonal().head<3>().array() +=
      std::pow(kStepSigmaMetres, 2) + std::pow(kPositionDrift, 2) * path_growth;
  // Registration slips along the path, by at most three standard deviations.
  const double slip_variance = compute_growth(&MotionState::unconstrained_metres) / 9;
  const Eigen::Vector3d offset = step.inverse().translation();
  covariance_.topLeftCorner<3, 3>() +=
      slip_variance * (offset.norm() > kMinDirectedStepMetres
                           ? Eigen::Matrix3d(offset * offset.transpose() / offset.squaredNorm())
                           : Eigen::Matrix3d::Identity());
  covariance_.diagonal().tail<3>().array() +=
      std::pow(kStepSigmaRadians, 2) + std::pow(kRotationDriftPerMetre, 2) * path_growth;
  T_world_sensor_ = T_world_sensor_ * step;
  motion_ = motion;
  return true;
}

void PoseBelief::correct(const Eigen::Isometry3d& T_world_sensor, const Information& information,
                         const Eigen::Vector3d& ambiguous_axis, bool is_likely) {
  Covariance noise = invert_symmetric(information);
  noise.topLeftCorner<3, 3>() += (is_likely ? kLikelyVariance : kUnobservedVariance) *
                                 ambiguous_axis * ambiguous_axis.transpose();

  const se3::Twist innovation = se3::log(T_world_sensor_.inverse() * T_world_sensor);
  const Information weight = invert_symmetric(noise);
  covariance_ = invert_symmetric(invert_symmetric(covariance_) + weight);
  T_world_sensor_ = T_world_sensor_ * se3::exp(covariance_ * (weight * innovation));
}

}  // namespace polarloc
