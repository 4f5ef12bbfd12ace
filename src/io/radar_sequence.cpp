#include "io/radar_sequence.hpp"

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "io/nuscenes.hpp"
#include "io/poses.hpp"
#include "io/radar_image.hpp"
#include "io/scan_directory.hpp"
#include "io/trajectory.hpp"
#include "preprocess/point_kernels.hpp"

namespace polarloc {
namespace {

namespace fs = std::filesystem;

/// The data sets' directories for each kind, relative to the sequence's.
constexpr std::array kImageDirectories{"sensor_data/radar/polar",
                                       "polar",
                                       "radar/polar",
                                       "radar",
                                       "radar/scans",
                                       "Navtech_Polar",
                                       "scans",
                                       "."};
constexpr std::array kPointDirectories{"eagleg7/enhanced", "ars548/points", "radar", "."};
constexpr std::array kLidarDirectories{"lidar", "Ouster", "velodyne", "velodyne_sync", "xt32"};
/// MulRan names an image by its last azimuth, and a pose is that of the middle of the revolution.
constexpr Time kHalfRevolution = std::chrono::milliseconds(125);

std::vector<fs::path> find_frames(const fs::path& directory, RadarKind kind) {
  if (!is_directory(directory)) throw_error("{}: is not a directory", directory.string());
  if (kind != RadarKind::kScanning) {
    std::vector<fs::path> scans =
        find_scans(directory / *std::ranges::find_if(kPointDirectories, [&](const char* name) {
                     return is_directory(directory / name);
                   }));
    if (std::ranges::contains(kLidarDirectories, scans[0].parent_path().filename())) {
      throw_error("{}: has LiDAR scans, and no directory of radar scans", directory.string());
    }
    return scans;
  }
  for (const char* name : kImageDirectories) {
    if (!is_directory(directory / name)) continue;
    if (std::vector<fs::path> images = find_images(directory / name); !images.empty())
      return images;
  }
  throw_error("{}: has no PNG images of a scanning radar", directory.string());
}

/// Recognises a data set by the files up to three directories above the scans.
void detect_radar_layout(Sequence& frames) {
  fs::path directory = absolute(frames.scans[0]).lexically_normal().parent_path();
  for (int level = 0; level < 3; ++level) {
    const bool is_snail_radar =
        directory.filename() == "eagleg7" || directory.filename() == "ars548";
    directory = directory.parent_path();
    if (!is_snail_radar && !exists(directory / "global_pose.csv") &&
        !exists(directory / "applanix"))
      continue;
    frames.folder = directory;
    frames.layout = exists(directory / "applanix") ? "boreas" : "mulran";
    if (is_snail_radar) frames.layout = "snail-radar";
    return;
  }
}

}  // namespace

RadarScan RadarSequence::read(std::size_t i) const {
  if (!frames.format.empty() && sweeps.empty())
    return read_radar_detections(frames.scans[i], kind, frames.format);
  if (sweeps.empty()) return read_radar(frames.scans[i], kind, image);
  RadarScan scan{.kind = kind};
  for (const Sweep& sweep : sweeps[i]) {
    std::ranges::copy(transform_scan(sweep.T_scan_sweep, read_nuscenes_sweep(sweep.file)),
                      std::back_inserter(scan.detections));
  }
  return scan;
}

Poses RadarSequence::poses() const {
  if (!sweeps.empty()) return known_poses;
  const auto apply_extrinsic = [](Poses poses, const Eigen::Vector3d& translation,
                                  const Eigen::Vector3d& degrees) {
    for (auto& pose : poses) {
      if (pose) pose->translate(translation).rotate(from_roll_pitch_yaw(degrees * kDegree));
    }
    return poses;
  };
  if (frames.layout == "mulran")
    return apply_extrinsic(read_unconverted_poses(frames, frames.folder / "global_pose.csv"),
                           {1.5, -0.04, 1.97}, {0, 0, 0.9});
  if (frames.layout == "boreas")
    return apply_extrinsic(
        read_unconverted_poses(frames, frames.folder / "applanix/radar_poses.csv"), {0, 0, 0},
        {180, 0, 0});
  if (frames.layout == "snail-radar")
    return apply_extrinsic(read_poses(frames), {0, 0, 0}, {0, 0, -90});
  return read_poses(frames);
}

RadarSequence read_radar_sequence(const fs::path& directory, RadarKind kind,
                                  const SequenceOptions& options,
                                  const RadarImageOptions& image) try {
  if (const std::optional<fs::path> tables =
          find_nuscenes_tables(absolute(directory).lexically_normal())) {
    if (kind != RadarKind::kChip)
      throw_error("{}: is nuScenes, whose radars are single-chip", directory.string());
    return read_nuscenes_radars(*tables, options.select);
  }
  Sequence frames{.folder = directory, .scans = find_frames(directory, kind)};
  if (find_file(directory / "radar", "times.txt") || find_file(directory / "radar", "poses.txt"))
    frames.folder /= "radar";
  if (kind != RadarKind::kScanning) frames.format = options.format;
  detect_radar_layout(frames);
  frames.times = read_scan_times(frames);
  if (frames.layout == "mulran") {
    for (Time& time : frames.times) time -= kHalfRevolution;
  }
  return {.kind = kind, .image = image, .frames = std::move(frames)};
} catch (const fs::filesystem_error& error) {
  throw_error("{}: cannot be read: {}", directory.string(), error.code().message());
}

}  // namespace polarloc
