#include <lzf.h>

#include <algorithm>
#include <cstring>

#include "core/errors.hpp"
#include "io/parsers.hpp"
#include "io/text.hpp"

namespace polarloc {
namespace {

/// LZF's best case is 264 bytes from 3.
constexpr std::size_t kMaxLzfRatio = 88;

struct PcdHeader {
  std::vector<std::string> names;
  std::vector<std::size_t> sizes;
  std::vector<std::size_t> counts;
  std::string types;
  std::size_t point_count = 0;
  std::optional<Eigen::Isometry3d> viewpoint;
  std::string encoding;
};

/// x y z qw qx qy qz. Some writers leave all seven at zero, which means no viewpoint.
std::optional<Eigen::Isometry3d> read_viewpoint(const RowReader& rows) {
  Eigen::Matrix<double, 7, 1> values;
  for (int i = 0; i < values.size(); ++i) values[i] = rows.get_number<double>(i + 1);
  const Eigen::Quaterniond rotation(values[3], values[4], values[5], values[6]);
  if (!values.allFinite() || std::abs(rotation.norm() - 1) > 0.02) return std::nullopt;
  const Eigen::Isometry3d pose = Eigen::Translation3d(values.head<3>()) * rotation.normalized();
  return pose.matrix().isIdentity(1e-9) ? std::nullopt : std::optional(pose);
}

PcdHeader read_pcd_header(RowReader& rows) {
  PcdHeader header;
  std::size_t grid_size = 1;
  std::optional<std::size_t> points;
  while (header.encoding.empty()) {
    if (!rows.read_row() || rows.line_number() > kMaxHeaderLines) {
      throw_error("has no DATA line, so it is truncated or not a PCD file");
    }
    const std::string key = to_lower_case(rows.fields()[0]);
    if (key == "viewpoint" && rows.fields().size() == 8) header.viewpoint = read_viewpoint(rows);
    for (std::size_t i = 1; i < rows.fields().size(); ++i) {
      const std::string_view value = rows.fields()[i];
      if (key == "fields") header.names.emplace_back(value);
      if (key == "size") header.sizes.push_back(rows.get_number<std::uint8_t>(i));
      if (key == "count") header.counts.push_back(rows.get_number<std::uint16_t>(i));
      if (key == "type") header.types += value.substr(0, 1);
      if (key == "width" || key == "height") grid_size *= rows.get_number<std::uint32_t>(i);
      if (key == "points") points = rows.get_number<std::size_t>(i);
      if (key == "data") header.encoding = to_lower_case(value);
    }
  }
  // Some writers leave WIDTH and HEIGHT at zero, so POINTS comes first.
  header.point_count = points.value_or(grid_size);
  const std::size_t field_count = header.names.size();
  if (header.counts.empty()) header.counts.assign(field_count, 1);
  if (header.sizes.size() != field_count || header.types.size() != field_count ||
      header.counts.size() != field_count) {
    throw_error("its FIELDS, SIZE, TYPE and COUNT lines differ in length");
  }
  return header;
}

struct PcdLayout {
  Columns columns;
  std::size_t record_size = 0;
};

/// Offsets are in bytes, or in values for ascii.
PcdLayout compute_layout(const PcdHeader& header) {
  PcdLayout layout;
  for (std::size_t i = 0; i < header.names.size(); ++i) {
    const std::size_t width = header.counts[i] * (header.encoding == "ascii" ? 1 : header.sizes[i]);
    if (const std::optional<Field> field = parse_field_name(header.names[i]); field && width > 0) {
      layout.columns[*field] = {header.types[i], header.sizes[i], layout.record_size, width};
    }
    layout.record_size += width;
  }
  check_coordinates(layout.columns);
  // Compressed data has all of the first field, then all of the second, and so on.
  for (std::optional<Column>& column : layout.columns) {
    if (column && header.encoding == "binary_compressed") {
      column->offset *= header.point_count;
    } else if (column) {
      column->stride = layout.record_size;
    }
  }
  return layout;
}

Records read_ascii(RowReader& rows, std::size_t points, const PcdLayout& layout,
                   const Limits& limits) {
  Records records = Records::create(limits);
  while (rows.read_row()) {
    if (records.points.size() == points)
      throw_error("line {}: more points than the header's {}", rows.line_number(), points);
    decode_row(rows, layout.record_size, layout.columns, records);
  }
  if (records.points.size() < points) throw_truncated(records.points.size(), points, "points");
  return records;
}

std::string decompress_points(std::string_view data, std::size_t expected, std::size_t limit) {
  std::array<std::uint32_t, 2> sizes{};
  if (data.size() < sizeof(sizes)) throw_truncated(data.size(), sizeof(sizes), "bytes");
  std::memcpy(sizes.data(), data.data(), sizeof(sizes));
  data.remove_prefix(sizeof(sizes));
  const auto [compressed_size, uncompressed_size] = sizes;
  if (data.size() < compressed_size)
    throw_truncated(data.size(), compressed_size, "compressed bytes");
  if (uncompressed_size != expected ||
      uncompressed_size > std::min(limit, kMaxLzfRatio * compressed_size)) {
    throw_error("is corrupt: {} compressed bytes declare {} uncompressed, expected {}",
                compressed_size, uncompressed_size, expected);
  }
  std::string bytes(uncompressed_size, '\0');
  if (lzf_decompress(&data.front(), compressed_size, bytes.data(), uncompressed_size) !=
      uncompressed_size) {
    throw_error("is corrupt: its points do not decompress");
  }
  return bytes;
}

Records read_points(RowReader& rows, const PcdHeader& header, const Limits& limits) {
  check_point_count(header.point_count, limits);
  const PcdLayout layout = compute_layout(header);
  if (header.point_count == 0) return {};
  if (header.encoding == "ascii") return read_ascii(rows, header.point_count, layout, limits);
  if (layout.record_size > kScanLimits.bytes)
    throw_error("declares {} bytes for each point", layout.record_size);
  const std::size_t size = header.point_count * layout.record_size;
  if (header.encoding == "binary_compressed") {
    return decode_records(decompress_points(rows.remainder(), size, limits.bytes),
                          header.point_count, layout.columns, limits);
  }
  if (header.encoding != "binary") {
    throw_error("DATA {:?} is not ascii, binary or binary_compressed", header.encoding);
  }
  if (rows.remainder().size() < size) throw_truncated(rows.remainder().size(), size, "bytes");
  return decode_records(rows.remainder(), header.point_count, layout.columns, limits);
}

}  // namespace

Records parse_pcd(std::string_view bytes, const Limits& limits) {
  RowReader rows(bytes);
  const PcdHeader header = read_pcd_header(rows);
  Records records = read_points(rows, header, limits);
  records.viewpoint = header.viewpoint;
  return records;
}

std::optional<Eigen::Isometry3d> parse_pcd_viewpoint(std::string_view bytes) {
  RowReader rows(bytes);
  return read_pcd_header(rows).viewpoint;
}

}  // namespace polarloc
