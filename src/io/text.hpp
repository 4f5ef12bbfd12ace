#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace polarloc {

/// `nullopt` unless all of `text` is a `T`. It is locale-independent, and accepts a decimal comma.
template <typename T>
std::optional<T> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  // libstdc++ reads a long double's "nan" on to a NUL.
  const std::string terminated(std::is_same_v<T, long double> ? text : "");
  if constexpr (std::is_same_v<T, long double>) text = terminated;
  T value{};
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value);
  if (error == std::errc() && end != last && *end == ',' && std::is_floating_point_v<T>) {
    std::string with_point(text);
    with_point[end - std::to_address(text.begin())] = '.';
    return parse_number<T>(with_point);
  }
  return error == std::errc() && end == last ? std::optional(value) : std::nullopt;
}

/// Converts ASCII letters only, so it is locale-independent.
std::string to_lower_case(std::string_view text);

/// Removes leading and trailing spaces and tabs.
std::string_view trim_whitespace(std::string_view text);

/// The delimiter that stands for any run of spaces and tabs.
inline constexpr char kWhitespace = ' ';

/// Splits `line` into trimmed, unquoted `fields`, up to any # comment. Every delimiter other than
/// `kWhitespace` ends a field, which may be empty.
void split_fields(std::string_view line, char delimiter, std::vector<std::string_view>& fields);

/// Reads text line by line, after any byte-order mark and with any line terminator.
class RowReader {
 public:
  explicit RowReader(std::string_view text, char delimiter = kWhitespace);

  /// Advances one line, without splitting it. False at the end.
  bool read_line();
  /// Advances to the next line that has a non-empty field. False at the end.
  bool read_row();
  void set_delimiter(char delimiter) { delimiter_ = delimiter; }

  [[nodiscard]] char delimiter() const { return delimiter_; }
  [[nodiscard]] std::string_view line() const { return line_; }
  [[nodiscard]] std::size_t line_number() const { return line_number_; }
  [[nodiscard]] const std::vector<std::string_view>& fields() const { return fields_; }
  /// The text after the current line.
  [[nodiscard]] std::string_view remainder() const { return remainder_; }

  template <typename T>
  [[nodiscard]] T get_number(std::size_t index) const {
    const auto value = index < fields_.size() ? parse_number<T>(fields_[index]) : std::nullopt;
    if (!value) throw_invalid_number(index);
    return *value;
  }

  /// Throws unless the row has `count` fields. Empty fields after those are ignored.
  void check_field_count(std::size_t count) const;
  [[noreturn]] void throw_invalid_number(std::size_t index) const;

 private:
  std::string_view remainder_;
  std::string_view line_;
  std::vector<std::string_view> fields_;
  std::size_t line_number_ = 0;
  char delimiter_;
};

/// The number of `fields` up to and including the last non-empty one.
std::size_t count_used_fields(const std::vector<std::string_view>& fields);

}  // namespace polarloc
