#pragma once

#include <Eigen/Geometry>
#include <vector>

#include "polarloc/scan.hpp"

namespace polarloc {

using Cloud = std::vector<Eigen::Vector3f>;

inline ScanView create_scan_view(const Cloud& cloud) {
  return {cloud.data(), cloud.size(), sizeof(Eigen::Vector3f)};
}

/// The planar range of a place's geometry, and the voxel size of its `non_ground`, in metres.
inline constexpr float kMaxRangeMetres = 80;
inline constexpr float kVoxelSize = 0.5F;
/// Its height limits, in the ground-aligned frame.
inline constexpr float kMinHeightMetres = -16;
inline constexpr float kMaxHeightMetres = 48;

/// `ScanOptions::indoor` multiplies a scan by this before any other step, which divides every
/// length in the pipeline by it.
inline constexpr float kIndoorScale = 3;

/// What is stored of a scan. It belongs to no model and hardly depends on the sensor.
///
/// The points are in the ground-aligned frame: z is normal to the ground near the sensor, and the
/// origin is on that ground, below the sensor.
struct Geometry {
  Eigen::Isometry3f T_ground_sensor = Eigen::Isometry3f::Identity();
  Cloud non_ground;  ///< Non-ground points below any ceiling, about one for each voxel.
  Cloud ground;      ///< At most one point for each terrain cell.
  /// Further non-ground points, at a half or a quarter of the voxel size. Only a sparse scan or a
  /// small scene has them, and no place of a format 1 map.
  Cloud detail = {};
  float scale = 1;  ///< Units of the points, and of the pose, in one metre.
  bool has_ceiling = false;

  /// The ground's normal in the sensor's frame.
  [[nodiscard]] Eigen::Vector3d get_up() const {
    return T_ground_sensor.linear().row(2).cast<double>();
  }
  /// Whether a similar place could be directly above or below.
  [[nodiscard]] bool may_have_floors() const;
};

/// Downsamples the scan, removes outliers, aligns it with the ground, and classifies its points.
Geometry extract_geometry(const ScanView& scan);

/// Drops points at even intervals until at most `count` are left.
void subsample_points(Cloud& cloud, std::size_t count);

/// The median planar range, to a metre, or 0 for an empty cloud. It measures the scene's scale.
float compute_median_range(const Cloud& cloud);

/// `T_first_second` between the sensor frames in metres, from that between the ground-aligned
/// frames; and the inverse conversion.
Eigen::Isometry3d to_sensor_frames(const Geometry& first, const Geometry& second,
                                   const Eigen::Isometry3f& T_first_second);
Eigen::Isometry3f to_ground_frames(const Geometry& first, const Geometry& second,
                                   Eigen::Isometry3d T_first_second);

}  // namespace polarloc
