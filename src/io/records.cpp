#include "io/records.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>

#include "core/errors.hpp"
#include "io/text.hpp"
#include "preprocess/point_kernels.hpp"

namespace polarloc {
namespace {

static_assert(std::endian::native == std::endian::little, "scan and map files are little-endian");

constexpr std::array kMembers{&Point::x, &Point::y, &Point::z, &Point::intensity};
constexpr std::array kFields{kX, kY, kZ, kIntensity, kTime, kDoppler};
/// A float resolves a millimetre up to here.
constexpr double kMaxPreciseCoordinate = 8192;

/// Decodes the column if its type is `T`, and returns whether it is.
template <typename T>
bool try_decode_column(std::string_view bytes, const Column& column, Field field,
                       Records& records) {
  constexpr char kInteger = std::is_signed_v<T> ? 'I' : 'U';
  if (column.type != (std::is_floating_point_v<T> ? 'F' : kInteger) || column.size != sizeof(T))
    return false;
  const auto for_each_value = [source = &bytes[column.offset], stride = column.stride,
                               count = records.points.size()](const auto& store) {
    for (std::size_t i = 0; i < count; ++i) {
      T value;
      std::memcpy(&value, source + i * stride, sizeof(T));
      store(i, value);
    }
  };
  // The first two cases are `Records::set_value` without its branches, for the columns of a scan.
  if (field == kTime) {
    for_each_value([&](std::size_t i, T value) { records.times[i] = static_cast<double>(value); });
  } else if (field == kIntensity ||
             (field <= kZ && !records.is_origin_pending[field] && records.origin[field] == 0)) {
    for_each_value([points = records.points.data(), member = kMembers[field]](
                       std::size_t i, T value) { points[i].*member = static_cast<float>(value); });
  } else {
    for_each_value(
        [&](std::size_t i, T value) { records.set_value(i, field, static_cast<double>(value)); });
  }
  return true;
}

template <typename... Types>
void decode_column(std::string_view bytes, const Column& column, Field field, Records& records) {
  if (!(try_decode_column<Types>(bytes, column, field, records) || ...)) {
    throw_error("a field of type {:?} cannot have size {}", column.type, column.size);
  }
}

}  // namespace

std::optional<Field> parse_field_name(std::string_view name) {
  static const std::array<std::vector<std::string_view>, kFieldCount> spellings{
      {{"x", "//x"},
       {"y"},
       {"z"},
       {"intensity", "scalar_intensity", "i"},
       {"t", "time", "timestamp", "time_stamp", "offset_time"},
       {"doppler", "doppler_velocity", "v_doppler_mps", "radial_velocity", "range_rate", "v_r",
        "velocity"}}};
  const std::string lower = to_lower_case(name);
  for (const Field field : kFields) {
    if (std::ranges::contains(spellings[field], lower)) return field;
  }
  return std::nullopt;
}

void Records::set_value(std::size_t point, Field field, double value) {
  if (field == kTime) {
    times[point] = value;
    return;
  }
  if (field == kDoppler) {
    doppler[point] = static_cast<float>(value);
    return;
  }
  if (field != kIntensity) {
    if (is_origin_pending[field] && std::isnormal(value)) {
      origin[field] = std::trunc(value / kMaxPreciseCoordinate) * kMaxPreciseCoordinate;
      is_origin_pending[field] = false;
      for (Point& earlier : std::span(points).first(point))
        earlier.*kMembers[field] -= static_cast<float>(origin[field]);
    }
    value -= origin[field];
  }
  points[point].*kMembers[field] = static_cast<float>(value);
}

void remove_invalid_points(Records& records) {
  if (records.points.empty()) throw_error("is empty: it has no points");
  if (are_all_returns(records.points)) return;
  const auto remove_invalid_values = [&](auto& values) {
    std::size_t valid_count = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (is_return(records.points[i])) values[valid_count++] = values[i];
    }
    values.resize(valid_count);
  };
  remove_invalid_values(records.times);
  remove_invalid_values(records.doppler);
  const std::size_t removed_count = std::erase_if(records.points, std::not_fn(is_return));
  if (records.points.empty())
    throw_error("has no valid point: all {} are NaN, infinite or (0, 0, 0)", removed_count);
}

void check_point_count(std::size_t count, const Limits& limits) {
  if (count > limits.points) throw_error("has {} points; the limit is {}", count, limits.points);
}

void check_coordinates(const Columns& columns) {
  for (const Field field : {kX, kY, kZ}) {
    if (!columns[field]) throw_error("has no field named {}", "xyz"[field]);
  }
}

void throw_truncated(std::size_t actual, std::size_t expected, std::string_view unit) {
  throw_error("is truncated: it has {} of the {} {} that its header declares; copy it again",
              actual, expected, unit);
}

Records decode_records(std::string_view bytes, std::size_t count, const Columns& columns,
                       const Limits& limits) {
  if (count == 0) return {};
  for (const std::optional<Column>& column : columns) {
    if (!column) continue;
    if (column->stride > kScanLimits.bytes)
      throw_error("declares {} bytes for each point", column->stride);
    const std::size_t required_bytes = column->offset + (count - 1) * column->stride + column->size;
    if (bytes.size() < required_bytes) throw_truncated(bytes.size(), required_bytes, "bytes");
  }
  Records records = Records::create(limits);
  records.points.resize(count);
  if (columns[kTime]) records.times.resize(count);
  if (columns[kDoppler]) records.doppler.resize(count);
  for (const Field field : kFields) {
    if (const std::optional<Column>& column = columns[field]) {
      decode_column<float, double, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t,
                    std::int8_t, std::int16_t, std::int32_t, std::int64_t>(bytes, *column, field,
                                                                           records);
    }
  }
  return records;
}

void decode_row(const RowReader& rows, std::size_t field_count, const Columns& columns,
                Records& records) {
  rows.check_field_count(field_count);
  records.points.emplace_back();
  if (columns[kTime]) records.times.emplace_back();
  if (columns[kDoppler]) records.doppler.emplace_back();
  for (const Field field : kFields) {
    if (const std::optional<Column>& column = columns[field]) {
      records.set_value(records.points.size() - 1, field, rows.get_number<double>(column->offset));
    }
  }
}

}  // namespace polarloc
