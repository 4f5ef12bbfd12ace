#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace polarloc {

/// One return, in metres in the sensor's frame, z roughly up. Intensity may have any scale.
struct Point {
  float x = 0;
  float y = 0;
  float z = 0;
  float intensity = 0;
};

using Scan = std::vector<Point>;

/// A borrowed view of records that begin with float x, y and z, such as a `Scan`, a PCL cloud or
/// the buffer of a `PointCloud2`. Points that are not finite, or are (0, 0, 0), are ignored.
struct ScanView {
  const std::byte* data = nullptr;
  std::size_t size = 0;                         ///< Number of records.
  std::size_t stride = 0;                       ///< Bytes from one record to the next.
  std::optional<std::size_t> intensity_offset;  ///< Bytes from x to a float intensity.

  ScanView(const void* first_x, std::size_t records, std::size_t stride_bytes,
           std::optional<std::size_t> intensity_bytes = std::nullopt)
      : data(static_cast<const std::byte*>(first_x)),
        size(records),
        stride(stride_bytes),
        intensity_offset(intensity_bytes) {}

  ScanView(const Scan& scan)  // NOLINT(google-explicit-constructor): converts as a span does
      : ScanView(scan.data(), scan.size(), sizeof(Point), offsetof(Point, intensity)) {}
};

/// Reads a PCD, PLY, LAS, LAZ, NumPy, text or `.bin` file, without its NaN and (0, 0, 0) returns.
/// A `.bin` has the layout that `format` names, such as "nclt"; or else that of the data set whose
/// folders it is in; or else KITTI's. docs/formats.md has the details.
/// Throws `Error` if the file is unreadable, truncated or holds no valid point.
Scan read_scan(const std::filesystem::path& file, std::string_view format = {});

}  // namespace polarloc
