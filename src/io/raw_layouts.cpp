#include "io/raw_layouts.hpp"

#include <fmt/ranges.h>

#include <Eigen/Core>
#include <cmath>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/median.hpp"
#include "io/text.hpp"
#include "preprocess/point_kernels.hpp"

namespace polarloc {
namespace {

struct Layout {
  std::size_t record_size;
  std::optional<Column> intensity = {};
  std::optional<Column> time = {};
  Column x = {'F', 4};  ///< y and z follow it.
};

/// HeLiPR's Aeva records gained an intensity after this time.
constexpr std::int64_t kAevaUpgradeTime = 1'691'936'557'946'849'179;

Layout select_aeva_layout(std::size_t bytes, std::string_view stem) {
  const std::optional<std::int64_t> time = parse_number<std::int64_t>(stem);
  const bool has_time = time && *time > kAevaUpgradeTime / 2;
  if (!has_time && bytes % 25 == 0 && bytes % 29 == 0)
    throw_error("could have either Aeva layout; name it by its time in nanoseconds");
  const bool is_upgraded = has_time ? *time > kAevaUpgradeTime : bytes % 29 == 0;
  return {is_upgraded ? 29U : 25U, Column{'F', 4, 12}, Column{'I', 4, 20}};
}

constexpr std::size_t kMaxFloatColumnCount = 64;

/// float32xN or float64xN: x, y, z, then intensity if N > 3.
std::optional<Layout> parse_float_layout(std::string_view format) {
  if (!format.starts_with("float32x") && !format.starts_with("float64x")) return std::nullopt;
  const std::size_t size = format.starts_with("float32x") ? 4 : 8;
  const std::size_t column_count = parse_number<std::size_t>(format.substr(8)).value_or(0);
  if (column_count < 3 || column_count > kMaxFloatColumnCount)
    throw_error("format {:?} must have 3 to {} columns", format, kMaxFloatColumnCount);
  Layout layout{.record_size = size * column_count, .x = {'F', size}};
  if (column_count > 3) layout.intensity = Column{'F', size, 3 * size};
  return layout;
}

std::string list_formats() {
  return fmt::format("{}, or float32xN or float64xN for N columns", fmt::join(kRawFormats, ", "));
}

Layout select_layout(std::string_view format, std::size_t bytes, std::string_view stem) {
  constexpr Column kFourthFloat{'F', 4, 12};
  if (format == "kitti" || format == "mulran" || format == "oxford") return {16, kFourthFloat};
  if (format == "nclt") return {8, Column{'U', 1, 6}, std::nullopt, Column{'U', 2}};
  if (format == "nuscenes") return {20, kFourthFloat};
  if (format == "boreas") return {24, kFourthFloat, Column{'F', 4, 20}};
  if (format == "helipr-ouster") return {26, kFourthFloat, Column{'U', 4, 16}};
  if (format == "helipr-velodyne") return {22, kFourthFloat, Column{'F', 4, 18}};
  if (format == "helipr-avia") return {19, Column{'U', 1, 12}, Column{'U', 4, 15}};
  if (format == "helipr-aeva") return select_aeva_layout(bytes, stem);
  if (const std::optional<Layout> layout = parse_float_layout(format)) return *layout;
  throw_error("format {:?} of a .bin is not one of {}", format, list_formats());
}

[[noreturn]] void throw_wrong_layout(std::string_view format, const std::string& evidence) {
  throw_error("is truncated or not in the {} layout: {}. Give its `format`: {}", format, evidence,
              list_formats());
}

std::size_t count_records(std::size_t bytes, std::size_t record_size, std::string_view format,
                          const Limits& limits) {
  if (bytes % record_size != 0)
    throw_wrong_layout(format, fmt::format("{} bytes is not a multiple of the {}-byte point size",
                                           bytes, record_size));
  check_point_count(bytes / record_size, limits);
  return bytes / record_size;
}

/// Records of five or six floats, read as four, are correlated only at a lag of 5 or 3 points.
bool has_misaligned_period(const Scan& scan) {
  constexpr std::size_t kSampleCount = 300;
  if (scan.size() < kSampleCount) return false;
  const auto compute_median_change = [&](std::size_t lag) {
    std::vector<float> changes;
    for (std::size_t i = 0; i < kSampleCount; ++i) {
      const std::size_t index = i * (scan.size() - lag) / kSampleCount;
      const float change =
          (Eigen::Vector3f(&scan[index].x) - Eigen::Vector3f(&scan[index + lag].x)).norm();
      changes.push_back(std::isfinite(change) ? change : 0);
    }
    return median(changes);
  };
  return std::min(compute_median_change(3), compute_median_change(5)) <
         compute_median_change(1) / 4;
}

/// In the wrong layout, integers decode as extreme floats, and coordinates decode as intensities,
/// half of them negative. The Aeva's reflectivity, or a radar's cross section, can be negative too.
void check_plausibility(const Scan& scan, std::string_view format) {
  constexpr std::size_t kSampleCount = 500;
  const auto is_extreme = [](float value) {
    return std::isfinite(value) && value != 0 &&
           (std::abs(value) > 1e7F || std::abs(value) < 1e-25F);
  };
  const bool allows_negative_intensity = format == "helipr-aeva" || format.starts_with("float");
  std::size_t sample_count = 0;
  std::size_t implausible_count = 0;
  // A step that shares a factor with the true record's length would sample only aligned records.
  for (std::size_t i = 0; i < scan.size();
       i += 1 + scan.size() / kSampleCount + ++sample_count % 2) {
    const Point& p = scan[i];
    implausible_count += is_extreme(p.x) || is_extreme(p.y) || is_extreme(p.z) ||
                                 (p.intensity < 0 && !allows_negative_intensity)
                             ? 1
                             : 0;
  }
  if (implausible_count * 20 > sample_count || (format == "kitti" && has_misaligned_period(scan)))
    throw_wrong_layout(format, "its values are implausible");
}

}  // namespace

std::string detect_raw_format(const std::filesystem::path& file) {
  const std::filesystem::path directory = absolute(file).lexically_normal().parent_path();
  const std::string name = directory.filename().string();
  const std::string parent_name = directory.parent_path().filename().string();
  if (to_lower_case(file.stem().extension().string()) == ".pcd") return "nuscenes";
  if (name == "velodyne_sync") return "nclt";
  if (name == "velodyne_left" || name == "velodyne_right") return "oxford";
  if (name == "lidar" &&
      (parent_name.starts_with("boreas") || is_directory(directory.parent_path() / "applanix")))
    return "boreas";
  if (parent_name == "LiDAR" &&
      (name == "Ouster" || name == "Velodyne" || name == "Avia" || name == "Aeva")) {
    return "helipr-" + to_lower_case(name);
  }
  return name == "Ouster" ? "mulran" : "kitti";
}

void check_raw_format(std::string_view format) { select_layout(format, 1, {}); }

bool has_z_down(std::string_view format) { return format == "nclt" || format == "oxford"; }

Records parse_raw(std::string_view bytes, std::string_view format, std::string_view stem,
                  const Limits& limits) {
  const Layout layout = select_layout(format, bytes.size(), stem);
  const std::size_t count = count_records(bytes.size(), layout.record_size, format, limits);
  const Column& x = layout.x;
  Columns columns{x, Column{x.type, x.size, x.size}, Column{x.type, x.size, 2 * x.size},
                  layout.intensity, layout.time};
  for (std::optional<Column>& column : columns) {
    if (!column) continue;
    // Oxford has all of x, then all of y, and so on.
    column->stride = format == "oxford" ? column->size : layout.record_size;
    if (format == "oxford") column->offset *= count;
  }
  // Only doubles have precision to preserve with an origin.
  Records records =
      decode_records(bytes, count, columns, x.size == sizeof(double) ? limits : kScanLimits);
  if (format == "nclt") {
    for (Point& p : records.points) {
      for (float* value : {&p.x, &p.y, &p.z}) *value = (*value - 20'000) * 0.005F;
    }
  }
  check_plausibility(records.points, format);
  return records;
}

Records read_kitti(const std::filesystem::path& file, const Limits& limits) {
  InputFile input(file, limits.bytes);
  const std::size_t count = count_records(input.size(), sizeof(Point), "kitti", limits);
  Records records;
  records.points.reserve(count);
  // A block is validated while it is in the cache, and the scan is never filled with zeros.
  constexpr std::size_t kBlockPointCount = 8192;
  thread_local Scan buffer(kBlockPointCount);
  bool is_valid = count > 0;
  while (records.points.size() < count) {
    const std::span block(buffer.data(), std::min(buffer.size(), count - records.points.size()));
    input.read(std::as_writable_bytes(block));
    is_valid = is_valid && are_all_returns(block);
    records.points.insert(records.points.end(), block.data(), block.data() + block.size());
  }
  check_plausibility(records.points, "kitti");
  if (!is_valid) remove_invalid_points(records);
  return records;
}

}  // namespace polarloc
