#pragma once

#include <cstdint>
#include <optional>

#include "polarloc/model.hpp"

namespace polarloc {

enum class RadarKind : std::uint8_t {
  kScanning,  ///< A rotating antenna that gives an image of power, such as a Navtech.
  k4d,        ///< Points with elevation, in a limited field of view.
  kChip,      ///< Points in a plane, gathered from several radars over several sweeps.
};

/// One revolution of a scanning radar.
struct RadarImage {
  /// Logarithmic, on any scale. There is a row of range bins for each azimuth.
  std::vector<std::uint8_t> power;
  std::vector<float> azimuths;  ///< Of each row: radians from +x, anticlockwise seen from above.
  float metres_per_bin = 0;
  float first_range = 0;  ///< Of bin 0, in metres.
};

/// What is known of a radar's mount. Without it, the radar is taken to be level, at the height of
/// the place's LiDAR, and its field of view is estimated from each scan.
struct RadarCalibration {
  /// The extrinsic, if the radar is on the vehicle that made the map. It gives a pose its height,
  /// roll and pitch, and lets a `Localizer` hand over between the two sensors without odometry.
  std::optional<Eigen::Isometry3d> T_lidar_radar = {};
  std::optional<double> height_metres = {};  ///< Above the ground. It overrides the extrinsic's.
  std::optional<double> fov_degrees = {};    ///< Horizontal, centred on +x.
};

/// In the radar's frame, with z up.
struct RadarScan {
  RadarKind kind = RadarKind::kScanning;
  RadarImage image = {};  ///< Of a scanning radar.
  Scan detections = {};   ///< Of the other kinds. Intensity is ignored.
  /// The range rate of each of `detections` in m/s, or empty. It serves to drop moving objects, and
  /// to accumulate sweeps without odometry.
  std::vector<float> doppler = {};
  RadarCalibration calibration = {};
};

/// What an image file may not say. A wrong value would scale or mirror the scene.
struct RadarImageOptions {
  std::optional<float> metres_per_bin = {};
  std::optional<bool> clockwise = {};
  /// Whether each row is an azimuth. By default only an image of 400 rows and more columns has
  /// that.
  std::optional<bool> has_azimuth_rows = {};
};

/// A polar image from row-major 8-bit `pixels`, as for a PNG in `read_radar`.
RadarImage decode_radar_image(std::span<const std::uint8_t> pixels, std::size_t row_count,
                              const RadarImageOptions& options = {});

/// The detections of several radars in one frame, each without its moving objects. The result has
/// the kind and the calibration of the first.
RadarScan join_radar_scans(std::span<const RadarScan> scans,
                           std::span<const Eigen::Isometry3d> T_joined_radar);

/// Reads a polar PNG for a scanning radar, and otherwise any file that `read_scan` reads. Throws,
/// naming the option, if neither the file nor `options` settles an image's geometry.
RadarScan read_radar(const std::filesystem::path& file, RadarKind kind,
                     const RadarImageOptions& options = {});

/// Describes radar scans so that `Map::locate` and `Localizer` find them among LiDAR places. Only
/// x, y and yaw are measured; `RadarCalibration` gives the rest.
class RadarModel {
 public:
  /// For all three kinds. Its `lidar()` serves the same maps as `Model::shipped()`.
  static RadarModel shipped();
  static RadarModel load(const std::filesystem::path& file);
  /// As `Model::on`.
  [[nodiscard]] RadarModel on(const std::string& provider) const;

  /// A map that another model described is described again in memory, at its first radar query.
  [[nodiscard]] const Model& lidar() const { return lidar_; }
  /// Safe from many threads. Throws `Error` if the scan is empty or malformed.
  [[nodiscard]] Description describe(const RadarScan& scan) const;

 private:
  explicit RadarModel(std::string onnx);

  std::shared_ptr<const Model::Runner> radar_;
  Model lidar_;
};

}  // namespace polarloc
