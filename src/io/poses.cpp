#include <algorithm>

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "io/nuscenes.hpp"
#include "io/poses.hpp"
#include "io/scan_directory.hpp"
#include "io/trajectory.hpp"

namespace polarloc {

namespace fs = std::filesystem;

std::vector<fs::path> list_default_pose_files(const Sequence& sequence) {
  const fs::path& directory = sequence.folder;
  const fs::path parent = directory.parent_path();
  const std::string name = directory.filename().string();
  const std::string& layout = sequence.layout;
  if (layout == "mulran") return {directory / "global_pose.csv"};
  if (layout == "boreas") return {directory / "applanix/lidar_poses.csv"};
  if (layout == "helipr") {
    const std::string sensor =
        absolute(sequence.scans[0]).lexically_normal().parent_path().filename();
    return {directory / "LiDAR_GT" / ("global_" + sensor + "_gt.txt")};
  }
  if (layout == "nclt") {
    const std::string file = "groundtruth_" + name.substr(0, name.find('_')) + ".csv";
    return {directory / file, parent / file, parent / "ground_truth" / file,
            parent.parent_path() / "ground_truth" / file};
  }
  if (layout == "snail-radar") {
    const fs::path file = "utm50r_T_xt32.txt";
    return {directory / file,
            parent.parent_path() / "full_trajs" / parent.filename() / name / file};
  }
  if (layout != "kitti") return {};
  std::vector<fs::path> files{parent.parent_path() / "poses" / (name + ".txt")};
  for (int number = 0; number <= 10; ++number)
    files.push_back(directory / fmt::format("{:02}.txt", number));
  return files;
}

namespace {

std::optional<fs::path> find_pose_file(const Sequence& sequence) {
  for (const fs::path& file : list_default_pose_files(sequence)) {
    if (exists(file)) return file;
  }
  for (const char* name : {"poses.txt", "poses.csv", "optimized_poses.txt"}) {
    if (std::optional<fs::path> file = find_file(sequence.folder, name)) return file;
  }
  return std::nullopt;
}

/// KITTI's poses are of a camera, whose z axis points forward. Other tools write the LiDAR's.
bool moves_along_z(const std::vector<Eigen::Isometry3d>& poses) {
  Eigen::Vector3d displacement = Eigen::Vector3d::Zero();
  for (std::size_t i = 1; i < poses.size(); ++i)
    displacement += (poses[i - 1].inverse() * poses[i]).translation().cwiseAbs();
  return displacement.z() > displacement.head<2>().norm();
}

std::ptrdiff_t count_poses(const Poses& poses) {
  return std::ranges::count_if(poses, [](const auto& pose) { return pose.has_value(); });
}

/// Relative times such as 0, 5, 10 are read as seconds, and may be milliseconds at 200 Hz. They are
/// if they are too sparse to interpolate, and as milliseconds cover most of the scans.
Poses interpolate_in_best_unit(Trajectory trajectory, const std::vector<Time>& scan_times) {
  Poses poses = interpolate(trajectory, scan_times);
  const auto is_interpolable = [](Time first, Time second) {
    return second > first && second - first <= kMaxInterpolationGap;
  };
  if (!trajectory.has_inferred_time_unit ||
      std::ranges::adjacent_find(trajectory.times, is_interpolable) != trajectory.times.end()) {
    return poses;
  }
  for (Time& time : trajectory.times) time /= 1000;
  Poses rescaled = interpolate(trajectory, scan_times);
  return count_poses(rescaled) > std::max(count_poses(poses), std::ssize(poses) / 2) ? rescaled
                                                                                     : poses;
}

Poses assign_poses_to_scans(const Trajectory& trajectory, const Sequence& sequence) {
  if (trajectory.times.empty() || sequence.times.empty()) {
    Poses poses;
    for (const std::size_t row : select_table_rows(sequence.scans, trajectory.poses.size()))
      poses.emplace_back(trajectory.poses[row]);
    return poses;
  }
  Poses poses = interpolate_in_best_unit(trajectory, sequence.times);
  if (count_poses(poses) == 0) {
    const auto to_seconds = [](Time time) { return std::chrono::duration<double>(time).count(); };
    throw_error(
        "runs from {:.3f} to {:.3f} s and has no pose near any scan, from {:.3f} to {:.3f} s; use "
        "the same clock",
        to_seconds(trajectory.times.front()), to_seconds(trajectory.times.back()),
        to_seconds(sequence.times.front()), to_seconds(sequence.times.back()));
  }
  return poses;
}

/// Whether `file` has the name that MulRan gives to the poses of its vehicle's base.
bool is_mulran_pose_file(const fs::path& file) { return file.filename() == "global_pose.csv"; }

}  // namespace

Poses read_unconverted_poses(const Sequence& sequence, const fs::path& file) {
  const Trajectory trajectory = read_trajectory(file, sequence.layout == "nclt");
  return with_path_context(file, [&] { return assign_poses_to_scans(trajectory, sequence); });
}

Poses read_poses(const Sequence& sequence) {
  if (sequence.layout == "nuscenes") return read_nuscenes_poses(sequence.folder, sequence);
  const std::optional<fs::path> file = find_pose_file(sequence);
  return file ? read_poses(sequence, *file) : Poses();
}

Poses read_poses(const Sequence& sequence, const fs::path& file) {
  Trajectory trajectory = read_trajectory(file, sequence.layout == "nclt");
  if (sequence.layout == "kitti" && moves_along_z(trajectory.poses)) {
    const Eigen::Isometry3d T_camera_lidar = read_transform(sequence.folder / "calib.txt", "Tr:");
    for (Eigen::Isometry3d& pose : trajectory.poses)
      pose = T_camera_lidar.inverse() * pose * T_camera_lidar;
  } else if (sequence.layout == "mulran" && is_mulran_pose_file(file)) {
    Eigen::Isometry3d T_base_lidar(
        from_roll_pitch_yaw(Eigen::Vector3d(0.0001, 0.0003, 179.6654) * kDegree));
    T_base_lidar.translation() = Eigen::Vector3d(1.7042, -0.021, 1.8047);
    for (Eigen::Isometry3d& pose : trajectory.poses) pose = pose * T_base_lidar;
  }
  return with_path_context(file, [&] { return assign_poses_to_scans(trajectory, sequence); });
}

}  // namespace polarloc
