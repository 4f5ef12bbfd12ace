#pragma once

#include <span>

#include "cloud/cloud_tile.hpp"

namespace polarloc {

/// A panoramic depth buffer around a sensor. Each `offset` is added to a tile's positions to make
/// them relative to the sensor.
class OcclusionBuffer {
 public:
  OcclusionBuffer();

  void add_occluders(std::span<const Occluder> occluders, const Eigen::Vector3f& offset);
  /// Appends the points within `max_range` in x and y that no occluder hides.
  void append_visible_points(const DetailLevel& level, const Eigen::Vector3f& offset,
                             float max_range, Scan& output) const;

 private:
  /// `revolutions` is the azimuth of `centre`, which is relative to the sensor.
  void add_occluder(const Eigen::Matrix3f& covariance, const Point& centre, float range,
                    float revolutions);

  Eigen::ArrayXXf ranges_;  ///< The planar range at which each ray is stopped.
};

}  // namespace polarloc
