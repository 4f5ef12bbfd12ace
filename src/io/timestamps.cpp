#include "io/timestamps.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "core/median.hpp"
#include "io/table.hpp"

namespace polarloc {
namespace {

constexpr long double kMaxNanoseconds = 4.5e18L;
/// September 2001. Smaller values count from the start of a recording or from power-on.
constexpr long double kMinUnixNanoseconds = 1e18L;
/// A median interval from here up indicates the next smaller unit, in which it is 50 Hz.
constexpr long double kMaxUsualIntervalNanoseconds = 20e9L;
/// Stationary scanners take minutes a scan, so intervals up to here remain possible.
constexpr long double kMaxIntervalNanoseconds = 3600e9L;
/// Scans come at 25 Hz at most, so a smaller interval between them is not in milliseconds.
constexpr long double kMinScanMilliseconds = 40;
/// Fewer Unix times than this may be days apart, so their intervals are no evidence.
constexpr std::size_t kMinIntervalEvidence = 5;

/// 0 if all values are equal.
long double compute_median_interval(std::span<const long double> values) {
  std::vector<long double> intervals;
  for (std::size_t i = 1; i < values.size(); ++i) {
    if (values[i] > values[i - 1]) intervals.push_back(values[i] - values[i - 1]);
  }
  return intervals.empty() ? 0 : median(std::move(intervals));
}

/// Seconds east of UTC from "", "Z" or "+02:00".
std::optional<int> parse_utc_offset(std::string_view text) {
  if (text.empty() || text == "Z") return 0;
  if (text.size() != 6 || text[3] != ':') return std::nullopt;
  const auto hours = parse_number<std::uint8_t>(text.substr(1, 2));
  const auto minutes = parse_number<std::uint8_t>(text.substr(4));
  if (!hours || !minutes) return std::nullopt;
  return (text[0] == '-' ? -60 : 60) * (*hours * 60 + *minutes);
}

}  // namespace

std::optional<long double> parse_date_time(std::string_view text) {
  if (text.size() < 19 || text[4] != '-' || text[7] != '-' ||
      (text[10] != ' ' && text[10] != 'T') || text[13] != ':' || text[16] != ':') {
    return std::nullopt;
  }
  const auto parse_part = [&](std::size_t start, std::size_t length) -> int {
    return parse_number<std::uint16_t>(text.substr(start, length)).value_or(9999);
  };
  const std::size_t zone = std::min(text.find_first_of("Z+-", 17), text.size());
  const auto seconds = parse_number<long double>(text.substr(17, zone - 17));
  const std::optional<int> offset = parse_utc_offset(text.substr(zone));
  const std::chrono::year_month_day date = std::chrono::year(parse_part(0, 4)) /
                                           std::min(parse_part(5, 2), 13) /
                                           std::min(parse_part(8, 2), 32);
  const int hours = parse_part(11, 2);
  const int minutes = parse_part(14, 2);
  if (!date.ok() || !seconds || !offset || !(*seconds < 61) || hours > 23 || minutes > 59)
    return std::nullopt;
  const std::int64_t days = std::chrono::sys_days(date).time_since_epoch().count();
  return static_cast<long double>(((days * 24 + hours) * 60 + minutes) * 60 - *offset) + *seconds;
}

TimeUnit infer_time_unit(std::span<const long double> values) {
  if (values.empty()) return {};
  const long double magnitude = std::max(std::abs(values.front()), std::abs(values.back()));
  const long double interval = compute_median_interval(values);
  long double unit = 1e9;
  while (unit > 1 && magnitude * unit >= kMaxNanoseconds) unit /= 1000;
  const bool is_interval_possible = interval * unit <= kMaxIntervalNanoseconds;
  if (values.front() * unit >= kMinUnixNanoseconds &&
      (is_interval_possible || values.size() < kMinIntervalEvidence)) {
    return {unit};
  }
  if (unit == 1e9 && is_interval_possible)
    return {unit, interval * unit >= kMaxUsualIntervalNanoseconds};
  while (unit > 1 && interval * unit >= kMaxUsualIntervalNanoseconds) unit /= 1000;
  return {unit};
}

std::vector<Time> convert_times(std::span<const long double> values, const TimeUnit& unit) {
  std::vector<Time> times;
  times.reserve(values.size());
  for (const long double value : values) {
    const long double nanoseconds = value * unit.nanoseconds;
    if (!(std::abs(nanoseconds) < kMaxNanoseconds)) {
      throw_error("the time {} is out of range in units of {} s", static_cast<double>(value),
                  static_cast<double>(unit.nanoseconds / 1e9));
    }
    times.emplace_back(std::llround(nanoseconds));
  }
  return times;
}

std::optional<TimeColumn> TimeColumn::find(const Header& header) {
  TimeColumn result;
  if (header.empty()) return result;
  std::optional<std::size_t> column = find_column(header, Quantity::kTime);
  if (!column) column = find_column(header, Quantity::kNanoseconds);
  if (!column) return std::nullopt;
  result.column_ = *column;
  result.unit_seconds_ = get_unit_scale(header[*column]);
  result.has_nanosecond_column_ = result.unit_seconds_ == 1.0 && *column + 1 < header.size() &&
                                  header[*column + 1].quantity == Quantity::kNanoseconds;
  return result;
}

void TimeColumn::append_time(TableReader& table) {
  long double value = table.get_time(column_);
  if (has_nanosecond_column_) value += table.get_time(column_ + 1) / 1e9L;
  const std::size_t line = table.line_number();
  if (!(std::abs(value) < kMaxNanoseconds)) throw_error("line {}: the time is out of range", line);
  if (!values_.empty() && value < values_.back())
    throw_error("line {}: time runs backwards; sort the rows by time", line);
  if (!values_.empty() && values_.back() >= 1e9L && value > 500 * values_.back())
    throw_error("line {}: the time changes its unit; use one unit in a file", line);
  values_.push_back(value);
}

TimeUnit TimeColumn::get_unit() const {
  return unit_seconds_ ? TimeUnit{std::round(*unit_seconds_ * 1e9)} : infer_time_unit(values_);
}

std::vector<Time> parse_times(std::string_view text) {
  TableReader table(text);
  const Header header = table.read_header(std::array{Quantity::kTime});
  std::optional<TimeColumn> column = TimeColumn::find(header);
  if (!column || (header.empty() && table.column_count() > 1)) {
    throw_error(
        "has {} columns, expected one time a row with a decimal point, or a header that names "
        "the column \"time\"",
        table.column_count());
  }
  while (table.read_row()) column->append_time(table);
  const TimeUnit unit = column->get_unit();
  if (unit.is_ambiguous && compute_median_interval(column->values()) >= kMinScanMilliseconds) {
    throw_error(
        "its times are {} apart, which could be seconds or milliseconds; add the first line "
        "\"time [s]\" or \"time [ms]\"",
        static_cast<double>(compute_median_interval(column->values())));
  }
  return convert_times(column->values(), unit);
}

}  // namespace polarloc
