#include "io/npy.hpp"

#include <algorithm>
#include <cstring>

#include "core/errors.hpp"
#include "io/parsers.hpp"
#include "io/text.hpp"

namespace polarloc {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kMaxColumnCount = 64;

/// The text after `key` in the header's dictionary, between `open` and `close`.
std::string_view find_entry(std::string_view header, std::string_view key, char open, char close) {
  const std::size_t key_index = header.find(key);
  const std::size_t first =
      key_index == std::string_view::npos ? key_index : header.find(open, key_index + key.size());
  if (first == std::string_view::npos) throw_error("is corrupt: its header has no {}", key);
  header.remove_prefix(first + 1);
  return header.substr(0, header.find(close));
}

/// The integers of a Python tuple, without its parentheses.
std::vector<std::size_t> parse_shape(std::string_view text) {
  RowReader row(text, ',');
  row.read_row();
  std::vector<std::size_t> shape(count_used_fields(row.fields()));
  for (std::size_t i = 0; i < shape.size(); ++i) shape[i] = row.get_number<std::size_t>(i);
  return shape;
}

/// The product of `shape`, saturated so that it cannot overflow.
std::size_t count_elements(const std::vector<std::size_t>& shape) {
  constexpr std::size_t kSaturation = std::size_t{1} << 31;
  std::size_t count = 1;
  for (const std::size_t extent : shape)
    count = std::min(count * std::min(extent, kSaturation), kSaturation);
  return count;
}

struct NpyFile {
  std::string_view header;
  std::string_view data;

  /// The fields of a structured dtype, such as `('x', '<f4'), ('y', '<f4')`; or `nullopt`.
  [[nodiscard]] std::optional<std::string_view> find_structured_fields() const {
    if (!trim_whitespace(find_entry(header, "'descr'", ':', ',')).starts_with('[')) return {};
    return find_entry(header, "'descr'", '[', ']');
  }

  [[nodiscard]] std::vector<std::size_t> get_shape() const {
    return parse_shape(find_entry(header, "'shape':", '(', ')'));
  }
};

NpyFile split_file(std::string_view bytes) {
  if (!bytes.starts_with(kMagic) || bytes.size() < 12)
    throw_error("is truncated or not a NumPy array");
  const std::size_t length_bytes = bytes[6] == 1 ? 2 : 4;
  std::uint32_t length = 0;
  std::memcpy(&length, &bytes[8], length_bytes);
  bytes.remove_prefix(8 + length_bytes);
  if (bytes.size() < length) throw_truncated(bytes.size(), length, "header bytes");
  return {bytes.substr(0, length), bytes.substr(length)};
}

/// From a type string such as `<f4` or `|u1`. Only numbers get the types F, I and U.
Column parse_field_type(std::string_view type) {
  const auto size = type.size() < 3 ? std::nullopt : parse_number<std::uint16_t>(type.substr(2));
  if (!size || type[0] == '>') {
    throw_error("its structured dtype has a field of type {:?}, expected little-endian numbers",
                type.substr(0, 20));
  }
  const std::size_t kind = std::string_view("fiu").find(type[1]);
  // A Unicode string counts characters of four bytes.
  return {kind == std::string_view::npos ? 'V' : "FIU" [kind],
          std::size_t { *size } * (type[1] == 'U' ? 4 : 1)};
}

/// Each field is (name, type) or (name, type, shape). Padding is a field with an empty name.
Columns parse_structured_columns(std::string_view fields) {
  if (fields.contains('[')) throw_error("its structured dtype has a nested or datetime field");
  Columns columns;
  std::size_t record_size = 0;
  const auto take_string = [&] {
    const std::string_view text = find_entry(fields, "", '\'', '\'');
    fields.remove_prefix(std::min(fields.size(), fields.find('\'') + text.size() + 2));
    return text;
  };
  while (fields.contains('\'')) {
    const std::optional<Field> field = parse_field_name(take_string());
    Column column = parse_field_type(take_string());
    column.offset = record_size;
    const bool is_subarray = fields.starts_with(',');
    if (field && !is_subarray) columns[*field] = column;
    record_size +=
        column.size *
        (is_subarray ? count_elements(parse_shape(find_entry(fields, "", '(', ')'))) : 1);
    if (record_size > kScanLimits.bytes)
      throw_error("declares {} bytes for each point", record_size);
  }
  check_coordinates(columns);
  for (std::optional<Column>& column : columns) {
    if (column) column->stride = record_size;
  }
  return columns;
}

struct Array {
  std::size_t row_count = 0;
  std::size_t column_count = 0;  ///< 0 unless it has two dimensions.
  std::size_t value_size = 0;
  bool is_column_major = false;
  std::string_view data;
};

Array parse_float_array(const NpyFile& file) {
  const std::string_view type =
      file.find_structured_fields() ? "structured" : find_entry(file.header, "'descr'", '\'', '\'');
  if (type != "<f4" && type != "<f8")
    throw_error("has the dtype {:?}, expected float32 or float64", type.substr(0, 20));
  const std::vector<std::size_t> shape = file.get_shape();
  if (shape.size() != 2) return {};
  return {.row_count = shape[0],
          .column_count = shape[1],
          .value_size = type == "<f4" ? sizeof(float) : sizeof(double),
          .is_column_major = find_entry(file.header, "'fortran_order'", ':', ',').contains("True"),
          .data = file.data};
}

template <typename T>
Eigen::MatrixXf copy_transposed(const Array& array) {
  Eigen::MatrixX<T> values(array.is_column_major ? array.row_count : array.column_count,
                           array.is_column_major ? array.column_count : array.row_count);
  array.data.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
  if (array.is_column_major) values.transposeInPlace();
  return values.template cast<float>();
}

}  // namespace

Records parse_npy(std::string_view bytes, const Limits& limits) {
  const NpyFile file = split_file(bytes);
  if (const std::optional<std::string_view> fields = file.find_structured_fields()) {
    const std::size_t point_count = count_elements(file.get_shape());
    check_point_count(point_count, limits);
    return decode_records(file.data, point_count, parse_structured_columns(*fields), limits);
  }
  const auto [count, width, size, is_column_major, data] = parse_float_array(file);
  if (width < 3 || width > kMaxColumnCount) {
    throw_error("must have a row for each point, of 3 to {} columns beginning with x, y and z",
                kMaxColumnCount);
  }
  check_point_count(count, limits);
  Columns columns;
  for (std::size_t i = 0; i < std::min<std::size_t>(width, kTime); ++i) {
    columns[i] = is_column_major ? Column{'F', size, i * size * count, size}
                                 : Column{'F', size, i * size, width * size};
  }
  return decode_records(data, count, columns, limits);
}

Eigen::MatrixXf parse_npy_rows(std::string_view bytes) {
  const Array array = parse_float_array(split_file(bytes));
  if (array.row_count == 0 || array.column_count == 0)
    throw_error("must have two dimensions, with a row for each scan");
  const std::size_t row_count = array.data.size() / array.value_size / array.column_count;
  if (row_count < array.row_count) throw_truncated(row_count, array.row_count, "rows");
  Eigen::MatrixXf values = array.value_size == sizeof(float) ? copy_transposed<float>(array)
                                                             : copy_transposed<double>(array);
  if (!values.allFinite()) throw_error("has values that are not finite");
  return values;
}

}  // namespace polarloc
