#include "io/scan_directory.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "core/errors.hpp"
#include "io/scan_file.hpp"
#include "io/text.hpp"

namespace polarloc {
namespace {

namespace fs = std::filesystem;

/// The LiDAR directories of the public data sets, which have other sensors' directories too.
constexpr std::array kDataSetDirectories{
    "velodyne", "velodyne_sync", "velodyne_points/data", "sensor_data/Ouster", "lidar", "xt32"};

/// A key whose lexicographic order is the natural order of `name`. Each run of digits is padded to
/// one width, except the fraction in a name like 12.25, which is a time and comes before 12.5.
std::string create_sort_key(const std::string& name) {
  constexpr std::size_t kWidth = 32;
  const bool is_decimal = name.find_first_not_of("0123456789.") == std::string::npos &&
                          std::ranges::count(name, '.') == 1;
  std::string key;
  for (std::size_t i = 0; i < name.size();) {
    const std::size_t digit_count =
        std::min(name.find_first_not_of("0123456789", i), name.size()) - i;
    if (digit_count > 0 && !(is_decimal && i > 0))
      key.append(kWidth - std::min(digit_count, kWidth), '0');
    key += name.substr(i, std::max<std::size_t>(digit_count, 1));
    i += std::max<std::size_t>(digit_count, 1);
  }
  return key;
}

using Files = std::vector<fs::path>;

/// In natural order.
template <typename Predicate>
Files list_files(const fs::path& directory, const Predicate& is_included) {
  std::vector<std::pair<std::string, fs::path>> keyed_files;
  for (const auto& entry : fs::directory_iterator(directory)) {
    if (is_included(entry.path()))
      keyed_files.emplace_back(create_sort_key(entry.path().stem().string()), entry.path());
  }
  std::ranges::sort(keyed_files);
  Files files;
  for (auto& [key, path] : keyed_files) files.push_back(std::move(path));
  return files;
}

bool is_numbered(const fs::path& file) {
  return file.stem().string().find_first_of("0123456789") != std::string::npos;
}

/// Whether the name is one that SLAM systems give to a merged map or to a cloud of poses.
bool is_slam_product(const fs::path& file) {
  const std::string stem = to_lower_case(file.stem().string());
  return stem == "scans" ||
         std::ranges::any_of(std::array{"map", "merged", "global", "trajectory", "transformations"},
                             [&](const char* word) { return stem.contains(word); });
}

Files list_scans(const fs::path& directory, bool is_text) {
  Files scans = list_files(directory, [&](const fs::path& file) {
    // Tables such as times.txt have no digit in their names.
    return is_scan_file(file) && is_text_file(file) == is_text && (is_numbered(file) || !is_text);
  });
  const auto is_numbered_scan = [](const fs::path& file) {
    return is_numbered(file) && !is_slam_product(file);
  };
  if (2 * std::ranges::count_if(scans, is_numbered_scan) > std::ssize(scans))
    std::erase_if(scans, is_slam_product);
  return scans;
}

/// The scans of the subdirectory named `scans` in any case, or of the only one that has scans.
/// Other subdirectories are searched only if `is_required`.
Files list_subdirectory_scans(const fs::path& directory, bool is_text, bool is_required) {
  const std::optional<fs::path> named = find_file(directory, "scans");
  Files scans = named && is_directory(*named) ? list_scans(*named, is_text) : Files();
  if (!scans.empty() || !is_required) return scans;
  std::vector<std::string> candidates;
  for (const fs::path& subdirectory :
       list_files(directory, [](const fs::path& path) { return is_directory(path); })) {
    if (Files files = list_scans(subdirectory, is_text); !files.empty()) {
      scans = std::move(files);
      candidates.push_back(subdirectory.string());
    }
  }
  if (candidates.size() > 1) {
    throw_error("{}: has scans in several subdirectories; give one of {}", directory.string(),
                fmt::join(candidates, ", "));
  }
  return scans;
}

Files select_scans(const fs::path& directory, bool is_text) {
  Files scans;
  for (const char* name : kDataSetDirectories) {
    if (scans.empty() && is_directory(directory / name))
      scans = list_scans(directory / name, is_text);
  }
  if (scans.size() > 1) return scans;
  if (scans.empty()) scans = list_scans(directory, is_text);
  // A SLAM system writes its merged maps beside the directory of its keyframes.
  const bool are_merged_maps = std::ranges::all_of(scans, is_slam_product);
  const bool is_series =
      scans.size() > 1 && !are_merged_maps && std::ranges::all_of(scans, is_numbered);
  const bool is_helipr =
      is_directory(directory / "LiDAR") && list_scans(directory / "LiDAR", is_text).empty();
  Files nested =
      list_subdirectory_scans(is_helipr ? directory / "LiDAR" : directory, is_text, !is_series);
  const bool is_nested_series = nested.size() > 1 && std::ranges::all_of(nested, is_numbered);
  return nested.size() > scans.size() || (!is_series && is_nested_series) ? nested : scans;
}

/// The frame numbers of scans that are a subset of a longer sequence, such as 0, 20 and 52. Empty
/// if the names are not numbers, or have no gaps.
std::vector<std::size_t> parse_frame_numbers(const Files& scans) {
  std::vector<std::size_t> frames;
  for (const fs::path& scan : scans) {
    const std::optional<std::size_t> frame = parse_number<std::size_t>(scan.stem().string());
    if (!frame) return {};
    frames.push_back(*frame);
  }
  if (frames.empty() || !std::ranges::is_sorted(frames) ||
      frames.back() - frames.front() < frames.size())
    return {};
  return frames;
}

}  // namespace

Files find_scans(const fs::path& directory) {
  if (!is_directory(directory)) throw_error("{}: is not a directory", directory.string());
  // Pose files are text too, so text files are scans only if there is no other kind.
  Files scans = select_scans(directory, false);
  if (scans.empty()) scans = select_scans(directory, true);
  if (scans.empty()) throw_error("{}: has no scans, nor has a subdirectory", directory.string());
  const std::string extension = to_lower_case(scans[0].extension().string());
  for (const fs::path& scan : scans) {
    if (to_lower_case(scan.extension().string()) != extension) {
      throw_error("{}: mixes {} and {} scans; use one format in a directory",
                  scan.parent_path().string(), extension, scan.extension().string());
    }
  }
  return scans;
}

std::vector<fs::path> find_cloud_tiles(const fs::path& directory) {
  Files tiles = list_files(
      directory, [](const fs::path& file) { return is_scan_file(file) && !is_text_file(file); });
  if (tiles.empty()) tiles = list_scans(directory, true);
  if (tiles.empty()) throw_error("{}: has no point cloud files", directory.string());
  return tiles;
}

bool has_scans(const fs::path& directory) {
  return !std::ranges::all_of(select_scans(directory, false), is_slam_product);
}

Files find_images(const fs::path& directory) {
  return list_files(directory, [](const fs::path& file) {
    return to_lower_case(file.extension().string()) == ".png" &&
           !file.filename().string().starts_with('.');
  });
}

std::optional<fs::path> find_file(const fs::path& directory, std::string_view name) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(directory, ignored)) {
    if (to_lower_case(entry.path().filename().string()) == name) return entry.path();
  }
  return std::nullopt;
}

std::vector<std::size_t> select_table_rows(const Files& scans, std::size_t row_count) {
  std::vector<std::size_t> frames(scans.size());
  std::ranges::iota(frames, 0);
  if (row_count == scans.size()) return frames;
  frames = parse_frame_numbers(scans);
  if (frames.empty() || frames.back() >= row_count)
    throw_error("has {} rows for {} scans, expected one for each", row_count, scans.size());
  return frames;
}

}  // namespace polarloc
