#pragma once

#include <Eigen/Geometry>
#include <array>
#include <optional>
#include <string_view>

#include "polarloc/scan.hpp"

namespace polarloc {

class RowReader;

struct Limits {
  std::size_t points;
  std::size_t bytes;
  bool has_large_coordinates = false;  ///< Whether `Records::origin` may be non-zero.
};
/// A 128-beam sensor gives about half a million points a revolution.
inline constexpr Limits kScanLimits{.points = 20'000'000, .bytes = std::size_t{1} << 30};
inline constexpr Limits kMergedCloudLimits{
    .points = 300'000'000, .bytes = std::size_t{1} << 33, .has_large_coordinates = true};
inline constexpr std::size_t kMaxHeaderLines = 1000;

enum Field : std::uint8_t { kX, kY, kZ, kIntensity, kTime, kDoppler, kFieldCount };

/// The field of a binary column, by any of its common names in any case.
std::optional<Field> parse_field_name(std::string_view name);

/// The points of a file, including invalid ones.
struct Records {
  Scan points;
  std::vector<double> times = {};   ///< Of each point, in the file's own unit; or empty.
  std::vector<float> doppler = {};  ///< Of each point; or empty.
  /// The offset to add to the points. It is zero unless they would lose precision, as in UTM.
  std::array<double, 3> origin = {};
  /// On these axes, the first non-zero coordinate determines `origin`.
  std::array<bool, 3> is_origin_pending = {};
  /// A PCD's `VIEWPOINT`, if it has one other than the identity.
  std::optional<Eigen::Isometry3d> viewpoint = {};

  static Records create(const Limits& limits) {
    Records records;
    records.is_origin_pending.fill(limits.has_large_coordinates);
    return records;
  }

  /// The vectors must already be long enough.
  void set_value(std::size_t point, Field field, double value);
};

/// A little-endian number that recurs at a fixed stride. In text, the offset counts values.
struct Column {
  char type = 'F';  ///< F for float, I for signed and U for unsigned.
  std::size_t size = 4;
  std::size_t offset = 0;
  std::size_t stride = 0;
};

/// By `Field`. Only x, y and z must be present.
using Columns = std::array<std::optional<Column>, kFieldCount>;

/// Removes the points that are NaN, infinite or (0, 0, 0). Throws if none is left.
void remove_invalid_points(Records& records);

void check_point_count(std::size_t count, const Limits& limits);
void check_coordinates(const Columns& columns);
[[noreturn]] void throw_truncated(std::size_t actual, std::size_t expected, std::string_view unit);

/// Decodes binary points. Throws if `bytes` is too short for `count` of them.
Records decode_records(std::string_view bytes, std::size_t count, const Columns& columns,
                       const Limits& limits);

/// Appends the point in the current row, which must have `field_count` values.
void decode_row(const RowReader& rows, std::size_t field_count, const Columns& columns,
                Records& records);

}  // namespace polarloc
