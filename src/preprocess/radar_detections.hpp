#pragma once

#include <vector>

#include "core/angles.hpp"
#include "polarloc/radar.hpp"
#include "preprocess/geometry.hpp"

namespace polarloc {

/// One return of any kind of radar.
struct Detection {
  Eigen::Vector2f position;
  /// From 0 to 1, a proxy for the object's size: power in an image, or height for a 4D radar.
  float weight;
};

/// In radians.
struct FieldOfView {
  float centre = 0;
  float half_width = 0;
};

struct RadarView {
  RadarKind kind;
  FieldOfView fov;
  /// Of a scanning radar: the azimuth at which its sweep begins, in radians.
  float first_azimuth = 0;
  float rotation_direction = 0;  ///< 1 is anticlockwise, -1 clockwise, and 0 no rotation.
  RadarCalibration calibration = {};

  [[nodiscard]] bool has_limited_fov() const { return fov.half_width < kPi / 2; }
};

/// Throws unless the scan is well formed.
void validate_radar_scan(const RadarScan& scan);

void validate_radar_calibration(const RadarCalibration& calibration);

/// Whether points that were given as a LiDAR's are few and have Doppler values, or else fill a
/// limited field of view with an even density out to a long range.
bool resembles_radar(const Scan& points, bool has_doppler);

/// The peaks of an image, or the static points of another kind, out to `kMaxRangeMetres`.
std::vector<Detection> extract_detections(const RadarScan& scan);

/// Unless it is given, the field of view is the complement of the widest azimuth gap between the
/// detections, or 360 degrees if no gap is wide.
RadarView estimate_radar_view(const RadarScan& scan, const std::vector<Detection>& detections);

/// A column of points for each detection, whose height grows with the weight.
Geometry create_radar_geometry(const std::vector<Detection>& detections);

/// An image with the same azimuths and `bin_count` ranges out to `range`, by box filtering.
Eigen::ArrayXXf resample_radar_image(const RadarImage& image, int bin_count, float range);

}  // namespace polarloc
