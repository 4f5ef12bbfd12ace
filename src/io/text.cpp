#include "io/text.hpp"

#include <algorithm>

#include "core/errors.hpp"

namespace polarloc {
namespace {

constexpr std::size_t kMaxLineBytes = 1 << 16;

bool is_whitespace(char c) { return c == ' ' || c == '\t'; }

std::string_view unquote_field(std::string_view field) {
  field = trim_whitespace(field);
  if (field.size() < 2 || field.front() != '"' || field.back() != '"') return field;
  return trim_whitespace(field.substr(1, field.size() - 2));
}

/// True of "2011-09-26", whose time of day follows after a space.
bool is_date(std::string_view field) {
  return field.size() == 10 && field[4] == '-' && field[7] == '-';
}

}  // namespace

std::string to_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string_view trim_whitespace(std::string_view text) {
  while (!text.empty() && is_whitespace(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_whitespace(text.back())) text.remove_suffix(1);
  return text;
}

void split_fields(std::string_view line, char delimiter, std::vector<std::string_view>& fields) {
  fields.clear();
  const bool merges_delimiters = delimiter == kWhitespace;
  std::size_t start = 0;
  const auto append_field = [&](std::size_t end) {
    if (!merges_delimiters || end > start)
      fields.push_back(unquote_field(line.substr(start, end - start)));
    start = end + 1;
  };
  bool is_quoted = false;
  std::size_t i = 0;
  for (; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    // In delimited text, a # can be part of a field, as in a spreadsheet's #N/A.
    if (c == '#' && (merges_delimiters || i == 0 || line[i - 1] == ' ')) break;
    if (merges_delimiters ? is_whitespace(c) && !is_date(line.substr(start, i - start))
                          : c == delimiter) {
      append_field(i);
    }
  }
  append_field(i);
}

std::size_t count_used_fields(const std::vector<std::string_view>& fields) {
  std::size_t count = fields.size();
  while (count > 0 && fields[count - 1].empty()) --count;
  return count;
}

RowReader::RowReader(std::string_view text, char delimiter)
    : remainder_(text), delimiter_(delimiter) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw_error("is UTF-16 text; save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) remainder_.remove_prefix(3);
}

bool RowReader::read_line() {
  if (remainder_.empty()) return false;
  ++line_number_;
  const auto* const end =
      std::ranges::find_if(remainder_, [](char c) { return c == '\n' || c == '\r'; });
  line_ = {remainder_.begin(), end};
  if (line_.size() > kMaxLineBytes)
    throw_error("line {} is over {} bytes long", line_number_, kMaxLineBytes);
  remainder_.remove_prefix(line_.size());
  if (!remainder_.empty()) remainder_.remove_prefix(remainder_.starts_with("\r\n") ? 2 : 1);
  return true;
}

bool RowReader::read_row() {
  while (read_line()) {
    split_fields(line_, delimiter_, fields_);
    if (count_used_fields(fields_) > 0) return true;
  }
  fields_.clear();
  return false;
}

void RowReader::check_field_count(std::size_t count) const {
  if (fields_.size() >= count && count_used_fields(fields_) <= count) return;
  if (remainder_.empty() && fields_.size() < count) {
    throw_error("is truncated: its last line, {}, has {} of {} values", line_number_,
                fields_.size(), count);
  }
  throw_error("line {} has {} values, expected {} separated by {:?}", line_number_, fields_.size(),
              count, delimiter_);
}

void RowReader::throw_invalid_number(std::size_t index) const {
  if (index >= fields_.size() || fields_[index].empty())
    throw_error("line {}: field {} is empty, expected a number", line_number_, index + 1);
  throw_error("line {}: {:?} is not a valid number for field {}", line_number_,
              fields_[index].substr(0, 40), index + 1);
}

}  // namespace polarloc
