#pragma once

#include <Eigen/Geometry>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "polarloc/scan.hpp"

/// The vector passes over points. Each is compiled for several instruction sets, and the best one
/// that the processor has is chosen at run time.
namespace polarloc {

/// Points pass through the kernels this many at a time, to stay in the first-level cache.
inline constexpr std::size_t kChunkSize = 512;
inline constexpr std::size_t kMaxLaneCount = 16;
inline constexpr std::int32_t kOutside = -1;

using PointChunk = std::span<const Point, kChunkSize>;
template <typename T>
using ChunkArray = std::array<T, kChunkSize>;

/// Calls `visit(chunk, count)` over the scan. The last chunk is padded with (0, 0, 0).
template <typename Visit>
void for_each_chunk(const ScanView& scan, const Visit& visit) {
  const bool packed = scan.stride == sizeof(Point) &&
                      scan.intensity_offset == offsetof(Point, intensity) &&
                      reinterpret_cast<std::uintptr_t>(scan.data) % alignof(Point) == 0;
  ChunkArray<Point> copy;
  for (std::size_t first = 0; first < scan.size; first += kChunkSize) {
    const std::size_t count = std::min(kChunkSize, scan.size - first);
    const std::byte* record = scan.data + first * scan.stride;
    if (packed && count == kChunkSize) {
      visit(PointChunk(reinterpret_cast<const Point*>(record), kChunkSize), count);
      continue;
    }
    for (Point& point : std::span(copy).first(count)) {
      std::memcpy(static_cast<void*>(&point), record, 3 * sizeof(float));
      if (scan.intensity_offset) {
        std::memcpy(&point.intensity, record + *scan.intensity_offset, sizeof(float));
      }
      record += scan.stride;
    }
    std::ranges::fill(std::span(copy).subspan(count), Point{});
    visit(PointChunk(copy), count);
  }
}

inline Scan transform_scan(const Eigen::Affine3f& T_new_old, const ScanView& scan) {
  Scan moved;
  moved.reserve(scan.size);
  for_each_chunk(scan, [&](PointChunk points, std::size_t count) {
    for (const Point& point : points.first(count)) {
      const Eigen::Vector3f p = T_new_old * Eigen::Vector3f(point.x, point.y, point.z);
      moved.push_back({p.x(), p.y(), p.z(), point.intensity});
    }
  });
  return moved;
}

/// A ring-shaped volume around the z axis, in metres.
struct Annulus {
  float min_range;
  float max_range;
  float min_z;
  float max_z;
};

/// The voxels that a chunk is the first to occupy, each with the index of its first point there.
struct NewVoxels {
  ChunkArray<std::int32_t> point_indices;
  ChunkArray<std::int32_t> voxels;
  std::size_t size = 0;
};

/// Adds the points inside `volume` to the saturating `counts` of their voxels. Voxels are numbered,
/// x fastest, in the box around `volume`, which has `side` of them along x and y.
/// `counts[kOutside]` must exist, and must not be 0.
void count_voxels(PointChunk points, const Annulus& volume, int side, std::uint8_t* counts,
                  NewVoxels& out);

/// Appends the transformed points that lie inside `volume`.
void transform_into_volume(std::span<const Eigen::Vector3f> points,
                           const Eigen::Isometry3f& T_volume_points, const Annulus& volume,
                           std::vector<Eigen::Vector3f>& out);

/// For up to `kChunkSize` points: the index of each one's cell in a square image, x fastest, that
/// begins at -`range`; and its offset in that cell in 256ths, as y << 16 | x. A point beyond
/// `range` has the index `kOutside`.
void compute_planar_cells(std::span<const Eigen::Vector3f> points, float range, float cell_size,
                          int side, ChunkArray<std::int32_t>& cells,
                          ChunkArray<std::int32_t>& offsets);

/// The RANSAC score of the plane z = p0 x + p1 y + p2, over points whose columns are x, y, z and a
/// weight. Points within `tolerance` count for it, and points under it against it.
float compute_plane_support(const Eigen::ArrayX4f& points, const Eigen::Vector3f& plane,
                            float tolerance);

inline bool is_return(const Point& point) {
  const float size = std::abs(point.x) + std::abs(point.y) + std::abs(point.z);
  return std::isfinite(size) && size != 0;
}

bool are_all_returns(std::span<const Point> points);

/// ring * sectors + sector of each point, by the paper's equations 2 and 3; or `kOutside`.
void polar_cells(PointChunk points, const Annulus& volume, int rings, int sectors,
                 ChunkArray<std::int32_t>& out);

/// Cells after the last of a grid, which take the points outside it.
inline constexpr std::size_t kSpareCells = 16;

/// Adds each point to the four `sums` of its polar cell: the count, an unused one, the maximum
/// height above `volume.min_z`, and the summed intensity. `sums` has room for `kSpareCells` more.
void sum_cells(PointChunk points, const Annulus& volume, int rings, int sectors, float* sums);

/// Writes three planes of `cells` values: the counts, the heights and the mean intensities.
void split_sums(const float* sums, std::size_t cells, float* planes);

/// Planar range in metres, and azimuth in revolutions in [0, 1], anticlockwise from +x.
void compute_polar_coordinates(PointChunk points, ChunkArray<float>& range,
                               ChunkArray<float>& revolutions);

struct CylindricalCoordinates {
  ChunkArray<float> ranges;
  ChunkArray<float> revolutions;
  ChunkArray<float> heights;
};

/// The same with z, for up to `kChunkSize` points after a transform.
void compute_cylindrical_coordinates(std::span<const Eigen::Vector3f> points,
                                     const Eigen::Isometry3f& T_origin_points,
                                     CylindricalCoordinates& out);

}  // namespace polarloc
