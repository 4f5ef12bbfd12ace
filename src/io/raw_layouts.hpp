#pragma once

#include <filesystem>

#include "io/records.hpp"

/// The headerless `.bin` files of the public data sets.
namespace polarloc {

inline constexpr std::array<std::string_view, 10> kRawFormats{
    "kitti",         "mulran",          "nclt",        "nuscenes",   "boreas", "oxford",
    "helipr-ouster", "helipr-velodyne", "helipr-avia", "helipr-aeva"};

/// The format that a data set's directory and file names imply, or else "kitti".
std::string detect_raw_format(const std::filesystem::path& file);

/// Throws unless `format` is one of `kRawFormats`, or float32xN or float64xN for N columns.
void check_raw_format(std::string_view format);

bool has_z_down(std::string_view format);

/// `stem` is the file's, which dates a HeLiPR Aeva scan. Throws if the values are implausible.
Records parse_raw(std::string_view bytes, std::string_view format, std::string_view stem,
                  const Limits& limits);

/// Needs no decoding, since a `Point` has KITTI's layout. The result has no invalid point.
Records read_kitti(const std::filesystem::path& file, const Limits& limits);

}  // namespace polarloc
