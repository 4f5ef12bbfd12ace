#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "polarloc/map.hpp"
#include "polarloc/pipeline.hpp"

namespace polarloc {

/// A cloud in a world frame, from which places are rendered.
struct MergedCloudInput {
  /// One file, or a directory of tiles in one frame.
  std::filesystem::path cloud;
  /// With it, there is a place every 2 m along it. Without it, places cover every surface where a
  /// sensor could be, and the map stores the cloud once for all of them.
  std::filesystem::path trajectory = {};
  /// The extrinsic, if the trajectory is that of a body and not of the sensor.
  std::optional<Eigen::Isometry3d> T_body_sensor = {};
  std::string format = {};  ///< Of a `.bin` cloud, as for `read_scan`.
  /// The direction opposite to gravity in the cloud's frame, to within 35 degrees. By default +z.
  std::optional<Eigen::Vector3d> up = {};
};

/// The source of places: scans, a merged cloud, or another map.
using MapInput = std::variant<ScanReader, MergedCloudInput, std::reference_wrapper<const Map>>;

struct BuildOptions {
  /// For an indoor map, `pipeline.indoor` is implied.
  PipelineOptions pipeline = {};
  /// The source for `ScanReader::read_poses`. By default, the scans' own poses.
  std::filesystem::path poses = {};
  /// By default, the last component of the input's path. Another map's sessions retain their own.
  std::string session_name = {};
  std::string sensor = {};
  std::string provider = "cpu";  ///< As for `Model::on`.
  /// Lets `build_map` add scans that match the map far from their own poses, and lets
  /// `build_map_file` replace a file.
  bool force = false;
};

/// Counts of the input's places.
struct BuildProgress {
  std::size_t total_count = 0;
  std::size_t added_count = 0;
  std::size_t posed_count = 0;     ///< Of those added.
  std::size_t existing_count = 0;  ///< Skipped, since the map has them already.
  std::size_t failed_count = 0;    ///< Skipped, since they are unreadable.
  /// The id of the first place that was added.
  std::optional<std::int64_t> first_id = {};
};

/// Called before the first write, and then after each scan, never concurrently. `error` is empty
/// unless that scan failed. An exception from it stops the build, which can be resumed.
using BuildCallback = std::function<void(const BuildProgress& progress, const std::string& error)>;

/// Appends the input as a new session, with ids after the highest so far, and commits every 64
/// places. Scans are identified by content, so a repeated call adds only what is missing.
///
/// Throws `Error` before any write if the new scans consistently match the map at poses far from
/// their own, which suggests another world frame.
BuildProgress build_map(Map& map, const MapInput& input, const BuildOptions& options = {},
                        const BuildCallback& progress_callback = {});

/// Builds a new map in `file` + ".partial", and renames it when it is complete. The same call
/// resumes an interrupted build. A scan's id is its index, and another map's places retain theirs.
/// If every scan fails, nothing is written.
BuildProgress build_map_file(const std::filesystem::path& file, const MapInput& input,
                             const Model& model = Model::shipped(),
                             const BuildOptions& options = {},
                             const BuildCallback& progress_callback = {});

/// Sets poses from a pose file, and returns the number of places changed. A timed file is
/// interpolated to the places' times. An untimed one has a row for each id from 0, or else a row
/// for each place in order of id.
std::size_t assign_trajectory(Map& map, const std::filesystem::path& trajectory,
                              const std::optional<Eigen::Isometry3d>& T_body_sensor = {});

/// Whether the extension is that of a point cloud format.
bool is_cloud_file(const std::filesystem::path& file);

}  // namespace polarloc
