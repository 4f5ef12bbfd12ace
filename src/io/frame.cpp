#include "polarloc/frame.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "io/records.hpp"

namespace polarloc {
namespace {

static_assert(kScanLimits.points == kMaxScanPointCount);

constexpr double kMaxSweepSeconds = 2;

/// By `PointField::datatype`, which counts from 1.
constexpr std::array<Column, 8> kFieldTypes{
    {{'I', 1}, {'U', 1}, {'I', 2}, {'U', 2}, {'I', 4}, {'U', 4}, {'F', 4}, {'F', 8}}};

Columns find_columns(const PointCloud2& cloud) {
  Columns columns;
  for (const auto& [name, offset, datatype] : cloud.fields) {
    const std::optional<Field> field = parse_field_name(name);
    if (!field) continue;
    if (datatype < 1 || datatype > kFieldTypes.size())
      throw_error("PointCloud2 field {:?} has the unknown datatype {}", name, datatype);
    const Column& type = kFieldTypes[datatype - 1];
    if (offset + type.size > cloud.point_step)
      throw_error("PointCloud2 field {:?} lies beyond its point_step of {}", name,
                  cloud.point_step);
    columns[*field] = {type.type, type.size, offset, cloud.point_step};
  }
  check_coordinates(columns);
  return columns;
}

std::string remove_row_padding(const PointCloud2& cloud, std::size_t row_bytes) {
  const std::size_t required_bytes = std::size_t{cloud.row_step} * (cloud.height - 1) + row_bytes;
  if (cloud.data.size() < required_bytes)
    throw_truncated(cloud.data.size(), required_bytes, "bytes");
  std::string packed;
  for (std::size_t row = 0; row < cloud.height; ++row)
    packed += cloud.data.substr(row * cloud.row_step, row_bytes);
  return packed;
}

Records decode_cloud_records(const PointCloud2& cloud) {
  if (cloud.is_bigendian)
    throw_error("PointCloud2 is big-endian; polarloc reads little-endian clouds");
  const std::size_t point_count = std::size_t{cloud.height} * cloud.width;
  if (point_count == 0) return {};
  check_point_count(point_count, kScanLimits);
  // Some drivers leave row_step at zero.
  const std::size_t row_bytes = std::size_t{cloud.width} * cloud.point_step;
  const bool is_padded = cloud.height > 1 && cloud.row_step > row_bytes;
  const std::string packed = is_padded ? remove_row_padding(cloud, row_bytes) : "";
  return decode_records(is_padded ? packed : cloud.data, point_count, find_columns(cloud),
                        kScanLimits);
}

}  // namespace

std::vector<float> convert_point_times(std::span<const double> raw_times, Time scan_time) {
  if (raw_times.empty() ||
      !std::ranges::all_of(raw_times, [](double time) { return std::isfinite(time); })) {
    return {};
  }
  const auto [first, last] = std::ranges::minmax(raw_times);
  if (!std::isfinite(last - first)) return {};
  double seconds_per_unit = 1;
  while ((last - first) * seconds_per_unit > kMaxSweepSeconds) seconds_per_unit /= 1000;
  const double tolerance = (last - first) / 10;
  const auto is_in_sweep = [&](double time) {
    return time >= first - tolerance && time <= last + tolerance;
  };
  double origin = std::chrono::duration<double>(scan_time).count() / seconds_per_unit;
  if (is_in_sweep(0)) origin = 0;
  if (!is_in_sweep(origin)) origin = std::midpoint(first, last);

  std::vector<float> times(raw_times.size());
  std::ranges::transform(raw_times, times.begin(), [&](double time) {
    return static_cast<float>((time - origin) * seconds_per_unit);
  });
  return times;
}

Frame decode_point_cloud2(const PointCloud2& cloud, const Stamp& stamp) {
  Records records = decode_cloud_records(cloud);
  if (records.points.empty()) throw_error("PointCloud2 is empty: it has no points");
  remove_invalid_points(records);
  return {stamp, std::move(records.points), convert_point_times(records.times, stamp.time)};
}

RadarScan decode_radar_point_cloud2(const PointCloud2& cloud, RadarKind kind) {
  if (kind == RadarKind::kScanning)
    throw_error("a scanning radar gives an image; read a PointCloud2 with `radar`=4d or chip");
  Records records = decode_cloud_records(cloud);
  if (!records.points.empty()) remove_invalid_points(records);
  return {
      .kind = kind, .detections = std::move(records.points), .doppler = std::move(records.doppler)};
}

}  // namespace polarloc
