#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// The compression that a place's geometry and a cloud's tiles share. docs/formats.md has the
/// layout.
namespace polarloc {

/// For each point, its voxel's number, and its position in eighths of that voxel.
struct PointCodes {
  std::vector<std::uint32_t> voxels;  ///< Ascending.
  std::vector<std::uint8_t> planar;   ///< 8 x + y.
  std::vector<std::uint8_t> vertical;
};

/// The voxel's number, which is below 2^28, and then the low 3 bits each of x, y and z.
inline std::uint64_t create_point_code(std::uint64_t voxel, int x, int y, int z) {
  return voxel << 9 | (x & 7) << 6 | (y & 7) << 3 | (z & 7);
}

/// Appends three zstd frames. `codes` must be sorted.
void append_point_codes(std::string& out, std::span<const std::uint64_t> codes);
void append_zstd_frame(std::string& out, std::string_view stream);

/// These consume their frames from `bytes`. They throw if one is corrupt, or decompresses to over
/// `max_stream_bytes`.
PointCodes read_point_codes(std::string_view& bytes, std::size_t max_stream_bytes,
                            std::uint32_t voxel_count);
std::vector<std::uint8_t> read_zstd_frame(std::string_view& bytes, std::size_t max_stream_bytes);

[[noreturn]] void throw_corrupt_geometry();

}  // namespace polarloc
