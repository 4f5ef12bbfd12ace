#pragma once

#include <deque>

#include "polarloc/model.hpp"
#include "polarloc/stamp.hpp"
#include "verification/verifier.hpp"

namespace polarloc {

/// The dead-reckoned pose of a scan, with cumulative measures of its uncertainty.
struct MotionState {
  Eigen::Isometry3d T_start_sensor = Eigen::Isometry3d::Identity();
  double path_metres = 0;
  /// The summed bounds of the steps that registration left unconstrained, as along a tunnel.
  double unconstrained_metres = 0;
  /// Increases where registration fails. Nothing constrains the motion between two segments.
  std::int64_t segment = 0;
};

/// The error of dead reckoning: `base`, plus `drift` times the path length.
struct DriftModel {
  PoseError base;
  double drift;
};

/// `T_first_second` with its tolerance, unless the two are in different segments.
std::optional<PoseGate> compute_motion_gate(const MotionState& first, const MotionState& second,
                                            const DriftModel& model);

/// Estimates a sensor's motion from the caller's odometry, or else by registering each scan to the
/// last few keyframes. A copy is cheap, and continues independently.
class MotionEstimator {
 public:
  /// More keyframes give a denser submap, which drift blurs more.
  static constexpr std::size_t kKeyframeCount = 8;

  struct Keyframe {
    Description description;
    MotionState motion;
  };

  using Keyframes = std::deque<Keyframe>;

  /// With `is_precise`, even a dense scan is registered to all recent keyframes, which drifts
  /// several times less and takes several times as long.
  explicit MotionEstimator(bool is_precise = false) : is_precise_(is_precise) {}

  /// The state of the next scan.
  [[nodiscard]] MotionState estimate_motion(const Stamp& stamp, const Description& scan) const;
  /// The same, where `T_previous_current` is known; or without it, at the start of a new segment.
  [[nodiscard]] MotionState apply_step(
      const std::optional<Eigen::Isometry3d>& T_previous_current) const;
  /// The same at constant velocity, without looking at the scan.
  [[nodiscard]] MotionState extrapolate_motion() const;
  /// Moves on to the next scan. Returns whether it is a keyframe, which a stationary scan is not.
  bool add_scan(const Stamp& stamp, const Description& scan, const MotionState& motion);

  /// A unit vector in the frame of the scan at `motion`, from the last keyframe; or zero.
  [[nodiscard]] Eigen::Vector3d compute_travel_direction(const MotionState& motion) const;
  /// Merges the recent keyframes into the cloud of a scan at `motion`. Returns false without any.
  bool accumulate_keyframes(const Geometry& scan, const MotionState& motion,
                            LocalCloud& cloud) const;

 private:
  [[nodiscard]] MotionState register_scan(const Description& scan) const;

  bool is_precise_;
  Keyframes keyframes_;  ///< Of the current segment, oldest first.
  MotionState previous_;
  std::optional<Eigen::Isometry3d> previous_odometry_;
  /// The last step, which predicts the next at constant velocity.
  Eigen::Isometry3d previous_step_ = Eigen::Isometry3d::Identity();
  bool is_previous_step_verified_ = false;
  std::optional<double> verified_step_metres_;  ///< Of the segment's last verified step.
};

/// Verifies a scan against the submap of `keyframes`, from a predicted pose and from `yaws`, both
/// relative to the last keyframe.
Verification verify_step(const MotionEstimator::Keyframes& keyframes, const Description& scan,
                         const Eigen::Isometry3d& predicted_T_keyframe_scan,
                         std::vector<float> yaws, VerifierOptions options = {});

}  // namespace polarloc
