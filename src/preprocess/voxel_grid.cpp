#include "preprocess/voxel_grid.hpp"

#include <algorithm>

#include "preprocess/point_kernels.hpp"

namespace polarloc {
namespace {

/// Returns closer than 2 m are the vehicle or its operator, and would match at every place.
constexpr Annulus kVolume{.min_range = 2, .max_range = kMaxRangeMetres, .min_z = -40, .max_z = 40};
constexpr int kSide = static_cast<int>(2 * kMaxRangeMetres / kVoxelSize);
constexpr std::size_t kVoxelCount =
    static_cast<std::size_t>((kVolume.max_z - kVolume.min_z) / kVoxelSize) * kSide * kSide;

/// A voxel is an outlier below this fraction of the returns in a surface voxel at its range. More
/// removes heavier snow, and thin branches with it.
constexpr float kMinReturnFraction = 0.06F;
/// With this many returns a voxel is never an outlier.
constexpr float kMaxOutlierReturnCount = 16;
/// The same two limits for a voxel that can be ground.
constexpr float kMinSupportFraction = 0.3F;
constexpr float kMaxSupportReturnCount = 4;
/// A scan with fewer returns in a surface voxel at 10 m is too sparse for that test.
constexpr float kMinDenseSurfaceCount = 10;

constexpr std::size_t kRingCount = 96;  ///< Of 1 m. They cover the volume's corners.
using RingValues = std::array<float, kRingCount>;

/// A saturating return count for each voxel, for `count_voxels`.
class VoxelCounts {
 public:
  // Few of the pages are ever touched, and calloc leaves the others unmapped.
  VoxelCounts() : bytes_(static_cast<std::uint8_t*>(std::calloc(kVoxelCount + 1, 1)), std::free) {
    if (!bytes_) throw std::bad_alloc();
    get_counts()[kOutside] = 1;
  }

  [[nodiscard]] std::uint8_t* get_counts() const { return bytes_.get() + 1; }

 private:
  std::unique_ptr<std::uint8_t, decltype(&std::free)> bytes_;
};

/// All are 0 unless a `VoxelGrid` exists.
std::uint8_t* get_return_counts() {
  thread_local const VoxelCounts counts;
  return counts.get_counts();
}

void clear_counts(std::span<const std::int32_t> voxels, std::uint8_t* counts) {
  for (const std::int32_t voxel : voxels) counts[voxel] = 0;
}

/// An occupied voxel's return count, and the ring of its first point.
struct VoxelSample {
  std::uint8_t count;
  std::uint8_t ring;
};

/// The returns in a surface voxel, by range: the mean over returns of their voxel's count. It is 1
/// in a scan that was downsampled already, so nothing is an outlier there.
RingValues estimate_surface_counts(std::span<const VoxelSample> samples) {
  // One addition sums a count in the low bits, and its square in the high bits.
  constexpr int kSumBits = 28;
  std::array<std::uint64_t, kRingCount> moments{};
  for (const auto [count, ring] : samples)
    moments[ring] += (std::uint64_t{count} * count << kSumBits) + count;
  // A ring may hold outliers alone, so further rings are extrapolated inwards by the inverse square
  // law, by a factor of up to 4.
  RingValues surface_counts{};
  for (std::size_t outer = 0; outer < kRingCount; ++outer) {
    const auto sum = static_cast<float>(moments[outer] & ((1U << kSumBits) - 1));
    if (sum < 50) continue;
    const auto square_sum = static_cast<float>(moments[outer] >> kSumBits);
    for (std::size_t inner = 0; inner <= outer; ++inner) {
      const float ratio =
          std::min((static_cast<float>(outer) + 0.5F) / (static_cast<float>(inner) + 0.5F), 2.F);
      surface_counts[inner] = std::max(surface_counts[inner], ratio * ratio * square_sum / sum);
    }
  }
  return surface_counts;
}

/// Adds a scan to `counts`. Appends each voxel that had no point, and its first point.
void count_scan(const ScanView& scan, const Annulus& volume, std::uint8_t* counts, Cloud& points,
                std::vector<std::int32_t>& voxels) {
  NewVoxels found;
  for_each_chunk(scan, [&](PointChunk chunk, std::size_t /*count*/) {
    count_voxels(chunk, volume, kSide, counts, found);
    points.resize(points.size() + found.size);
    Eigen::Vector3f* point = points.data() + (points.size() - found.size);
    for (const std::int32_t i : std::span(found.point_indices).first(found.size))
      *point++ = {chunk[i].x, chunk[i].y, chunk[i].z};
    voxels.insert(voxels.end(), found.voxels.data(), found.voxels.data() + found.size);
  });
}

}  // namespace

VoxelGrid::VoxelGrid(const ScanView& scan) : scan_(scan) {
  std::uint8_t* const counts = get_return_counts();
  points_.reserve(std::min<std::size_t>(scan.size, 1 << 15));
  occupied_voxels_.reserve(points_.capacity());
  count_scan(scan, kVolume, counts, points_, occupied_voxels_);

  std::vector<VoxelSample> samples(points_.size());
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const int ring = std::min(static_cast<int>(points_[i].norm()), int{kRingCount - 1});
    samples[i] = {counts[occupied_voxels_[i]], static_cast<std::uint8_t>(ring)};
  }
  const RingValues surface_counts = estimate_surface_counts(samples);
  const auto compute_min_counts = [&](float fraction, float max_count) {
    std::array<int, kRingCount> min_counts{};
    for (std::size_t ring = 0; ring < kRingCount; ++ring)
      min_counts[ring] =
          static_cast<int>(std::ceil(std::min(fraction * surface_counts[ring], max_count)));
    return min_counts;
  };
  const std::array min_inlier_counts =
      compute_min_counts(kMinReturnFraction, kMaxOutlierReturnCount);
  const std::array min_support_counts =
      compute_min_counts(kMinSupportFraction, kMaxSupportReturnCount);

  // The class is unpredictable, so each point is written to both clouds and counted in at most one.
  Cloud unsupported(points_.size());
  std::size_t supported_count = 0;
  std::size_t unsupported_count = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const auto [count, ring] = samples[i];
    const int is_inlier = static_cast<int>(std::cmp_greater_equal(count, min_inlier_counts[ring]));
    const int is_supported =
        is_inlier & static_cast<int>(std::cmp_greater_equal(count, min_support_counts[ring]));
    if (is_inlier == 0) counts[occupied_voxels_[i]] = 0;
    const Eigen::Vector3f point = points_[i];
    points_[supported_count] = point;
    unsupported[unsupported_count] = point;
    supported_count += is_supported;
    unsupported_count += is_inlier - is_supported;
  }
  std::copy_n(unsupported.data(), unsupported_count, points_.data() + supported_count);
  points_.resize(supported_count + unsupported_count);
  supported_count_ = surface_counts[10] < kMinDenseSurfaceCount ? points_.size() : supported_count;
}

VoxelGrid::~VoxelGrid() { clear_counts(occupied_voxels_, get_return_counts()); }

Cloud VoxelGrid::extract_finer_points(int subdivision) const {
  const float factor = 1 / static_cast<float>(subdivision);
  const Annulus volume{kVolume.min_range, factor * kVolume.max_range, factor * kVolume.min_z,
                       factor * kVolume.max_z};
  thread_local const VoxelCounts finer_counts;
  Cloud points;
  std::vector<std::int32_t> voxels;
  count_scan(create_scan_view(points_), volume, finer_counts.get_counts(), points, voxels);
  points.clear();
  count_scan(scan_, volume, finer_counts.get_counts(), points, voxels);
  clear_counts(voxels, finer_counts.get_counts());

  const Eigen::Array3f corner(-kVolume.max_range, -kVolume.max_range, kVolume.min_z);
  std::erase_if(points, [&, counts = get_return_counts()](const Eigen::Vector3f& point) {
    const Eigen::Array3i voxel = ((point.array() - corner) / kVoxelSize).cast<int>();
    return counts[(voxel.z() * kSide + voxel.y()) * kSide + voxel.x()] == 0;
  });
  return points;
}

}  // namespace polarloc
