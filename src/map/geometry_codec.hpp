#pragma once

#include <string>
#include <string_view>

#include "preprocess/geometry.hpp"

namespace polarloc {

inline constexpr std::size_t kMaxGeometryBytes = 32'000;

/// At most `kMaxGeometryBytes`, with each coordinate within 3.2 cm. Points that do not fit are
/// subsampled. docs/formats.md gives the layout.
std::string encode_geometry(Geometry geometry);

/// Throws if the bytes are corrupt.
Geometry decode_geometry(std::string_view bytes);

}  // namespace polarloc
