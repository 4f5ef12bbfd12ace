#include "io/scan_file.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "io/parsers.hpp"
#include "io/point_frame.hpp"
#include "io/raw_layouts.hpp"
#include "io/text.hpp"
#include "polarloc/inspect.hpp"

namespace polarloc {
namespace {

namespace fs = std::filesystem;

struct FileType {
  std::string_view extension;
  std::string_view format;
  Records (*parse)(std::string_view, const Limits&);
};
constexpr std::array<FileType, 9> kFileTypes{{{".bin", "", nullptr},
                                              {".pcd", "pcd", parse_pcd},
                                              {".ply", "ply", parse_ply},
                                              {".npy", "npy", parse_npy},
                                              {".las", "las", parse_las},
                                              {".laz", "las", parse_las},
                                              {".csv", "text", parse_text_points},
                                              {".txt", "text", parse_text_points},
                                              {".xyz", "text", parse_text_points}}};

const FileType* find_file_type(const fs::path& file) {
  const auto* const type =
      std::ranges::find(kFileTypes, to_lower_case(file.extension().string()), &FileType::extension);
  return type == kFileTypes.end() ? nullptr : type;
}

/// Without the invalid points.
Records read_records(const fs::path& file, std::string_view format, const Limits& limits) {
  if (InputFile(file, limits.bytes).size() == 0) throw_error("is empty");
  const FileType* const type = find_file_type(file);
  if (to_lower_case(file.extension().string()) == ".png")
    throw_error("is an image; locate it with `radar`=scanning");
  if (type == nullptr)
    throw_error(
        "is not a scan: polarloc reads .bin, .pcd, .ply, .las, .laz, .npy, .csv, .txt and .xyz");
  const std::string raw_format = type->parse == nullptr ? detect_scan_format(file, format) : "";
  if (raw_format == "kitti") return read_kitti(file, limits);
  const std::string bytes = read_file(file, limits.bytes);
  Records records = type->parse == nullptr
                        ? parse_raw(bytes, raw_format, file.stem().string(), limits)
                        : type->parse(bytes, limits);
  remove_invalid_points(records);
  return records;
}

Records read_valid_records(const fs::path& file, std::string_view format, const Limits& limits) {
  return with_path_context(file, [&] { return read_records(file, format, limits); });
}

/// World coordinates can be too large for floats until the sensor's position is subtracted.
constexpr Limits kWorldScanLimits{
    .points = kScanLimits.points, .bytes = kScanLimits.bytes, .has_large_coordinates = true};

/// Reads only the header.
std::optional<Eigen::Isometry3d> read_pcd_viewpoint(const fs::path& file) {
  constexpr std::size_t kMaxHeaderBytes = 1 << 14;
  InputFile input(file, kScanLimits.bytes);
  std::string header(std::min(input.size(), kMaxHeaderBytes), '\0');
  input.read(std::as_writable_bytes(std::span(header)));
  return parse_pcd_viewpoint(header);
}

}  // namespace

bool is_scan_file(const fs::path& file) {
  return find_file_type(file) != nullptr && !file.filename().string().starts_with('.');
}

bool is_text_file(const fs::path& file) {
  return is_scan_file(file) && find_file_type(file)->format == "text";
}

void check_scan_format(std::string_view format) {
  if (format != kPcdWorldFormat && format != kPcdSensorFormat) check_raw_format(format);
}

std::string detect_scan_format(const fs::path& file, std::string_view format) {
  const FileType* const type = find_file_type(file);
  if (type == nullptr || type->parse == nullptr)
    return format.empty() ? detect_raw_format(file) : std::string(format);
  const bool is_pcd_variant = format == kPcdWorldFormat || format == kPcdSensorFormat;
  return std::string(type->format == "pcd" && is_pcd_variant ? format : type->format);
}

std::string detect_pcd_format(const std::vector<fs::path>& scans) {
  std::vector<PosedScan> samples;
  for (const std::size_t index : select_sample_indices(scans.size())) {
    try {
      if (const std::optional<Eigen::Isometry3d> viewpoint = read_pcd_viewpoint(scans[index]))
        samples.push_back({read_scan(scans[index], kPcdSensorFormat), *viewpoint});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): reading that scan reports it
    }
  }
  const PointFrame frame = classify_point_frame(samples);
  if (frame == PointFrame::kUnknown) return "pcd";
  return std::string(frame == PointFrame::kWorld ? kPcdWorldFormat : kPcdSensorFormat);
}

Records read_timed_scan(const fs::path& file, std::string_view format) {
  Records records = read_valid_records(file, format, kScanLimits);
  if (!records.viewpoint || format == kPcdSensorFormat) return records;
  if (format != kPcdWorldFormat) {
    const std::vector<PosedScan> samples{{records.points, *records.viewpoint}};
    if (classify_point_frame(samples) != PointFrame::kWorld) return records;
  }
  return read_world_frame_scan(file, format, *records.viewpoint);
}

Records read_world_frame_scan(const fs::path& file, std::string_view format,
                              const Eigen::Isometry3d& T_world_sensor) {
  Records records = read_valid_records(file, format, kWorldScanLimits);
  const Eigen::Translation3d T_world_points{Eigen::Vector3d(records.origin.data())};
  transform_points(T_world_sensor.inverse() * T_world_points, records.points);
  return {.points = std::move(records.points), .times = std::move(records.times)};
}

Records read_merged_cloud(const fs::path& file, std::string_view format) {
  return read_valid_records(file, format, kMergedCloudLimits);
}

Scan read_scan(const fs::path& file, std::string_view format) {
  return read_timed_scan(file, format).points;
}

}  // namespace polarloc
