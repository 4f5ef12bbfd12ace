#pragma once

#include "preprocess/geometry.hpp"

namespace polarloc {

/// What another scan observed at a point's position.
enum class Visibility : std::uint8_t {
  kUnobserved,  ///< It is occluded, or outside the field of view.
  kInlier,      ///< There is a return at about its range.
  kViolation    ///< The return is well beyond it, so it lies in free space.
};

/// The range of a scan's nearest return in each direction.
class DepthImage {
 public:
  explicit DepthImage(const Geometry& scan);

  /// `T_scan_points` is between the ground-aligned frames. The range tolerances are multiplied by
  /// `tolerance_factor`.
  [[nodiscard]] std::vector<Visibility> classify_points(const Cloud& points,
                                                        const Eigen::Isometry3f& T_scan_points,
                                                        float tolerance_factor) const;

 private:
  Eigen::Isometry3f T_origin_ground_;  ///< A translation to the sensor's origin.
  Eigen::ArrayXXf ranges_;             ///< With padding rows at both ends.
};

}  // namespace polarloc
