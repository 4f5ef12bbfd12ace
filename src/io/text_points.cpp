#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "io/parsers.hpp"
#include "io/table.hpp"

namespace polarloc {
namespace {

/// Indexed by `Field`.
constexpr std::array kQuantities{Quantity::kX,         Quantity::kY,    Quantity::kZ,
                                 Quantity::kIntensity, Quantity::kTime, Quantity::kDoppler};

struct TextColumn {
  Field field;
  std::size_t index;
  double scale = 1;
};

std::vector<TextColumn> select_columns(TableReader& table) {
  const Header header = table.read_header(std::span(kQuantities).first(kTime));
  std::vector<TextColumn> columns;
  for (const Field field : {kX, kY, kZ, kIntensity, kTime, kDoppler}) {
    if (header.empty() && field < std::min<std::size_t>(table.column_count(), kTime)) {
      columns.push_back({field, field});
    } else if (const std::optional<std::size_t> index = find_column(header, kQuantities[field])) {
      columns.push_back(
          {field, *index, field <= kZ ? get_unit_scale(header[*index]).value_or(1) : 1});
    } else if (field <= kZ && header.empty()) {
      throw_error("has {} columns, expected at least x, y and z", table.column_count());
    } else if (field <= kZ) {
      throw_error("the header {} must name the columns x, y and z", format_header(header));
    }
  }
  return columns;
}

}  // namespace

Records parse_text_points(std::string_view bytes, const Limits& limits) {
  Records records = Records::create(limits);
  TableReader table(bytes);
  if (table.column_count() == 0) return records;
  const std::vector<TextColumn> columns = select_columns(table);
  for (std::size_t row = 0; table.read_row(); ++row) {
    check_point_count(row + 1, limits);
    records.points.emplace_back();
    for (const auto& [field, index, scale] : columns) {
      if (field == kTime) records.times.emplace_back();
      if (field == kDoppler) records.doppler.emplace_back();
      const double value = table.get_number(index) * scale;
      records.set_value(row, field, field == kIntensity && std::isnan(value) ? 0 : value);
    }
  }
  return records;
}

}  // namespace polarloc
