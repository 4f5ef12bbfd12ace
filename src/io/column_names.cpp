#include "io/column_names.hpp"

#include <algorithm>
#include <numbers>

#include "core/errors.hpp"
#include "io/text.hpp"

namespace polarloc {
namespace {

using Tokens = std::vector<std::string>;

enum class Dimension : std::uint8_t { kLength, kAngle, kTime };

struct Unit {
  Dimension dimension;
  double scale;
  std::string_view spellings;
};

constexpr std::array<Unit, 13> kUnits{{
    {Dimension::kLength, 1, "m metre metres meter meters"},
    {Dimension::kLength, 1e-2, "cm centimetres centimeters"},
    {Dimension::kLength, 1e-3, "mm millimetres millimeters"},
    {Dimension::kLength, 1e3, "km"},
    {Dimension::kLength, 0.3048, "ft foot feet"},
    {Dimension::kLength, 1200.0 / 3937, "usft ftus"},
    {Dimension::kAngle, 1, "rad radian radians"},
    {Dimension::kAngle, std::numbers::pi / 180, "deg degree degrees \xC2\xB0"},
    {Dimension::kTime, 60, "minutes"},
    {Dimension::kTime, 1, "s sec secs second seconds"},
    {Dimension::kTime, 1e-3, "ms msec millis milliseconds"},
    {Dimension::kTime, 1e-6, "us \xC2\xB5s \xCE\xBCs usec micros microseconds"},
    {Dimension::kTime, 1e-9, "ns nsec nsecs nanos nanosec nanoseconds"},
}};

constexpr std::string_view kQuaternionPrefixes = "q quat quaternion orientation rot rotation";
constexpr std::string_view kPositionPrefixes =
    "p t pos position trans translation point points coord coordinate location world map utm";

/// Whether `word` is one of the space-separated `words`.
bool is_listed(std::string_view word, std::string_view words) {
  for (std::size_t start = 0; start < words.size();) {
    const std::size_t end = std::min(words.find(' ', start), words.size());
    if (words.substr(start, end - start) == word) return true;
    start = end + 1;
  }
  return false;
}

bool contains_any(const Tokens& tokens, std::string_view words) {
  return std::ranges::any_of(tokens,
                             [&](const std::string& token) { return is_listed(token, words); });
}

const Unit* find_unit(std::string_view text) {
  const auto* const unit = std::ranges::find_if(
      kUnits, [&](const Unit& candidate) { return is_listed(text, candidate.spellings); });
  return unit == kUnits.end() ? nullptr : unit;
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

/// Splits at punctuation, around each digit and at camel-case boundaries.
Tokens tokenize_name(std::string_view name) {
  Tokens tokens;
  char previous = ' ';
  const auto is_letter = [](char c) {
    return is_lower(c) || is_upper(c) || static_cast<unsigned char>(c) > 127;
  };
  for (const char c : name) {
    if (is_letter(c) || is_digit(c)) {
      if (is_digit(c) || !is_letter(previous) || (is_lower(previous) && is_upper(c)))
        tokens.emplace_back();
      tokens.back() += to_lower_case({&c, 1});
    }
    previous = c;
  }
  return tokens;
}

/// A position or quaternion component, such as `x`, `tx`, `pos_x`, `x_position` or `q_RS_w`.
Quantity classify_component(Tokens tokens) {
  constexpr std::string_view kAxes = "xyzw";
  if (is_listed(tokens.front(), "x y z w") && !is_listed(tokens.back(), "x y z w"))
    std::swap(tokens.front(), tokens.back());
  const std::size_t axis = kAxes.find(tokens.back().back());
  if (axis == std::string_view::npos) return Quantity::kUnknown;
  std::string& prefix = tokens.back();
  prefix.pop_back();
  if (!prefix.empty() && !is_listed(prefix, kQuaternionPrefixes) &&
      !is_listed(prefix, kPositionPrefixes)) {
    return Quantity::kUnknown;
  }
  if (contains_any(tokens, kQuaternionPrefixes))
    return std::array{Quantity::kQx, Quantity::kQy, Quantity::kQz, Quantity::kQw}.at(axis);
  if (tokens.size() > 1 && !contains_any(tokens, kPositionPrefixes)) return Quantity::kUnknown;
  return std::array{Quantity::kX, Quantity::kY, Quantity::kZ, Quantity::kUnknown}.at(axis);
}

Quantity classify_tokens(const Tokens& tokens) {
  constexpr std::array<std::pair<Quantity, std::string_view>, 12> kWholeNames{{
      {Quantity::kTime, "t ts"},
      {Quantity::kX, "easting east"},
      {Quantity::kY, "northing north"},
      {Quantity::kZ, "altitude elevation height up"},
      {Quantity::kRoll, "roll"},
      {Quantity::kPitch, "pitch"},
      {Quantity::kYaw, "yaw"},
      {Quantity::kHeading, "heading"},
      {Quantity::kIntensity, "i"},
      {Quantity::kIntensity, "reflectivity reflectance remission"},
      {Quantity::kRowLabel, "frame scan keyframe counter count no number n"},
      {Quantity::kRowLabel, "name file filename"},
  }};
  if (tokens.empty()) return Quantity::kRowLabel;
  for (const auto& [quantity, names] : kWholeNames) {
    if (tokens.size() == 1 && is_listed(tokens[0], names)) return quantity;
  }
  if (contains_any(tokens, "time times timestamp timestamps stamp gpstime utime datetime epoch"))
    return Quantity::kTime;
  if (contains_any(tokens, "intensity")) return Quantity::kIntensity;
  if (contains_any(tokens, "doppler") || tokens == Tokens{"v", "r"} ||
      tokens == Tokens{"radial", "velocity"} || tokens == Tokens{"range", "rate"})
    return Quantity::kDoppler;
  if (contains_any(tokens, "index idx id seq unnamed")) return Quantity::kRowLabel;
  if (tokens.size() == 3 && is_listed(tokens[0], "r m t p rot pose") &&
      is_listed(tokens[1], "0 1 2 3 4") && is_listed(tokens[2], "0 1 2 3 4")) {
    return Quantity::kMatrixElement;
  }
  return classify_component(tokens);
}

}  // namespace

bool is_unit(std::string_view text) { return find_unit(text) != nullptr; }

ColumnName parse_column_name(std::string_view text) {
  ColumnName column{.text = std::string(text)};
  if (const std::size_t open = text.find_first_of("[("); open != std::string_view::npos) {
    const std::string_view unit = text.substr(open + 1);
    column.unit = to_lower_case(trim_whitespace(unit.substr(0, unit.find_first_of("])"))));
    text = text.substr(0, open);
  }
  Tokens tokens = tokenize_name(text);
  if (const Unit* const unit = tokens.empty() ? nullptr : find_unit(tokens.back());
      unit != nullptr && (tokens.size() > 1 || unit->dimension == Dimension::kTime)) {
    column.unit = tokens.back();
    tokens.pop_back();
    if (tokens.empty() && column.unit.size() > 1) tokens.emplace_back("time");
  }
  column.quantity = classify_tokens(tokens);
  if (column.quantity == Quantity::kTime && is_listed(column.unit, "nsec nsecs nanosec"))
    column.quantity = Quantity::kNanoseconds;
  if (column.quantity == Quantity::kMatrixElement)
    column.matrix_index = {tokens[1][0] - '0', tokens[2][0] - '0'};
  // ROS exports have the time of recording beside the header's stamp, which is the measurement's.
  const bool is_preferred = (contains_any(tokens, "header") && contains_any(tokens, "stamp")) ||
                            (tokens.size() == 1 && is_listed(tokens[0], "x y z intensity"));
  column.rank = is_preferred ? 0 : tokens.size();
  return column;
}

std::optional<std::size_t> find_column(const Header& header, Quantity quantity) {
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < header.size(); ++i) {
    if (header[i].quantity == quantity && (!best || header[i].rank < header[*best].rank)) best = i;
  }
  if (!best || quantity < Quantity::kX || quantity > Quantity::kHeading) return best;
  for (std::size_t i = *best + 1; i < header.size(); ++i) {
    if (header[i].quantity == quantity && header[i].rank == header[*best].rank) {
      throw_error("the columns {:?} and {:?} name the same coordinate; rename or remove one",
                  header[*best].text, header[i].text);
    }
  }
  return best;
}

std::optional<double> get_unit_scale(const ColumnName& column) {
  const Quantity quantity = column.quantity;
  const bool is_length = quantity >= Quantity::kX && quantity <= Quantity::kZ;
  const bool is_angle = quantity >= Quantity::kRoll && quantity <= Quantity::kHeading;
  const Unit* const unit = find_unit(column.unit);
  if (!is_length && !is_angle) {
    // A time's brackets may name its clock, such as (UTC).
    return unit != nullptr && unit->dimension == Dimension::kTime ? std::optional(unit->scale)
                                                                  : std::nullopt;
  }
  if (column.unit.empty()) return std::nullopt;
  if (unit == nullptr || unit->dimension != (is_length ? Dimension::kLength : Dimension::kAngle)) {
    throw_error("the column {:?} has the unit {:?}, expected {}", column.text, column.unit,
                is_length ? "m, cm, mm, km, ft or usft" : "rad or deg");
  }
  return unit->scale;
}

std::string format_header(const Header& header) {
  constexpr std::size_t kMaxLength = 120;
  std::string text;
  for (const ColumnName& column : header)
    text += (&column == header.data() ? "" : ",") + column.text;
  return fmt::format("{:?}", text.size() > kMaxLength ? text.substr(0, kMaxLength) + "..." : text);
}

}  // namespace polarloc
