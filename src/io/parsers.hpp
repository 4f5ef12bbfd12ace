#pragma once

#include "io/records.hpp"

/// Each returns every point in a file's bytes, valid or not, or throws with the cause.
namespace polarloc {

/// ascii, binary or binary_compressed.
Records parse_pcd(std::string_view bytes, const Limits& limits);
/// `Records::viewpoint`, for which `bytes` need only include the header.
std::optional<Eigen::Isometry3d> parse_pcd_viewpoint(std::string_view bytes);
/// ascii or binary_little_endian, with the vertices first.
Records parse_ply(std::string_view bytes, const Limits& limits);
/// N rows of x, y, z and optionally intensity and more, in C or Fortran order; or a structured
/// array.
Records parse_npy(std::string_view bytes, const Limits& limits);
/// LAS or LAZ, converted to metres from the unit of its coordinate system.
Records parse_las(std::string_view bytes, const Limits& limits);
/// Columns named by a header row, or else x, y, z and optionally intensity.
Records parse_text_points(std::string_view bytes, const Limits& limits);

}  // namespace polarloc
