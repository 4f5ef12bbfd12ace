#include <algorithm>

#include "core/errors.hpp"
#include "io/parsers.hpp"
#include "io/text.hpp"

namespace polarloc {
namespace {

struct Type {
  std::string_view name;
  std::string_view sized_name;
  char type;
  std::size_t size;
};
constexpr std::array<Type, 8> kTypes{{{"char", "int8", 'I', 1},
                                      {"uchar", "uint8", 'U', 1},
                                      {"short", "int16", 'I', 2},
                                      {"ushort", "uint16", 'U', 2},
                                      {"int", "int32", 'I', 4},
                                      {"uint", "uint32", 'U', 4},
                                      {"float", "float32", 'F', 4},
                                      {"double", "float64", 'F', 8}}};

struct PlyHeader {
  bool is_ascii = false;
  std::size_t vertex_count = 0;
  std::size_t record_size = 0;  ///< Bytes, or values for is_ascii.
  Columns columns;

  void add_property(const RowReader& rows) {
    const std::string_view name = rows.fields()[1];
    const auto* const type = std::ranges::find_if(
        kTypes, [&](const Type& t) { return t.name == name || t.sized_name == name; });
    if (type == kTypes.end())
      throw_error("line {}: a vertex cannot have a property of type {:?}", rows.line_number(),
                  name);
    if (const auto field = parse_field_name(rows.fields()[2]))
      columns[*field] = {type->type, type->size, record_size};
    record_size += is_ascii ? 1 : type->size;
  }
};

PlyHeader read_ply_header(RowReader& rows) {
  if (!rows.read_row() || rows.fields()[0] != "ply")
    throw_error("is not a PLY file: it does not begin with \"ply\"");
  PlyHeader header;
  int element_count = 0;
  while (rows.read_row() && rows.line_number() <= kMaxHeaderLines) {
    const auto& fields = rows.fields();
    if (fields[0] == "end_header") return header;
    if (fields.size() < 3) continue;
    if (fields[0] == "format") {
      header.is_ascii = fields[1] == "ascii";
      if (!header.is_ascii && fields[1] != "binary_little_endian")
        throw_error("is {:?}; save it as ascii or little-endian", fields[1]);
    } else if (fields[0] == "element" && ++element_count == 1) {
      if (fields[1] != "vertex")
        throw_error("line {}: the first element must be the vertices", rows.line_number());
      header.vertex_count = rows.get_number<std::size_t>(2);
    } else if (fields[0] == "property" && element_count == 1) {
      header.add_property(rows);
    }
  }
  throw_error("has no end_header line, so it is truncated or not a PLY file");
}

}  // namespace

Records parse_ply(std::string_view bytes, const Limits& limits) {
  RowReader rows(bytes);
  PlyHeader header = read_ply_header(rows);
  check_point_count(header.vertex_count, limits);
  check_coordinates(header.columns);
  if (!header.is_ascii) {
    for (std::optional<Column>& column : header.columns) {
      if (column) column->stride = header.record_size;
    }
    return decode_records(rows.remainder(), header.vertex_count, header.columns, limits);
  }
  Records records = Records::create(limits);
  while (records.points.size() < header.vertex_count) {
    if (!rows.read_row()) throw_truncated(records.points.size(), header.vertex_count, "points");
    decode_row(rows, header.record_size, header.columns, records);
  }
  return records;
}

}  // namespace polarloc
