#include <unordered_map>

#include "core/files.hpp"
#include "io/nuscenes.hpp"
#include "io/nuscenes_tables.hpp"
#include "io/parsers.hpp"

namespace polarloc {
namespace {

namespace fs = std::filesystem;
using nuscenes::Json;

constexpr int kSweepCount = 7;

/// A row of sample_data. There are millions, so they are not stored as JSON.
struct SampleData {
  std::string file;
  std::string previous;
  std::string ego;
  std::string extrinsic_token;
};

/// Confined to the data set's root, whatever path the table gives.
fs::path get_sweep_path(const fs::path& tables, const fs::path& name) {
  return tables.parent_path() / (*name.begin() == "sweeps" ? "sweeps" : "samples") /
         name.parent_path().filename() / name.filename();
}

}  // namespace

Scan read_nuscenes_sweep(const fs::path& file) {
  return with_path_context(file, [&] {
    constexpr std::size_t kStride = 43;
    constexpr std::size_t kMotionOffset = 12;
    constexpr std::size_t kAmbiguityOffset = 36;
    constexpr std::size_t kInvalidOffset = 39;
    constexpr std::string_view kData = "DATA binary\n";
    const std::string bytes = read_file(file, kScanLimits.bytes);
    const Scan detections = parse_pcd(bytes, kScanLimits).points;
    const std::size_t first = bytes.find(kData);
    if (first == std::string::npos ||
        bytes.size() - first - kData.size() < kStride * detections.size())
      throw_error("is not a sweep of a nuScenes radar");
    // The devkit's default filter. A NaN marks a sweep with no detections.
    Scan valid;
    for (std::size_t i = 0; i < detections.size() && std::isfinite(detections[i].x); ++i) {
      const char* const record = &bytes[first + kData.size() + i * kStride];
      if (record[kInvalidOffset] == 0 && record[kMotionOffset] != 7 &&
          record[kAmbiguityOffset] == 3)
        valid.push_back(detections[i]);
    }
    return valid;
  });
}

RadarSequence read_nuscenes_radars(const fs::path& tables, const std::string& select) try {
  RadarSequence radars{.kind = RadarKind::kChip, .frames = read_nuscenes(tables, select)};
  std::unordered_map<std::string, SampleData> sample_data;
  std::multimap<std::string, std::string> key_frames;             // By sample.
  std::map<fs::path, std::pair<std::string, std::string>> lidar;  // Sample and ego pose, by name.
  std::unordered_map<std::string, Eigen::Isometry3d> ego_poses;
  nuscenes::read_table(tables, "sample_data", [&](const Json& row) {
    const std::string file = row.at("filename");
    if (file.starts_with("samples/LIDAR_TOP/")) {
      lidar[fs::path(file).filename()] = {row.at("sample_token"), row.at("ego_pose_token")};
    } else if (file.contains("/RADAR_")) {
      sample_data[row.at("token")] = {file, row.at("prev"), row.at("ego_pose_token"),
                                      row.at("calibrated_sensor_token")};
      if (file.starts_with("samples/")) key_frames.emplace(row.at("sample_token"), row.at("token"));
    } else {
      return false;
    }
    ego_poses[row.at("ego_pose_token")].matrix().setConstant(NAN);
    return false;
  });
  nuscenes::read_table(tables, "ego_pose", [&](const Json& row) {
    if (const auto ego = ego_poses.find(row.at("token")); ego != ego_poses.end())
      ego->second = nuscenes::parse_pose(row);
    return false;
  });
  const auto get_ego_pose = [&](const std::string& token) {
    if (ego_poses.at(token).matrix().hasNaN())
      throw_error("the ego_pose_token {:?} in the nuScenes tables refers to no row", token);
    return ego_poses.at(token);
  };
  const nuscenes::Table extrinsics = nuscenes::read_table(tables, "calibrated_sensor");
  for (const fs::path& frame : radars.frames.scans) {
    const auto& [sample, ego] = lidar.at(frame.filename());
    radars.known_poses.emplace_back(get_ego_pose(ego));
    std::vector<Sweep>& sweeps = radars.sweeps.emplace_back();
    for (auto [key, end] = key_frames.equal_range(sample); key != end; ++key) {
      auto entry = sample_data.find(key->second);
      for (int i = 0; i < kSweepCount && entry != sample_data.end();
           ++i, entry = sample_data.find(entry->second.previous)) {
        const Json link{{"calibrated_sensor_token", entry->second.extrinsic_token}};
        const Eigen::Isometry3d T_ego_radar = nuscenes::parse_pose(
            nuscenes::follow_token(extrinsics, link, "calibrated_sensor_token"));
        sweeps.push_back(
            {get_sweep_path(tables, entry->second.file),
             (get_ego_pose(ego).inverse() * get_ego_pose(entry->second.ego) * T_ego_radar)
                 .cast<float>()});
      }
    }
  }
  return radars;
} catch (const Json::exception& error) {
  throw_error("{}: a table is malformed: {}", tables.string(), error.what());
}

}  // namespace polarloc
