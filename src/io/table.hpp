#pragma once

#include <span>

#include "io/column_names.hpp"
#include "io/text.hpp"

namespace polarloc {

inline constexpr std::size_t kMaxTableBytes = std::size_t{1} << 30;

/// Reads a table of numbers, under any titles, comments and header. The first row of numbers
/// determines the delimiter, and the first fraction the decimal mark, for the whole file.
class TableReader {
 public:
  explicit TableReader(std::string_view text);

  /// The line above the numbers that names the columns, or an empty header if there is none. It
  /// then sets `column_count`. `default_order` is the caller's order without a header, with which a
  /// remark such as "x y z in metres" must agree. Call it before `read_row`.
  Header read_header(std::span<const Quantity> default_order);

  /// Advances to the next row, or returns false. Throws unless it has `column_count` fields.
  bool read_row();

  /// 0 if the text has no row of numbers.
  [[nodiscard]] std::size_t column_count() const { return column_count_; }
  [[nodiscard]] std::size_t line_number() const { return rows_.line_number(); }

  /// NaN if the field is empty, which is how pandas and spreadsheets write NaN.
  double get_number(std::size_t column);
  /// A number in the file's unit, or an ISO 8601 date and time as Unix seconds.
  long double get_time(std::size_t column);
  /// Whether the field is a date and time, or a number as large as a Unix time.
  [[nodiscard]] bool is_unix_time(std::size_t column) const;

 private:
  void set_columns_from_first_row();
  void skip_device_row();
  void skip_index_header();
  [[nodiscard]] bool matches_width(const Header& header) const;
  /// With `accepts_unknown`, a line of the table's width is a header even if no name is known.
  [[nodiscard]] std::optional<Header> parse_header(std::string_view line, bool accepts_unknown,
                                                   std::span<const Quantity> default_order) const;
  void check_decimal_mark(std::string_view field);

  RowReader rows_;
  std::vector<std::string_view> preamble_;  ///< The non-empty lines above the numbers.
  std::vector<std::string_view> first_row_;
  std::size_t first_column_ = 0;  ///< Fields before it are empty, or pandas' row index.
  std::size_t column_count_ = 0;
  bool has_row_index_ = false;
  char decimal_mark_ = 0;
};

}  // namespace polarloc
