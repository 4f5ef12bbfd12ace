#pragma once

#include <array>
#include <string_view>

namespace polarloc {

/// Metres in one unit of x, y and z, from a LAS file's WKT or GeoTIFF records; 1 if it has none.
/// `bytes` must include the 227-byte header. Throws if x and y are degrees, or the unit is unknown.
std::array<double, 3> parse_las_units(std::string_view bytes);

}  // namespace polarloc
