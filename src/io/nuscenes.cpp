#include "io/nuscenes.hpp"

#include <fmt/ranges.h>

#include <set>

#include "io/nuscenes_tables.hpp"

namespace polarloc {
namespace {

namespace fs = std::filesystem;
using nuscenes::Json, nuscenes::follow_token, nuscenes::parse_pose, nuscenes::read_table,
    nuscenes::Table;

Table read_lidar_key_frames(const fs::path& tables) {
  return read_table(tables, "sample_data", [](const Json& row) {
    return row.at("filename").get<std::string>().starts_with("samples/LIDAR_TOP/");
  });
}

fs::path get_scan_path(const fs::path& tables, const Json& frame) {
  return tables.parent_path() / "samples/LIDAR_TOP" /
         fs::path(frame.at("filename").get<std::string>()).filename();
}

}  // namespace

std::optional<fs::path> find_nuscenes_tables(const fs::path& root) {
  if (exists(root / "sample_data.json")) return root.has_filename() ? root : root.parent_path();
  for (const char* version : {"v1.0-trainval", "v1.0-mini", "v1.0-test"}) {
    if (exists(root / version / "sample_data.json")) return root / version;
  }
  return std::nullopt;
}

Sequence read_nuscenes(const fs::path& tables, const std::string& select) try {
  const Table samples = read_table(tables, "sample");
  const Table scenes = read_table(tables, "scene");
  const Table logs = read_table(tables, "log");
  std::set<std::string> locations;
  std::multimap<std::uint64_t, fs::path> files;
  for (const auto& [token, frame] : read_lidar_key_frames(tables)) {
    const Json& scene =
        follow_token(scenes, follow_token(samples, frame, "sample_token"), "scene_token");
    const std::string location = follow_token(logs, scene, "log_token").at("location");
    locations.insert(location);
    if (select.empty() || select == location || select == scene.at("name").get<std::string>()) {
      files.emplace(frame.at("timestamp"), get_scan_path(tables, frame));
    }
  }
  if (files.empty() || (select.empty() && locations.size() > 1)) {
    throw_error("{}: choose a scene, or one of {}, with `select`", tables.string(),
                fmt::join(locations, ", "));
  }
  Sequence sequence{.folder = tables, .scans = {}, .layout = "nuscenes", .format = "nuscenes"};
  for (const auto& [microseconds, file] : files) {
    sequence.scans.push_back(file);
    sequence.times.emplace_back(microseconds * 1000);
  }
  return sequence;
} catch (const Json::exception& error) {
  throw_error("{}: a table is malformed: {}", tables.string(), error.what());
}

Poses read_nuscenes_poses(const fs::path& tables, const Sequence& sequence) try {
  const Table frames = read_lidar_key_frames(tables);
  std::set<std::string> ego_tokens;
  for (const auto& [token, frame] : frames)
    ego_tokens.insert(frame.at("ego_pose_token").get<std::string>());
  const Table ego_poses = read_table(
      tables, "ego_pose", [&](const Json& row) { return ego_tokens.contains(row.at("token")); });
  const Table extrinsics = read_table(tables, "calibrated_sensor");
  std::map<fs::path, std::optional<Eigen::Isometry3d>> poses_by_file;
  for (const auto& [token, frame] : frames) {
    poses_by_file[get_scan_path(tables, frame)] =
        parse_pose(follow_token(ego_poses, frame, "ego_pose_token")) *
        parse_pose(follow_token(extrinsics, frame, "calibrated_sensor_token"));
  }
  Poses poses;
  for (const fs::path& scan : sequence.scans) poses.push_back(poses_by_file[scan]);
  return poses;
} catch (const Json::exception& error) {
  throw_error("{}: a table is malformed: {}", tables.string(), error.what());
}

}  // namespace polarloc
