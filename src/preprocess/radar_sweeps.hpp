#pragma once

#include <optional>
#include <span>

#include "polarloc/frame.hpp"

/// Doppler filtering and the accumulation of sweeps, for radars that give points.
namespace polarloc {

struct StaticDetections {
  Scan points;
  /// The radar's own, in its frame in m/s. Its sign is reversed if the driver's convention is.
  std::optional<Eigen::Vector2f> velocity = {};
};

/// Fits the radar's velocity to the Doppler values by RANSAC, and keeps the inliers. Without
/// Doppler values, or unless most of them agree, it keeps every detection.
StaticDetections find_static_detections(const RadarScan& scan);

/// Whether the scan has so few detections that it needs its predecessors.
bool needs_more_sweeps(const RadarScan& scan);

/// The scan of `current` with the static detections of `earlier` frames, newest first, until it has
/// enough. They are moved by odometry, or else by their Doppler velocity and the best fitting yaw.
RadarScan accumulate_sweeps(const Frame& current, std::span<const Frame* const> earlier);

}  // namespace polarloc
