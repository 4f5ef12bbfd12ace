#include "cloud/tile_codec.hpp"

#include <hwy/contrib/sort/vqsort.h>

#include <cstring>

#include "core/errors.hpp"
#include "map/point_codes.hpp"

namespace polarloc {
namespace {

// These belong to the file format.
constexpr int kTileStepsPerMetre = 32;
constexpr auto kTileSide = static_cast<int>(kTileMetres);
constexpr auto kTileLayerCount = static_cast<int>(2 * kMaxTileHeightMetres);
constexpr std::size_t kMaxTilePointCount = 4'000'000;

/// The point's lattice coordinates, which are not negative.
Eigen::Array3i quantise_tile_point(const Eigen::Array3f& point) {
  constexpr int kHalfHeight = kTileLayerCount / 2 * kTileStepsPerMetre;
  const Eigen::Array3i steps =
      (point * kTileStepsPerMetre).floor().cast<int>() + Eigen::Array3i(0, 0, kHalfHeight);
  return steps.max(0).min(
      Eigen::Array3i(kTileSide, kTileSide, kTileLayerCount) * kTileStepsPerMetre - 1);
}

std::uint64_t compute_tile_voxel(const Eigen::Array3i& steps) {
  const auto get_octant = [&](int bit) {
    return (steps.x() >> bit & 1) << 2 | (steps.y() >> bit & 1) << 1 | (steps.z() >> bit & 1);
  };
  const Eigen::Array3i metres = steps / kTileStepsPerMetre;
  return ((metres.y() * kTileSide + metres.x()) * kTileLayerCount + metres.z()) << 6 |
         get_octant(4) << 3 | get_octant(3);
}

}  // namespace

std::string encode_tile(const Scan& points, bool has_intensity) {
  // The voxel, and then the point's index.
  std::vector<std::uint64_t> keys(points.size());
  for (std::size_t i = 0; i < points.size(); ++i)
    keys[i] = compute_tile_voxel(quantise_tile_point(Eigen::Array3f(&points[i].x))) << 32 | i;
  hwy::VQSort(keys.data(), keys.size(), hwy::SortAscending());

  std::vector<std::uint64_t> codes;
  std::vector<float> intensities;
  for (std::size_t first = 0, end = 0; first < keys.size(); first = end) {
    Eigen::Array4d sum = Eigen::Array4d::Zero();
    for (; end < keys.size() && keys[end] >> 32 == keys[first] >> 32; ++end)
      sum += Eigen::Array4f(&points[static_cast<std::uint32_t>(keys[end])].x).cast<double>();
    const Eigen::Array4f centroid = (sum / static_cast<double>(end - first)).cast<float>();
    const Eigen::Array3i steps = quantise_tile_point(centroid.head<3>());
    codes.push_back(create_point_code(keys[first] >> 32, steps.x(), steps.y(), steps.z()));
    intensities.push_back(centroid.w());
  }
  if (codes.size() > kMaxTilePointCount) {
    throw_error("one tile of {} m has {} occupied voxels; the limit is {}", kTileMetres,
                codes.size(), kMaxTilePointCount);
  }
  std::string bytes;
  append_point_codes(bytes, codes);
  if (has_intensity) {
    append_zstd_frame(bytes, {reinterpret_cast<const char*>(intensities.data()),
                              intensities.size() * sizeof(float)});
  }
  bytes.shrink_to_fit();
  return bytes;
}

TilePoints decode_tile(std::string_view bytes) {
  if (bytes.empty()) return {};
  constexpr std::size_t kMaxBytes = sizeof(float) * kMaxTilePointCount;
  auto [voxels, planar, vertical] =
      read_point_codes(bytes, kMaxBytes, kTileSide * kTileSide * kTileLayerCount << 6);
  Scan points(voxels.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    const std::uint32_t voxel = voxels[i];
    const auto to_metres = [voxel](std::uint32_t metres, int octant_bit, std::uint32_t step) {
      const std::uint32_t steps = metres * kTileStepsPerMetre +
                                  (voxel >> (octant_bit + 3) & 1) * 16 +
                                  (voxel >> octant_bit & 1) * 8 + (step & 7);
      return (static_cast<float>(static_cast<int>(steps)) + 0.5F) / kTileStepsPerMetre;
    };
    const std::uint32_t column = (voxel >> 6) / kTileLayerCount;
    points[i] = {to_metres(column % kTileSide, 2, planar[i] >> 3),
                 to_metres(column / kTileSide, 1, planar[i]),
                 to_metres((voxel >> 6) % kTileLayerCount, 0, vertical[i]) - kMaxTileHeightMetres};
  }
  if (!bytes.empty()) {
    const std::vector<std::uint8_t> intensities = read_zstd_frame(bytes, kMaxBytes);
    if (intensities.size() != points.size() * sizeof(float)) throw_corrupt_geometry();
    for (std::size_t i = 0; i < points.size(); ++i)
      std::memcpy(&points[i].intensity, &intensities[i * sizeof(float)], sizeof(float));
  }
  return {std::move(points), std::move(voxels)};
}

}  // namespace polarloc
