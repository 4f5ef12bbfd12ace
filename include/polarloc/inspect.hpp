#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "polarloc/model.hpp"
#include "polarloc/radar.hpp"
#include "polarloc/sequence.hpp"

/// Diagnostics: what `polarloc info` and the reports show.
namespace polarloc {

enum class FileKind : std::uint8_t { kScan, kImage, kModel, kOther };

/// By the extension alone.
FileKind detect_file_kind(const std::filesystem::path& file);

/// Throws `Error`, which lists the formats, unless `format` is a valid argument of `read_scan`.
void check_scan_format(std::string_view format);

/// The directories and files that hold the scans, times, poses and calibration of `sequence`. A
/// data set keeps some of them outside the directory that was given. Not all of them exist.
std::vector<std::filesystem::path> list_sequence_paths(const Sequence& sequence);

struct ScanSummary {
  std::size_t non_ground_point_count = 0;  ///< After downsampling.
  std::size_t ground_point_count = 0;
  double height_metres = 0;  ///< Of the sensor above the ground.
  double tilt_degrees = 0;   ///< Between `up` and the ground's normal.
  bool has_ceiling = false;
  /// Why the scan is not in metres around its sensor, or empty.
  std::string unit_error = {};
};

/// `up` is as in `ScanOptions`.
ScanSummary inspect_scan(const ScanView& scan, const Eigen::Vector3f& up);

struct RadarSummary {
  std::size_t detection_count = 0;
  double field_of_view_degrees = 0;
  bool is_clockwise = false;  ///< Of a scanning radar, seen from above.
};

/// Throws `Error` if the scan is malformed.
RadarSummary inspect_radar_scan(const RadarScan& scan);

struct ModelSummary {
  std::string grid_json;  ///< The polar grid that the network reads.
  std::size_t descriptor_size = 0;
};

ModelSummary inspect_model(const Model& model);

/// The occupancy, from 0 to 1, of four height bands x rings x sectors, with sectors fastest.
/// At the indoor scale, the image covers a third of `range_metres`.
std::vector<float> render_polar_image(const Description& description, int ring_count,
                                      int sector_count, float range_metres);

}  // namespace polarloc
