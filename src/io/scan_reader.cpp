#include "polarloc/scan_reader.hpp"

#include <algorithm>
#include <ranges>

#include "core/errors.hpp"
#include "io/point_frame.hpp"
#include "io/poses.hpp"
#include "io/radar_image.hpp"
#include "io/radar_sequence.hpp"
#include "io/raw_layouts.hpp"
#include "io/scan_directory.hpp"
#include "io/scan_file.hpp"
#include "io/trajectory.hpp"
#include "preprocess/diagnose.hpp"
#include "preprocess/radar_detections.hpp"

namespace polarloc {
namespace {

namespace fs = std::filesystem;

constexpr Time kDefaultScanPeriod = std::chrono::milliseconds(100);

bool is_ros2_file(const fs::path& file) {
  return file.extension() == ".mcap" || file.extension() == ".db3";
}

bool is_single_bag(const fs::path& path) {
  if (!is_directory(path)) return path.extension() == ".bag" || is_ros2_file(path);
  // The files of a compressed bag end in .zstd.
  std::error_code unreadable;
  return exists(path / "metadata.yaml", unreadable) &&
         std::ranges::any_of(fs::directory_iterator(path), [](const fs::path& file) {
           return is_ros2_file(file) || is_ros2_file(file.stem());
         });
}

/// Samples skip an unreadable scan, which is reported when its own frame is read.
PointReader ignore_read_errors(PointReader read_points) {
  return [read_points = std::move(read_points)](std::size_t index) {
    try {
      return read_points(index);
    } catch (const Error&) {
      return Scan();
    }
  };
}

bool is_pose_file(const fs::path& source) { return exists(source) && !is_directory(source); }

/// One directory is a sequence, with its times and poses. Other inputs are a list of scans.
Sequence collect_lidar_scans(std::span<const fs::path> inputs, const SequenceOptions& options) {
  if (inputs.size() == 1 && is_directory(inputs[0])) return read_sequence(inputs[0], options);
  Sequence sequence{.folder = {}, .scans = {}, .format = options.format};
  for (const fs::path& input : inputs) {
    sequence.scans.append_range(is_directory(input) ? read_sequence(input, options).scans
                                                    : std::vector{input});
  }
  const std::string format = detect_scan_format(sequence.scans[0], options.format);
  set_sensor_axes(format, sequence);
  if (inputs.size() == 1) {
    sequence.format = format;
  } else if (format == "pcd") {
    if (std::string variant = detect_pcd_format(sequence.scans); variant != format)
      sequence.format = std::move(variant);
  }
  return sequence;
}

RadarSequence collect_radar_scans(std::span<const fs::path> inputs, RadarKind kind,
                                  const ReaderOptions& options) {
  RadarSequence sequence{.kind = kind, .image = options.radar_image};
  for (const fs::path& input : inputs) {
    if (!is_directory(input)) {
      sequence.frames.scans.push_back(input);
      continue;
    }
    RadarSequence part = read_radar_sequence(input, kind, options.sequence, options.radar_image);
    if (inputs.size() == 1) return part;
    if (!part.sweeps.empty()) throw_error("{}: is nuScenes; give it alone", input.string());
    sequence.frames.scans.append_range(part.frames.scans);
  }
  return sequence;
}

}  // namespace

struct ScanReader::State {
  ReaderOptions options;
  Sequence sequence = {};
  std::vector<Stamp> stamps = {};
  std::optional<RadarSequence> radar = {};
  std::shared_ptr<const BagReader> bag = {};
  std::size_t first_bag_index = 0;  ///< The cloud that is frame 0.
  Poses world_frame_poses = {};  ///< Of each scan if the points are in their frame, or else empty.

  void warn(const std::string& message) const {
    if (options.on_warning) options.on_warning(message);
  }

  void open_bag(std::span<const fs::path> parts) {
    const fs::path& path = parts[0];
    if (!options.open_bag) {
      throw_error("{}: is a ROS bag; use the command of the Python package, polarloc[bags]",
                  path.string());
    }
    bag = options.open_bag({parts.begin(), parts.end()}, options.topic);
    sequence = {.folder = path,
                .scans = {},
                .times = bag->list_times(),
                .layout = "bag",
                .format = "PointCloud2"};
    if (!options.odometry.empty() && !is_pose_file(options.odometry)) trim_to_odometry();
    for (const Time time : sequence.times)
      sequence.scans.push_back(path / std::to_string(time.count()));
  }

  /// A recording seldom begins and ends with a pose.
  void trim_to_odometry() {
    const Poses poses = read_bag_poses(options.odometry);
    const auto has_pose = [](const auto& pose) { return pose.has_value(); };
    const auto begin = std::ranges::find_if(poses, has_pose) - poses.begin();
    const auto end = poses.rend() - std::ranges::find_if(std::views::reverse(poses), has_pose);
    if (begin >= end) {
      throw_error("{}: has no pose in {} at the time of any cloud; they need the same clock",
                  sequence.folder.string(), options.odometry.string());
    }
    if (const auto skipped_count = std::ssize(poses) - (end - begin); skipped_count > 0) {
      warn(fmt::format("{}: {} clouds from before or after the odometry are left out",
                       sequence.folder.string(), skipped_count));
    }
    first_bag_index = begin;
    sequence.times = {sequence.times.begin() + begin, sequence.times.begin() + end};
  }

  [[nodiscard]] Poses read_bag_poses(const std::string& source) const try {
    return bag->read_poses(source, options.T_body_sensor.has_value()) |
           std::views::drop(first_bag_index) | std::views::take(sequence.times.size()) |
           std::ranges::to<Poses>();
  } catch (const Error& error) {
    if (!source.empty()) throw;
    warn(fmt::format("going on without poses: {}", error.what()));
    return {};
  }

  [[nodiscard]] Poses read_poses(const fs::path& source) const {
    Poses poses;
    if (bag && !is_pose_file(source)) {
      poses = read_bag_poses(source);
    } else if (!source.empty()) {
      poses = options.T_body_sensor || radar ? read_unconverted_poses(sequence, source)
                                             : polarloc::read_poses(sequence, source);
    } else if (!sequence.folder.empty()) {
      poses = radar ? radar->poses() : polarloc::read_poses(sequence);
      // A data set's own poses are already the sensor's.
      if (radar || sequence.layout != "plain") return poses;
    }
    for (auto& pose : poses) {
      if (pose && options.T_body_sensor) pose = *pose * *options.T_body_sensor;
    }
    return poses;
  }

  void create_stamps() {
    const Poses odometry = options.odometry.empty() ? Poses() : read_poses(options.odometry);
    for (std::size_t i = 0; i < sequence.scans.size(); ++i) {
      stamps.push_back({sequence.times.empty() ? Time(i * kDefaultScanPeriod) : sequence.times[i]});
      if (odometry.empty()) continue;
      if (!odometry.at(i)) {
        throw_error("{}: has no pose at the time of {}; odometry must cover every scan",
                    options.odometry.string(), sequence.scans[i].filename().string());
      }
      stamps.back().T_odometry_sensor = odometry[i];
    }
  }

  [[nodiscard]] Frame read_lidar_frame(std::size_t index) const {
    const Stamp& stamp = stamps[index];
    const fs::path& path = sequence.scans[index];
    const auto read_cloud = [&] {
      return with_path_context(path,
                               [&] { return bag->read_frame(first_bag_index + index, stamp); });
    };
    if (world_frame_poses.empty()) {
      if (bag) return read_cloud();
      Records records = read_timed_scan(path, sequence.format);
      return {stamp, std::move(records.points), convert_point_times(records.times, stamp.time)};
    }
    // Registered scans are deskewed already, so their point times are dropped.
    const std::optional<Eigen::Isometry3d>& pose = world_frame_poses[index];
    if (!pose) throw_error("{}: is in a world frame, and has no pose at its time", path.string());
    if (!bag) return {stamp, read_world_frame_scan(path, sequence.format, *pose).points};
    Scan points = read_cloud().points;
    transform_points(pose->inverse(), points);
    return {stamp, std::move(points)};
  }

  [[nodiscard]] RadarScan read_radar_scan(std::size_t index, RadarKind kind) const {
    RadarScan scan = radar ? radar->read(index) : with_path_context(sequence.scans[index], [&] {
      return bag->read_radar_scan(first_bag_index + index, kind, options.radar_image);
    });
    scan.calibration = options.radar_calibration;
    return scan;
  }

  /// A wrong topic or image geometry makes every scan fail, which is reported once.
  void check_radar_bag(RadarKind kind) const {
    std::string message;
    for (const std::size_t index : select_sample_indices(stamps.size())) {
      try {
        std::ignore = bag->read_radar_scan(first_bag_index + index, kind, options.radar_image);
        return;
      } catch (const Error& error) {
        message = error.what();
      }
    }
    if (!message.empty()) throw Error(message);
  }

  /// Radar detections would only be rejected, with no hint at the cause.
  void warn_if_radar() const {
    try {
      const RadarScan scan =
          bag ? bag->read_radar_scan(first_bag_index, RadarKind::k4d, {})
              : read_radar_detections(sequence.scans[0], RadarKind::k4d, sequence.format);
      if (!resembles_radar(scan.detections, !scan.doppler.empty())) return;
      warn(fmt::format("{}: seems to hold a radar's detections; if so, add `radar`=4d or chip",
                       sequence.scans[0].string()));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): reading that frame reports it
    }
  }

  /// Empty if the input's own poses are unreadable, since most commands do not need them.
  [[nodiscard]] Poses read_candidate_poses() const {
    if (!options.odometry.empty()) {
      return stamps | std::views::transform(&Stamp::T_odometry_sensor) | std::ranges::to<Poses>();
    }
    if (!options.poses.empty()) return read_poses(options.poses);
    State silent = *this;
    silent.options.on_warning = {};
    try {
      return silent.read_poses({});
    } catch (const Error&) {
      if (options.is_world_frame) throw;
      return {};
    }
  }

  void detect_world_frame() {
    // The data sets are all in the sensor's frame, and their pose files can be large.
    const bool is_data_set = sequence.layout != "plain" && sequence.layout != "kitti" && !bag;
    if (!options.is_world_frame.value_or(!is_data_set)) return;
    Poses poses = read_candidate_poses();
    if (!options.is_world_frame) {
      const PointReader read_points =
          ignore_read_errors([&](std::size_t index) { return read_lidar_frame(index).points; });
      const PointFrame frame = classify_point_frame(read_points, poses);
      if (frame == PointFrame::kSensor) return;
      if (frame == PointFrame::kUnknown) {
        if (!is_world_frame_sequence(stamps.size(), read_points)) return;
        poses.clear();
      }
    }
    if (poses.empty()) {
      throw_error(
          "{}: the scans are in a world frame, and no poses of the sensor in that frame were "
          "given. Use sensor-frame scans, or add poses.txt, `poses` or `odometry`. If they are in "
          "the sensor's frame, add `is_world_frame`=false",
          (sequence.folder.empty() ? sequence.scans[0] : sequence.folder).string());
    }
    world_frame_poses = std::move(poses);
  }

  void check_index(std::size_t index) const {
    if (index >= stamps.size())
      throw_error("frame index must be below {}, got {}", stamps.size(), index);
  }
};

ScanReader::ScanReader(const fs::path& input, const ReaderOptions& options)
    : ScanReader(std::span(&input, 1), options) {}

ScanReader::ScanReader(std::span<const fs::path> inputs, const ReaderOptions& options) try {
  if (inputs.empty()) throw_error("inputs must name at least one scan, directory or bag");
  if (const auto& up = options.up; up && !std::isnormal(up->norm())) {
    throw_error("ReaderOptions.up must be a direction, such as 0,0,-1, got {},{},{}", up->x(),
                up->y(), up->z());
  }
  if (options.T_body_sensor && !options.T_body_sensor->matrix().allFinite())
    throw_error("ReaderOptions.T_body_sensor must be finite");
  validate_radar_calibration(options.radar_calibration);
  auto state = std::make_shared<State>(options);
  if (const auto bag = std::ranges::find_if(inputs, is_bag); bag != inputs.end()) {
    if (!std::ranges::all_of(inputs, is_bag))
      throw_error("{}: is a bag; give it alone, or with its other parts", bag->string());
    state->open_bag(inputs);
  } else if (options.radar) {
    state->sequence =
        state->radar.emplace(collect_radar_scans(inputs, *options.radar, options)).frames;
  } else {
    state->sequence = collect_lidar_scans(inputs, options.sequence);
  }
  if (options.up) state->sequence.up = *options.up;
  state->create_stamps();
  if (!options.radar) state->detect_world_frame();
  if (options.radar && state->bag) state->check_radar_bag(*options.radar);
  state_ = std::move(state);
} catch (const fs::filesystem_error& error) {
  throw_error("{}: cannot be read: {}", error.path1().string(), error.code().message());
}

std::size_t ScanReader::size() const { return state_->stamps.size(); }

const Sequence& ScanReader::get_sequence() const { return state_->sequence; }

std::optional<RadarKind> ScanReader::get_radar_kind() const { return state_->options.radar; }

std::string ScanReader::get_name(std::size_t index) const {
  state_->check_index(index);
  return state_->sequence.scans[index].filename();
}

const std::vector<Stamp>& ScanReader::get_stamps() const { return state_->stamps; }

Frame ScanReader::read_frame(std::size_t index) const {
  state_->check_index(index);
  if (const std::optional<RadarKind> kind = state_->options.radar)
    return {.stamp = state_->stamps[index], .radar = state_->read_radar_scan(index, *kind)};
  return state_->read_lidar_frame(index);
}

Poses ScanReader::read_poses(const fs::path& source) const {
  return state_->read_poses(source.empty() ? state_->options.poses : source);
}

void ScanReader::check_up_direction() const {
  if (state_->options.up || state_->options.radar || state_->sequence.up.z() != 1) return;
  state_->warn_if_radar();
  const PointReader read_points =
      ignore_read_errors([&](std::size_t index) { return read_frame(index).points; });
  std::vector<Scan> samples;
  for (const std::size_t index : select_sample_indices(size())) {
    if (Scan points = read_points(index); !points.empty()) samples.push_back(std::move(points));
  }
  const std::optional<UpEstimate> estimate = estimate_up(samples);
  if (!estimate) return;
  // Adding 0 turns -0 into 0.
  const Eigen::Array3f up = (estimate->up.array() * 10).round() / 10 + 0;
  const std::string option = fmt::format("`up`={:g},{:g},{:g}", up.x(), up.y(), up.z());
  if (estimate->is_conclusive)
    throw_error("z is not up in these scans, so poses would be wrong; add {}", option);
  state_->warn("z does not seem to be up in these scans; if so, add " + option);
}

bool is_bag(const fs::path& path) {
  if (is_single_bag(path)) return true;
  if (!is_directory(path)) return false;
  return std::ranges::any_of(fs::directory_iterator(path), is_single_bag) && !has_scans(path);
}

bool are_in_sensor_frame(const std::function<Scan(std::size_t index)>& read_points,
                         const Poses& poses) {
  return classify_point_frame(ignore_read_errors(read_points), poses) == PointFrame::kSensor;
}

Poses interpolate_poses(std::vector<Time> pose_times, std::vector<Eigen::Isometry3d> poses,
                        const std::vector<Time>& query_times) {
  if (pose_times.size() != poses.size() || !std::ranges::is_sorted(pose_times))
    throw_error("pose_times must have an ascending time for each of {} poses", poses.size());
  return interpolate({.poses = std::move(poses), .times = std::move(pose_times)}, query_times);
}

Eigen::Isometry3d read_extrinsic(const fs::path& file) { return read_transform(file); }

}  // namespace polarloc
