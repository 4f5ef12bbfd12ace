#include "map/geometry_codec.hpp"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <cstring>

#include "core/lru_cache.hpp"
#include "map/point_codes.hpp"

namespace polarloc {
namespace {

// These belong to the file format, and do not follow the constants of `Geometry`.
constexpr float kStep = 1.F / 16;
constexpr std::uint32_t kSide = 320;
constexpr std::uint32_t kLayerCount = 128;
constexpr std::uint32_t kCloudVoxelCount = kSide * kSide * kLayerCount;
constexpr std::size_t kMaxStreamBytes = 1 << 16;
constexpr std::array<float, 3> kCorner{-80, -80, -16};
static_assert(kMaxRangeMetres <= 80 && kMinHeightMetres >= -16 && kMaxHeightMetres <= 48,
              "the map format needs a new version");

struct Header {
  Eigen::Matrix<float, 3, 4, Eigen::RowMajor | Eigen::DontAlign> pose;
  float scale;
};
static_assert(sizeof(Header) == 52);

/// Voxels are numbered with z fastest.
std::uint64_t encode_point(const Eigen::Vector3f& point) {
  // No value is negative, so truncation rounds to the nearest step.
  const Eigen::Array3i steps =
      ((point.array() - Eigen::Array3f(kCorner.data())) / kStep + 0.5F).cast<int>();
  const std::uint64_t voxel =
      ((steps.y() >> 3) * kSide + (steps.x() >> 3)) * kLayerCount + (steps.z() >> 3);
  return create_point_code(voxel, steps.x(), steps.y(), steps.z());
}

std::string serialise_geometry(const Geometry& geometry) {
  std::vector<std::uint64_t> codes;
  codes.reserve(geometry.non_ground.size() + geometry.ground.size() + geometry.detail.size());
  std::uint64_t first_voxel = 0;
  for (const Cloud* cloud : {&geometry.non_ground, &geometry.ground, &geometry.detail}) {
    for (const Eigen::Vector3f& point : *cloud)
      codes.push_back(encode_point(point) + (first_voxel << 9));
    first_voxel += kCloudVoxelCount;
  }
  hwy::VQSort(codes.data(), codes.size(), hwy::SortAscending());

  const Header header{.pose = geometry.T_ground_sensor.affine(), .scale = geometry.scale};
  std::string out(reinterpret_cast<const char*>(&header), sizeof(header));
  append_point_codes(out, codes);
  out += static_cast<char>(geometry.has_ceiling);
  return out;
}

Geometry deserialise_geometry(std::string_view bytes) {
  Header header{};
  if (bytes.size() < sizeof(header)) throw_corrupt_geometry();
  std::memcpy(static_cast<void*>(&header), bytes.data(), sizeof(header));
  if (!header.pose.allFinite() || !(header.scale > 0)) throw_corrupt_geometry();
  bytes.remove_prefix(sizeof(header));
  const auto [voxels, planar, vertical] =
      read_point_codes(bytes, kMaxStreamBytes, 3 * kCloudVoxelCount);

  const auto decode_points = [&](std::size_t first, std::size_t end) {
    const auto metres = [](std::uint32_t voxel, std::uint32_t step, float corner) {
      return static_cast<float>(static_cast<int>(voxel * 8 + (step & 7))) * kStep + corner;
    };
    Cloud cloud(end - first);
    for (std::size_t i = first; i < end; ++i) {
      const std::uint32_t column = voxels[i] % kCloudVoxelCount / kLayerCount;
      cloud[i - first] = {metres(column % kSide, planar[i] >> 3, kCorner[0]),
                          metres(column / kSide, planar[i], kCorner[1]),
                          metres(voxels[i] % kLayerCount, vertical[i], kCorner[2])};
    }
    return cloud;
  };
  const std::size_t first_ground =
      std::ranges::lower_bound(voxels, kCloudVoxelCount) - voxels.begin();
  const std::size_t first_detail =
      std::ranges::lower_bound(voxels, 2 * kCloudVoxelCount) - voxels.begin();
  Geometry geometry{.non_ground = decode_points(0, first_ground),
                    .ground = decode_points(first_ground, first_detail),
                    .detail = decode_points(first_detail, voxels.size()),
                    .scale = header.scale,
                    .has_ceiling = bytes == "\1"};
  geometry.T_ground_sensor.affine() = header.pose;
  return geometry;
}

/// About 60 places: the candidates of a query, with their neighbours.
constexpr std::size_t kMaxDecodedCacheBytes = 8 << 20;

struct CachedGeometry {
  Geometry geometry;
  std::size_t key_byte_count;
};

std::size_t count_bytes(const CachedGeometry& cached) {
  const auto& [geometry, key_byte_count] = cached;
  return sizeof(cached) + 2 * key_byte_count +
         sizeof(Eigen::Vector3f) *
             (geometry.non_ground.size() + geometry.ground.size() + geometry.detail.size());
}

}  // namespace

std::string encode_geometry(Geometry geometry) {
  std::string bytes = serialise_geometry(geometry);
  while (bytes.size() > kMaxGeometryBytes) {
    Cloud& cloud = geometry.detail.empty() ? geometry.non_ground : geometry.detail;
    subsample_points(cloud, cloud.size() * 3 / 4);
    bytes = serialise_geometry(geometry);
  }
  return bytes;
}

Geometry decode_geometry(std::string_view bytes) {
  // Consecutive queries load mostly the same places. The key is the content, so no entry is stale.
  static LruCache<std::string, CachedGeometry> cache(kMaxDecodedCacheBytes);
  return cache
      .get_or_create(std::string(bytes),
                     [&] { return CachedGeometry{deserialise_geometry(bytes), bytes.size()}; })
      ->geometry;
}

}  // namespace polarloc
