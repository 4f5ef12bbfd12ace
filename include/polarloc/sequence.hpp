#pragma once

#include <Eigen/Geometry>
#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "polarloc/stamp.hpp"

namespace polarloc {

struct SequenceOptions {
  std::string format = {};  ///< Of `.bin` scans, as for `read_scan`.
  std::string select = {};  ///< In nuScenes, the name of a location or a scene.
};

/// The scans of one recording, in order.
struct Sequence {
  std::filesystem::path folder;
  std::vector<std::filesystem::path> scans;
  std::vector<Time> times = {};                   ///< One a scan, or empty if nothing gives them.
  std::string layout = "plain";                   ///< Or the data set that it was recognised as.
  std::string format = {};                        ///< To pass to `read_scan`.
  Eigen::Vector3f up = Eigen::Vector3f::UnitZ();  ///< To pass in `ScanOptions`.
  Eigen::Vector3f forward = Eigen::Vector3f::UnitX();  ///< Likewise.
};

/// Reads a plain directory of scans, or a public data set as it is downloaded. It opens no pose
/// file. docs/formats.md lists the layouts.
Sequence read_sequence(const std::filesystem::path& folder, const SequenceOptions& options = {});

/// `T_world_sensor` for each scan. A scan outside the times of a timed pose file has none.
using Poses = std::vector<std::optional<Eigen::Isometry3d>>;

/// From the sequence's own pose file. Empty if there is none.
Poses read_poses(const Sequence& sequence);

/// From another file, in KITTI, TUM or headed CSV form, interpolated to the scans' times.
Poses read_poses(const Sequence& sequence, const std::filesystem::path& file);

}  // namespace polarloc
