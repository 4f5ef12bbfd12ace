#pragma once

#include "preprocess/radar_detections.hpp"
#include "registration/bev_correlation.hpp"

namespace polarloc {

/// A scanning radar's motion during one sweep.
struct SweepMotion {
  float displacement = 0;  ///< Towards its first azimuth, in metres.
  float yaw = 0;
};

/// Moves a scanning radar's detections to the middle of its sweep.
Cloud deskew_detections(const RadarView& radar, Cloud detections, const SweepMotion& motion);

struct RadarRegistration {
  PlanarFit fit;
  SweepMotion motion;
  /// Of e = (x, y, yaw) in T_true = T_place_query * Exp(e).
  Eigen::Matrix3f covariance;
};

/// Robust point-to-distribution ICP in the plane, from an initial guess within about a metre. For a
/// scanning radar it also estimates the motion during the sweep.
RadarRegistration register_detections(const RadarView& radar, const BevOccupancy& detections,
                                      const BevOccupancy& place, const PlanarFit& initial_guess);

}  // namespace polarloc
