#pragma once

#include <filesystem>
#include <string>

#include "io/records.hpp"

namespace polarloc {

/// A PCD's `VIEWPOINT` is the sensor's pose. Its points are in the world frame for some writers,
/// and in the sensor's for others. With the format "pcd", the points themselves decide.
inline constexpr std::string_view kPcdWorldFormat = "pcd-world";
inline constexpr std::string_view kPcdSensorFormat = "pcd-sensor";

/// One format for all PCD files of a sequence: one of the two above, or "pcd" if undecidable.
std::string detect_pcd_format(const std::vector<std::filesystem::path>& scans);

/// Whether `read_scan` knows the extension. Hidden files, such as macOS's `._0.bin`, are not scans.
bool is_scan_file(const std::filesystem::path& file);
bool is_text_file(const std::filesystem::path& file);

/// The format that the file is read in: "pcd", "kitti" and so on. `format` is as for `read_scan`.
std::string detect_scan_format(const std::filesystem::path& file, std::string_view format = {});

/// As `read_scan`, with the points' times if the file has them.
Records read_timed_scan(const std::filesystem::path& file, std::string_view format = {});

/// As `read_timed_scan` for points in the world frame, which it transforms to the sensor's.
Records read_world_frame_scan(const std::filesystem::path& file, std::string_view format,
                              const Eigen::Isometry3d& T_world_sensor);

/// With `kMergedCloudLimits`. The points stay in the file's frame, whatever its `VIEWPOINT`.
Records read_merged_cloud(const std::filesystem::path& file, std::string_view format = {});

}  // namespace polarloc
