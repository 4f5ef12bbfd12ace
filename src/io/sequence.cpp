#include "polarloc/sequence.hpp"

#include <algorithm>

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "io/nuscenes.hpp"
#include "io/poses.hpp"
#include "io/raw_layouts.hpp"
#include "io/scan_directory.hpp"
#include "io/scan_file.hpp"
#include "io/table.hpp"
#include "io/timestamps.hpp"
#include "polarloc/inspect.hpp"

namespace polarloc {
namespace {

namespace fs = std::filesystem;

/// Recognises a data set by the directory of its scans, and finds the sequence's directory.
void detect_layout(Sequence& sequence) {
  const fs::path scan_directory = absolute(sequence.scans[0]).lexically_normal().parent_path();
  const fs::path parent = scan_directory.parent_path();
  const std::string format = detect_scan_format(sequence.scans[0]);
  const auto set_layout = [&](const std::string& layout, const fs::path& directory) {
    sequence.layout = layout;
    sequence.folder = directory;
  };
  if (format.starts_with("helipr")) {
    set_layout("helipr", parent.parent_path());
  } else if (format == "mulran") {
    set_layout(format, parent.filename() == "sensor_data" ? parent.parent_path() : parent);
  } else if (format == "nclt" || format == "boreas" || format == "oxford") {
    set_layout(format, parent);
  } else if (scan_directory.filename() == "xt32") {
    set_layout("snail-radar", parent);
  } else if (scan_directory.filename() == "velodyne" && exists(parent / "calib.txt")) {
    set_layout("kitti", parent);
  }
}

/// Empty unless every scan is named by its Unix time, or by another clock's in smaller units.
std::vector<Time> parse_times_from_names(const std::vector<fs::path>& scans) {
  constexpr long double kMinTimeValue = 1e9;
  constexpr long double kMaxTimeValue = 4.5e18L;
  std::vector<long double> values;
  for (const fs::path& scan : scans) {
    const long double value = parse_number<long double>(scan.stem().string()).value_or(0);
    if (!(value >= kMinTimeValue && value < kMaxTimeValue)) return {};
    values.push_back(value);
  }
  if (!std::ranges::is_sorted(values)) return {};
  const std::vector<Time> times = convert_times(values, infer_time_unit(values));
  // A counter such as 10000000001 would be milliseconds apart in 1970.
  const bool is_counter =
      times.front() < std::chrono::seconds(1'000'000'000) &&
      times.back() - times.front() < std::ssize(times) * std::chrono::milliseconds(5);
  return is_counter ? std::vector<Time>() : times;
}

std::optional<fs::path> find_time_file(const Sequence& sequence) {
  if (std::optional<fs::path> file = find_file(sequence.folder, "times.txt")) return file;
  // KITTI raw and KITTI-360.
  const fs::path scan_directory = absolute(sequence.scans[0]).lexically_normal().parent_path();
  return scan_directory.filename() == "data"
             ? find_file(scan_directory.parent_path(), "timestamps.txt")
             : std::nullopt;
}

}  // namespace

void set_sensor_axes(std::string_view data_set, Sequence& sequence) {
  // The azimuth of the vehicle's +x in the LiDAR's frame, in degrees, from each extrinsic.
  constexpr std::array<std::pair<std::string_view, float>, 4> kForwardAzimuths{
      {{"mulran", -179.6654F}, {"boreas", 46.9F}, {"nuscenes", 90}, {"snail-radar", -90}}};
  if (has_z_down(data_set)) sequence.up = {0, 0, -1};
  for (const auto& [name, degrees] : kForwardAzimuths) {
    if (name == data_set)
      sequence.forward = {std::cos(degrees * kDegree), std::sin(degrees * kDegree), 0};
  }
}

std::vector<Time> read_scan_times(const Sequence& sequence) {
  const std::optional<fs::path> file = find_time_file(sequence);
  if (!file) return parse_times_from_names(sequence.scans);
  return with_path_context(*file, [&] {
    const std::vector<Time> all_times = parse_times(read_file(*file, kMaxTableBytes));
    std::vector<Time> times;
    for (const std::size_t row : select_table_rows(sequence.scans, all_times.size()))
      times.push_back(all_times[row]);
    return times;
  });
}

std::vector<fs::path> list_sequence_paths(const Sequence& sequence) {
  if (!is_directory(sequence.folder) || sequence.scans.empty()) return {};
  std::vector<fs::path> paths = list_default_pose_files(sequence);
  paths.push_back(sequence.folder);
  if (const std::optional<fs::path> file = find_time_file(sequence)) paths.push_back(*file);
  if (sequence.layout == "nuscenes") {
    for (const char* name : {"samples", "sweeps"})
      paths.push_back(sequence.folder.parent_path() / name);
  }
  return paths;
}

Sequence read_sequence(const fs::path& folder, const SequenceOptions& options) try {
  if (const auto tables = find_nuscenes_tables(absolute(folder).lexically_normal())) {
    Sequence sequence = read_nuscenes(*tables, options.select);
    set_sensor_axes("nuscenes", sequence);
    return sequence;
  }
  if (!options.select.empty())
    throw_error("{}: is not nuScenes, so there is nothing to select", folder.string());
  Sequence sequence{.folder = folder, .scans = find_scans(folder)};
  detect_layout(sequence);
  sequence.format = detect_scan_format(sequence.scans[0], options.format);
  if (sequence.format == "pcd") sequence.format = detect_pcd_format(sequence.scans);
  set_sensor_axes(sequence.layout == "snail-radar" ? sequence.layout : sequence.format, sequence);
  sequence.times = read_scan_times(sequence);
  return sequence;
} catch (const fs::filesystem_error& error) {
  throw_error("{}: cannot be read: {}", folder.string(), error.code().message());
}

}  // namespace polarloc
