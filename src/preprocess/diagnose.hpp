#pragma once

#include <Eigen/Core>
#include <span>

#include "polarloc/scan.hpp"

namespace polarloc {

/// Throws, with the likely cause, if the scan has no valid point, or is evidently not in metres
/// around its own sensor.
void check_units(const ScanView& scan);

/// Throws if the points lie in one plane through the sensor, as those of a 2-D laser scanner do.
/// It is for LiDAR only, since many radars measure no elevation.
void check_not_planar(const ScanView& scan);

struct UpEstimate {
  Eigen::Vector3f up;
  /// No wall or ceiling could give this evidence.
  bool is_conclusive = false;
};

/// The direction opposite to gravity, if most of `scans` agree on one that is too far from +z for
/// the ground alignment.
std::optional<UpEstimate> estimate_up(std::span<const Scan> scans);

}  // namespace polarloc
