#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// The meaning of the names in a text table's header.
namespace polarloc {

enum class Quantity : std::uint8_t {
  kUnknown,
  kTime,
  kX,
  kY,
  kZ,
  kQx,
  kQy,
  kQz,
  kQw,
  kRoll,
  kPitch,
  kYaw,
  kHeading,
  kIntensity,
  kDoppler,
  kNanoseconds,    ///< The fraction of the time in the previous column, as in `sec,nsec`.
  kMatrixElement,  ///< Such as `r11` or `m_0_3`.
  kRowLabel,       ///< An index, id or file name.
};

struct ColumnName {
  std::string text;
  Quantity quantity = Quantity::kUnknown;
  std::string unit = {};  ///< Lower case, or empty if the name states none.
  /// Of columns with the same quantity the lowest rank is used: `x` before `position_x`.
  std::size_t rank = 0;
  std::array<int, 2> matrix_index = {};  ///< Row and column as written, from 0 or from 1.
};

using Header = std::vector<ColumnName>;

/// Parses names such as `X`, `x [mm]`, `timestamp_s`, `q_RS_w []` and `pose.orientation.w`.
ColumnName parse_column_name(std::string_view text);

/// Whether `text`, in lower case, is a supported unit of length, angle or time.
bool is_unit(std::string_view text);

/// The index of the column of `quantity`. Throws if two coordinate columns are equally likely.
std::optional<std::size_t> find_column(const Header& header, Quantity quantity);

/// The factor that converts a column to metres, radians or seconds, if it states a unit. Throws if
/// a length or an angle has an unsupported unit.
std::optional<double> get_unit_scale(const ColumnName& column);

/// The names separated by commas and abbreviated, for an error message.
std::string format_header(const Header& header);

}  // namespace polarloc
