#pragma once

#include "core/lie_group.hpp"
#include "polarloc/localizer.hpp"

namespace polarloc {

/// Predicts the pose of one of a vehicle's two sensors, LiDAR and radar, from the last verified
/// pose of the other.
class HandOver {
 public:
  struct Prediction {
    Eigen::Isometry3d T_world_sensor;
    Information information;
  };

  /// Takes each scan with its estimate.
  void record_estimate(const Stamp& stamp, const Description& scan, const PoseEstimate& estimate);
  /// The scan, and if it is a radar's with an extrinsic, with the height that this vehicle's LiDAR
  /// implies. The map's LiDAR may have been at another height.
  [[nodiscard]] Description add_radar_height(const Description& scan) const;
  /// Nothing unless a recent scan of the other sensor was verified.
  [[nodiscard]] std::optional<Prediction> predict_pose(const Stamp& stamp,
                                                       const Description& scan) const;

 private:
  struct VerifiedPose {
    Stamp stamp;
    Eigen::Isometry3d T_world_sensor;
  };

  std::array<std::optional<VerifiedPose>, 2> verified_poses_;  ///< LiDAR, then radar.
  /// For each second, in the world's frame, where it is the same for both sensors.
  se3::Twist velocity_ = se3::Twist::Zero();
  std::optional<Eigen::Isometry3d> T_lidar_radar_;
  std::optional<Eigen::Isometry3d> T_ground_lidar_;  ///< At its last verified scan.
};

}  // namespace polarloc
