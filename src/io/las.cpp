#include <cstring>
#include <memory>
#include <sstream>

#include "core/errors.hpp"
#include "io/las_units.hpp"
#include "io/parsers.hpp"

// The header names `istream` without its namespace.
using std::istream;
using std::ostream;
#include <laszip/laszip_api.h>

namespace polarloc {
namespace {

constexpr std::size_t kMinHeaderSize = 227;
constexpr std::size_t kMinVariableRecordSize = 54;

/// LASzip allocates by these counts before it reads what they count.
void check_header(std::string_view bytes) {
  if (!bytes.starts_with("LASF") || bytes.size() < kMinHeaderSize)
    throw_error("is truncated or not a LAS file");
  std::uint16_t header_size = 0;
  std::uint32_t point_data_offset = 0;
  std::uint32_t variable_record_count = 0;
  std::memcpy(&header_size, &bytes[94], sizeof(header_size));
  std::memcpy(&point_data_offset, &bytes[96], sizeof(point_data_offset));
  std::memcpy(&variable_record_count, &bytes[100], sizeof(variable_record_count));
  if (header_size < kMinHeaderSize || point_data_offset > bytes.size() ||
      point_data_offset < header_size + variable_record_count * kMinVariableRecordSize) {
    throw_error("is truncated or corrupt: its header does not fit its size");
  }
  // By point format. LASzip would print a warning and guess.
  constexpr std::array<std::uint16_t, 11> kMinRecordSizes{20, 28, 26, 34, 57, 63,
                                                          30, 36, 38, 59, 67};
  const std::size_t format = bytes[104] & 0x3f;
  std::uint16_t record_size = 0;
  std::memcpy(&record_size, &bytes[105], sizeof(record_size));
  if (format >= kMinRecordSizes.size() || record_size < kMinRecordSizes[format])
    throw_error("is corrupt: point format {} cannot have {} bytes", format, record_size);
}

void close_reader(laszip_POINTER reader) {
  laszip_close_reader(reader);
  laszip_destroy(reader);
}

}  // namespace

Records parse_las(std::string_view bytes, const Limits& limits) {
  check_header(bytes);
  std::istringstream stream{std::string(bytes)};
  laszip_POINTER handle = nullptr;
  if (laszip_create(&handle) != 0) throw std::bad_alloc();
  const auto check_status = [&](laszip_I32 result) {
    if (result == 0) return;
    laszip_CHAR* error = nullptr;
    laszip_get_error(handle, &error);
    throw_error("is truncated or corrupt: {}", error);
  };
  laszip_BOOL compressed = 0;
  laszip_header* header = nullptr;
  laszip_point* point = nullptr;
  check_status(laszip_open_reader_stream(handle, stream, &compressed));
  // Not earlier: after a failed open, LASzip can free a pointer that it never set. This leaks
  // instead.
  const std::unique_ptr<void, decltype(&close_reader)> reader(handle, close_reader);
  check_status(laszip_get_header_pointer(handle, &header));
  check_status(laszip_get_point_pointer(handle, &point));
  const std::size_t count = header->number_of_point_records > 0
                                ? header->number_of_point_records
                                : header->extended_number_of_point_records;
  check_point_count(count, limits);

  const std::array<double, 3> metres_per_unit = parse_las_units(bytes);
  Records records = Records::create(limits);
  for (std::size_t i = 0; i < count; ++i) {
    std::array<double, 3> position{};
    check_status(laszip_read_point(handle));
    check_status(laszip_get_coordinates(handle, position.data()));
    records.points.emplace_back();
    for (const Field field : {kX, kY, kZ})
      records.set_value(i, field, position[field] * metres_per_unit[field]);
    records.set_value(i, kIntensity, point->intensity);
  }
  return records;
}

}  // namespace polarloc
