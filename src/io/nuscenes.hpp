#pragma once

#include "io/radar_sequence.hpp"

namespace polarloc {

/// The directory of JSON tables, such as v1.0-mini, if `root` is a nuScenes download.
std::optional<std::filesystem::path> find_nuscenes_tables(const std::filesystem::path& root);

/// The LiDAR key frames of one location or scene, in order of time. Each location has a world
/// frame of its own, so `select` may be empty only if there is just one.
Sequence read_nuscenes(const std::filesystem::path& tables, const std::string& select);

Poses read_nuscenes_poses(const std::filesystem::path& tables, const Sequence& sequence);

/// For each LiDAR key frame, the last seven sweeps of every radar, in the vehicle's frame.
RadarSequence read_nuscenes_radars(const std::filesystem::path& tables, const std::string& select);
/// Without the detections that the radar marks as invalid or ambiguous.
Scan read_nuscenes_sweep(const std::filesystem::path& file);

}  // namespace polarloc
