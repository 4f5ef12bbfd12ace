#include "tracking/hand_over.hpp"

#include "core/angles.hpp"
#include "descriptor/description.hpp"

namespace polarloc {
namespace {

/// An older pose, or a velocity over a longer time, predicts too little.
constexpr double kMaxHandOverSeconds = 1;
/// Standard deviations of a prediction. They allow for acceleration, and for a radar's height.
constexpr double kHandOverSigmaMetres = 0.5;
constexpr double kHandOverSigmaRadians = 2 * kDegree;

double compute_elapsed_seconds(const Stamp& first, const Stamp& second) {
  return std::chrono::duration<double>(second.time - first.time).count();
}

std::optional<Eigen::Isometry3d> find_extrinsic(const Description& scan) {
  const std::optional<RadarView>& radar = scan.data().radar;
  return radar ? radar->calibration.T_lidar_radar : std::nullopt;
}

}  // namespace

void HandOver::record_estimate(const Stamp& stamp, const Description& scan,
                               const PoseEstimate& estimate) {
  if (scan.is_radar()) T_lidar_radar_ = find_extrinsic(scan);
  if (estimate.state != TrackingState::kTracking || !estimate.T_world_sensor) return;
  if (!scan.is_radar() && !scan.data().geometry.ground.empty())
    T_ground_lidar_ = scan.T_ground_sensor();

  std::optional<VerifiedPose>& previous = verified_poses_.at(scan.is_radar() ? 1 : 0);
  if (previous) {
    const double seconds = compute_elapsed_seconds(previous->stamp, stamp);
    if (seconds > 0 && seconds <= kMaxHandOverSeconds)
      velocity_ = se3::log(*estimate.T_world_sensor * previous->T_world_sensor.inverse()) / seconds;
  }
  previous = {stamp, *estimate.T_world_sensor};
}

Description HandOver::add_radar_height(const Description& scan) const {
  const std::optional<Eigen::Isometry3d> extrinsic = find_extrinsic(scan);
  if (!extrinsic || !T_ground_lidar_) return scan;
  auto data = std::make_shared<Description::Data>(scan.data());
  if (std::optional<RadarView>& radar = data->radar; radar && !radar->calibration.height_metres)
    radar->calibration.height_metres = (*T_ground_lidar_ * *extrinsic).translation().z();
  return Description(std::move(data));
}

std::optional<HandOver::Prediction> HandOver::predict_pose(const Stamp& stamp,
                                                           const Description& scan) const {
  const bool is_radar = scan.is_radar();
  const std::optional<VerifiedPose>& other = verified_poses_.at(is_radar ? 0 : 1);
  if (!other || std::abs(compute_elapsed_seconds(other->stamp, stamp)) > kMaxHandOverSeconds)
    return std::nullopt;

  Eigen::Isometry3d T_other_own;
  if (stamp.T_odometry_sensor && other->stamp.T_odometry_sensor) {
    T_other_own = other->stamp.T_odometry_sensor->inverse() * *stamp.T_odometry_sensor;
  } else if (const auto extrinsic = is_radar ? find_extrinsic(scan) : T_lidar_radar_) {
    T_other_own = other->T_world_sensor.inverse() *
                  se3::exp(velocity_ * compute_elapsed_seconds(other->stamp, stamp)) *
                  other->T_world_sensor * (is_radar ? *extrinsic : extrinsic->inverse());
  } else {
    return std::nullopt;
  }
  se3::Twist sigmas;
  sigmas << Eigen::Vector3d::Constant(kHandOverSigmaMetres),
      Eigen::Vector3d::Constant(kHandOverSigmaRadians);
  return Prediction{other->T_world_sensor * T_other_own,
                    sigmas.cwiseAbs2().cwiseInverse().asDiagonal()};
}

}  // namespace polarloc
