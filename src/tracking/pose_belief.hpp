#pragma once

#include "polarloc/localizer.hpp"
#include "tracking/motion_estimator.hpp"

namespace polarloc {

/// An error-state Kalman filter for a pose in the world, from a verified pose to the next.
class PoseBelief {
 public:
  /// `motion` is the dead-reckoned state of the same scan.
  PoseBelief(const Eigen::Isometry3d& T_world_sensor, const Information& information,
             const MotionState& motion);

  [[nodiscard]] const Eigen::Isometry3d& get_pose() const { return T_world_sensor_; }
  [[nodiscard]] const Covariance& get_covariance() const { return covariance_; }
  /// The square root of the summed variances of the position, in metres.
  [[nodiscard]] double compute_position_sigma() const;

  /// Moves on to a later scan. Returns false if the motion to it is unknown.
  [[nodiscard]] bool predict(const MotionState& motion);
  /// Fuses a registration that is not verified. Along `ambiguous_axis`, a unit vector in the
  /// sensor's frame, it counts little if it `is_likely`, and otherwise not at all.
  void correct(const Eigen::Isometry3d& T_world_sensor, const Information& information,
               const Eigen::Vector3d& ambiguous_axis, bool is_likely);

 private:
  Eigen::Isometry3d T_world_sensor_;
  Covariance covariance_;
  MotionState verified_motion_;
  MotionState motion_;
};

}  // namespace polarloc
