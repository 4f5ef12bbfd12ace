#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "polarloc/pipeline.hpp"

namespace polarloc {

enum class TrackingState : std::uint8_t {
  kSearching,  ///< There is no pose.
  kTracking,   ///< The pose is verified against the map.
  kPredicted,  ///< The pose comes from the motion since the last verified one.
};

/// The name in the CSV, such as "tracking".
std::string_view to_string(TrackingState state);

using Covariance = Eigen::Matrix<double, 6, 6>;

struct PoseEstimate {
  TrackingState state = TrackingState::kSearching;
  std::optional<Eigen::Isometry3d> T_world_sensor = {};  ///< Absent while searching.
  /// Of e in T_true = T_world_sensor * Exp(e), ordered as `Candidate::information`.
  Covariance covariance = Covariance::Zero();
  /// The scan's best match, with the reason if it was rejected.
  Match match = {};
};

/// Gives a pose in a map for each scan of one sequence. It searches the entire map until one
/// hypothesis wins, and then registers each scan to the map around its predicted pose. It detects
/// a kidnapping, or leaving the map, and searches again.
///
/// It takes LiDAR scans, radar scans, or both in order of time; each pose is that of the scan's own
/// sensor. While one sensor is not verified, as a LiDAR in fog, the other's pose predicts it. That
/// needs odometry in both stamps, or `RadarCalibration::T_lidar_radar`.
///
/// One localizer serves one vehicle, on one thread at a time.
class Localizer {
 public:
  /// `map` must outlive the localizer. Throws if it has no poses. `options.near` restricts the
  /// search until the first verified pose.
  explicit Localizer(const Map& map, const QueryOptions& options = {});
  Localizer(Localizer&&) noexcept;
  Localizer& operator=(Localizer&&) noexcept;
  ~Localizer();

  /// Uses `stamp.T_odometry_sensor` if it is present. A time before the previous one restarts the
  /// motion estimate.
  PoseEstimate update(const Stamp& stamp, const Description& description);
  /// Discards the current pose, and verifies the next scans near this one. It may be off by a few
  /// metres and 30 degrees, and its height, roll and pitch may be unknown.
  void set_initial_pose(const Eigen::Isometry3d& T_world_sensor);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

using PoseCallback = std::function<void(const FrameResult& result, const PoseEstimate& estimate)>;

/// The run loop of `polarloc track`. A frame that could not be described has no pose.
void track_frames(Localizer& localizer, const ScanPipeline& pipeline,
                  const PoseCallback& on_result);

}  // namespace polarloc
