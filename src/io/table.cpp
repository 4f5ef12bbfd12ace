#include "io/table.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "io/timestamps.hpp"

namespace polarloc {
namespace {

using Fields = std::vector<std::string_view>;

constexpr std::size_t kMaxPreambleLines = 1000;

Fields split_line(std::string_view line, char delimiter) {
  Fields fields;
  split_fields(line, delimiter, fields);
  return fields;
}

bool is_numeric(std::string_view field) {
  return parse_number<double>(field).has_value() || parse_date_time(field).has_value();
}

/// True of "1,5" and of a field with no comma.
bool has_no_delimiting_comma(std::string_view field) {
  return !field.contains(',') || (is_numeric(field) && field.front() != ',' && field.back() != ',');
}

char detect_delimiter(std::string_view line) {
  for (const char delimiter : {';', '|'}) {
    if (split_line(line, delimiter).size() > 1) return delimiter;
  }
  const Fields words = split_line(line, kWhitespace);
  const bool has_decimal_commas =
      words.size() > 1 && std::ranges::all_of(words, has_no_delimiting_comma);
  if (!has_decimal_commas && split_line(line, ',').size() > 1) return ',';
  // Tabs that are mixed with spaces between numbers are only whitespace.
  const Fields cells = split_line(line, '\t');
  const bool has_joined_numbers = std::ranges::any_of(cells, [](std::string_view cell) {
    return std::ranges::count_if(split_line(cell, kWhitespace), is_numeric) > 1;
  });
  return cells.size() > 1 && !has_joined_numbers ? '\t' : kWhitespace;
}

/// A row with one invalid value is still data, so that the value is reported and not skipped.
bool is_data_row(Fields fields, char delimiter) {
  std::erase(fields, "");
  const auto number_count = std::ranges::count_if(fields, is_numeric);
  return 2 * number_count > std::ssize(fields) || (number_count > 0 && is_numeric(fields[0]) &&
                                                   (delimiter != kWhitespace || number_count >= 3));
}

/// Splits a header, keeping a unit with its name: `x [m] y [m]` has two columns.
Header split_header(std::string_view line, char delimiter) {
  std::vector<std::string> names;
  const Fields fields = split_line(line, delimiter);
  bool is_in_brackets = false;
  for (const std::string_view field : std::span(fields).first(count_used_fields(fields))) {
    if (delimiter == kWhitespace && !names.empty() &&
        (is_in_brackets || field.starts_with('[') || field.starts_with('('))) {
      names.back().append(" ").append(field);
      is_in_brackets = field.find_first_of("])") == std::string_view::npos;
    } else {
      names.emplace_back(field);
    }
  }
  Header header;
  for (const std::string& name : names) header.push_back(parse_column_name(name));
  return header;
}

bool is_measurement(const ColumnName& column) {
  return column.quantity != Quantity::kUnknown && column.quantity != Quantity::kRowLabel;
}

/// True of `q0`, `pos_1` and `w`, and false of the words of a sentence.
bool is_identifier(const ColumnName& column) {
  return column.text.size() == 1 || column.text.find_first_of("0123456789_[") != std::string::npos;
}

/// True of `V1,V2,V3` and `col0,col1,col2`, which tools write for columns that have no names.
bool has_placeholder_names(const Header& header) {
  const std::string& first = header.front().text;
  if (!first.ends_with('0') && !first.ends_with('1')) return false;
  const std::string prefix = first.substr(0, first.size() - 1);
  for (std::size_t i = 0; i < header.size(); ++i) {
    if (header[i].text != prefix + std::to_string(i + (first.back() - '0'))) return false;
  }
  return true;
}

Header find_longest_measurement_run(const Header& header) {
  Header longest;
  for (auto first = header.begin(); first != header.end();) {
    const auto last = std::find_if_not(first, header.end(), is_measurement);
    if (last - first > std::ssize(longest)) longest.assign(first, last);
    first = last == header.end() ? last : last + 1;
  }
  return longest;
}

/// Applies a row of units, such as `s,mm,mm,mm`, that is below the names.
void apply_unit_row(std::string_view line, char delimiter, Header& header) {
  const Fields fields = split_line(line, delimiter);
  if (fields.size() < header.size()) return;
  for (std::size_t i = 0; i < header.size(); ++i) {
    std::string unit = to_lower_case(fields[i]);
    std::erase_if(unit, [](char c) { return std::string_view("[]()").contains(c); });
    if (is_unit(unit)) header[i].unit = unit;
  }
}

bool is_comment(std::string_view line) { return trim_whitespace(line).starts_with('#'); }

std::string_view remove_comment_marker(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of("#%/ "), line.size()));
}

}  // namespace

TableReader::TableReader(std::string_view text) : rows_(text) {
  for (RowReader lookahead = rows_; lookahead.read_line(); rows_ = lookahead) {
    const std::string_view line = lookahead.line();
    if (line.find_first_not_of(" \t,;|\"") == std::string_view::npos) continue;
    if (const char delimiter = detect_delimiter(line);
        !is_comment(line) && is_data_row(split_line(line, delimiter), delimiter)) {
      rows_.set_delimiter(delimiter);
      skip_device_row();
      set_columns_from_first_row();
      skip_index_header();
      return;
    }
    preamble_.push_back(line);
    if (preamble_.size() > kMaxPreambleLines)
      throw_error("has no row of numbers in its first {} lines", kMaxPreambleLines);
  }
}

void TableReader::set_columns_from_first_row() {
  RowReader lookahead = rows_;
  lookahead.read_row();
  first_row_ = lookahead.fields();
  first_column_ =
      std::ranges::find_if_not(first_row_, &std::string_view::empty) - first_row_.begin();
  column_count_ = count_used_fields(first_row_) - first_column_;
}

/// Livox Viewer 2 writes the sensor's serial number and extrinsic between the header and the
/// points.
void TableReader::skip_device_row() {
  if (preamble_.empty() || !preamble_.back().contains("LiDAR Index")) return;
  RowReader lookahead = rows_;
  if (lookahead.read_row() && !is_numeric(lookahead.fields()[0])) rows_ = lookahead;
}

/// pandas names the columns of a plain array 0, 1, 2, after an unnamed column of row indices.
void TableReader::skip_index_header() {
  if (rows_.delimiter() == kWhitespace || first_column_ > 1 || column_count_ == 0) return;
  for (std::size_t i = 0; i < column_count_; ++i) {
    if (first_row_[first_column_ + i] != std::to_string(i)) return;
  }
  RowReader after_header = rows_;
  after_header.read_row();
  RowReader lookahead = after_header;
  if (!lookahead.read_row()) return;
  const Fields& fields = lookahead.fields();
  has_row_index_ = first_column_ == 1 && !fields[0].empty();
  const bool has_fractions = std::ranges::any_of(fields, [](std::string_view field) {
    return field.find_first_of(".,") != std::string_view::npos;
  });
  if (!has_row_index_ && (column_count_ < 3 || !has_fractions || !preamble_.empty())) return;
  rows_ = after_header;
  preamble_.clear();
}

bool TableReader::matches_width(const Header& header) const {
  return header.size() >= count_used_fields(first_row_) && header.size() <= first_row_.size();
}

std::optional<Header> TableReader::parse_header(std::string_view line, bool accepts_unknown,
                                                std::span<const Quantity> default_order) const {
  const bool commented = is_comment(line);
  line = remove_comment_marker(line);
  if (first_column_ + column_count_ == 1) {
    const ColumnName name = parse_column_name(line);
    return is_measurement(name) ? std::optional(Header{name}) : std::nullopt;
  }
  // A comment's names may have another delimiter than the numbers, as numpy.savetxt allows.
  char delimiter = rows_.delimiter();
  Header header = split_header(line, delimiter);
  if (!matches_width(header) || (delimiter == kWhitespace && line.contains(','))) {
    delimiter = detect_delimiter(line);
    header = split_header(line, delimiter);
  }
  const bool is_delimited = delimiter != kWhitespace && delimiter == rows_.delimiter();
  const auto measurement_count = std::ranges::count_if(header, is_measurement);
  if (matches_width(header)) {
    if (has_placeholder_names(header)) return Header();
    const bool has_identifiers =
        2 * std::ranges::count_if(header, is_identifier) >= std::ssize(header);
    if (measurement_count >= 2 ||
        (accepts_unknown && (!commented || is_delimited || has_identifiers)))
      return header;
    return std::nullopt;
  }
  // A remark that includes the names, such as "format: t x y z qw qx qy qz".
  Header run = find_longest_measurement_run(header);
  const bool is_remark = commented || (!is_delimited && run.size() < header.size());
  if (is_remark && matches_width(run)) return run;
  const bool has_default_order =
      !std::ranges::search(default_order, run, {}, {}, &ColumnName::quantity).empty();
  if (run.size() < 3 || (is_remark && has_default_order)) return std::nullopt;
  throw_error("the header {} has {} names, but the first row of numbers has {} values",
              format_header(header), header.size(), count_used_fields(first_row_));
}

Header TableReader::read_header(std::span<const Quantity> default_order) {
  if (column_count_ == 0 || preamble_.empty()) return {};
  std::optional<Header> header;
  for (std::size_t i = preamble_.size(); !header && i-- > 0;) {
    header = parse_header(preamble_[i], false, default_order);
    if (header && i + 1 < preamble_.size())
      apply_unit_row(remove_comment_marker(preamble_[i + 1]), rows_.delimiter(), *header);
  }
  if (!header) header = parse_header(preamble_.back(), true, default_order);
  if (!header || header->empty()) return {};
  first_column_ = 0;
  column_count_ = header->size();
  return *header;
}

bool TableReader::read_row() {
  if (column_count_ == 0 || !rows_.read_row()) return false;
  rows_.check_field_count(first_column_ + column_count_);
  for (std::size_t i = has_row_index_ ? 1 : 0; i < first_column_; ++i) {
    if (!rows_.fields()[i].empty())
      throw_error("line {}: field {} has a value, but is empty in the first row", line_number(),
                  i + 1);
  }
  return true;
}

void TableReader::check_decimal_mark(std::string_view field) {
  const auto* const mark = std::ranges::find_if(field, [](char c) { return c == '.' || c == ','; });
  if (mark == field.end() || *mark == decimal_mark_) return;
  if (decimal_mark_ != 0) {
    throw_error(
        "line {}: numbers have both points and commas; save them without thousands separators",
        line_number());
  }
  decimal_mark_ = *mark;
}

double TableReader::get_number(std::size_t column) {
  const std::string_view field = rows_.fields()[first_column_ + column];
  if (field.empty()) return NAN;
  const auto value = rows_.get_number<double>(first_column_ + column);
  check_decimal_mark(field);
  return value;
}

long double TableReader::get_time(std::size_t column) {
  const std::string_view field = rows_.fields()[first_column_ + column];
  if (const std::optional<long double> seconds = parse_date_time(field)) return *seconds;
  const auto value = rows_.get_number<long double>(first_column_ + column);
  check_decimal_mark(field);
  return value;
}

bool TableReader::is_unix_time(std::size_t column) const {
  const std::string_view field = rows_.fields()[first_column_ + column];
  return parse_date_time(field) || parse_number<double>(field).value_or(0) >= 1e9;
}

}  // namespace polarloc
