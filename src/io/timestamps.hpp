#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "polarloc/sequence.hpp"

namespace polarloc {

class TableReader;
struct ColumnName;

/// Unix seconds from `2011-09-26 13:02:25.5` or its ISO 8601 form. Without an offset it is UTC.
std::optional<long double> parse_date_time(std::string_view text);

struct TimeUnit {
  long double nanoseconds = 1e9;  ///< In one unit.
  /// The values are plausible both as seconds and as milliseconds; `nanoseconds` is for seconds.
  bool is_ambiguous = false;
};

/// The unit of all of the sorted, finite `values`, from their magnitude and their median interval.
TimeUnit infer_time_unit(std::span<const long double> values);

/// Throws if a time is outside the years 1827 to 2112, beyond which differences could overflow.
std::vector<Time> convert_times(std::span<const long double> values, const TimeUnit& unit);

/// Accumulates the time column of a table, so that one unit applies to the whole file.
class TimeColumn {
 public:
  /// The column that `header` names as the time, or column 0 if `header` is empty.
  static std::optional<TimeColumn> find(const std::vector<ColumnName>& header);

  /// Appends the time of the current row. Throws if it is earlier than the last.
  void append_time(TableReader& table);
  /// The unit that the header states, or else the inferred one.
  [[nodiscard]] TimeUnit get_unit() const;
  [[nodiscard]] bool has_stated_unit() const { return unit_seconds_.has_value(); }
  [[nodiscard]] const std::vector<long double>& values() const { return values_; }

 private:
  std::size_t column_ = 0;
  bool has_nanosecond_column_ = false;
  std::optional<double> unit_seconds_;
  std::vector<long double> values_;
};

/// One time a row, in order. Throws if the unit is ambiguous.
std::vector<Time> parse_times(std::string_view text);

}  // namespace polarloc
