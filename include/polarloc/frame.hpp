#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "polarloc/radar.hpp"
#include "polarloc/scan.hpp"
#include "polarloc/stamp.hpp"

namespace polarloc {

/// The limit of every reader and decoder. A 128-beam sweep has about half a million points.
inline constexpr std::size_t kMaxScanPointCount = 20'000'000;

/// One measurement of a LiDAR or of a radar.
struct Frame {
  Stamp stamp = {};
  Scan points = {};  ///< Of a LiDAR.
  /// For each of `points`, its time in seconds after `stamp.time`. Empty if unknown.
  std::vector<float> point_times = {};
  std::optional<RadarScan> radar = {};  ///< If present, `points` is empty.
};

/// Converts a driver's per-point times to `Frame::point_times`. Returns an empty vector if a time
/// is not finite.
///
/// The unit is the one in which a sweep lasts from 2 ms to 2 s. Times that include 0 count from
/// `scan_time`, and others from its epoch. If `scan_time` is then outside the sweep, it is taken to
/// be the middle of the sweep.
std::vector<float> convert_point_times(std::span<const double> raw_times, Time scan_time);

/// ROS's `sensor_msgs/PointCloud2` without its header. `data` is borrowed.
struct PointCloud2 {
  struct PointField {
    std::string name;
    std::uint32_t offset = 0;
    std::uint8_t datatype = 0;
  };

  std::uint32_t height = 0;
  std::uint32_t width = 0;
  std::vector<PointField> fields = {};
  bool is_bigendian = false;
  std::uint32_t point_step = 0;
  std::uint32_t row_step = 0;
  std::string_view data = {};
};

/// Decodes the points and their times, and drops NaN and (0, 0, 0) returns. `stamp.time` is the
/// time in the message's header. Throws `Error` if the message is inconsistent or has no point.
Frame decode_point_cloud2(const PointCloud2& cloud, const Stamp& stamp = {});

/// The same for a radar's detections, with their Doppler field if there is one. It may be empty.
RadarScan decode_radar_point_cloud2(const PointCloud2& cloud, RadarKind kind);

}  // namespace polarloc
