#include "preprocess/ceiling.hpp"

#include <algorithm>

#include "core/median.hpp"
#include "preprocess/terrain.hpp"

namespace polarloc {
namespace {

/// Metres. A cell holds a slab if all of its structure is this thin, and above the sensor.
constexpr float kMaxSlabThickness = 0.4F;
/// Slabs at one height make a ceiling if there are this many, in this fraction of the cells that
/// have points above the sensor. Fewer would take one beam's trace across tree crowns for a
/// ceiling.
constexpr std::ptrdiff_t kMinSlabCount = 25;
constexpr float kMinCeilingFraction = 0.3F;

}  // namespace

std::optional<float> find_ceiling(const Cloud& non_ground, float sensor_height) {
  std::vector<std::pair<float, float>> spans(Terrain::kCellCount,
                                             {kMaxHeightMetres, kMinHeightMetres});
  for (const Eigen::Vector3f& point : non_ground) {
    auto& [low, high] = spans[Terrain::get_cell(point)];
    low = std::min(low, point.z());
    high = std::max(high, point.z());
  }
  std::vector<float> slab_heights;
  float overhead_count = 0;
  for (const auto& [low, high] : spans) {
    if (high < sensor_height + kMaxSlabThickness) continue;
    ++overhead_count;
    if (high - low < kMaxSlabThickness) slab_heights.push_back(low);
  }
  if (std::ssize(slab_heights) < kMinSlabCount) return std::nullopt;
  const float height = median(slab_heights);
  const auto inlier_count = std::ranges::count_if(
      slab_heights, [&](float z) { return std::abs(z - height) < kMaxSlabThickness / 2; });
  if (inlier_count < kMinSlabCount ||
      static_cast<float>(inlier_count) < kMinCeilingFraction * overhead_count)
    return std::nullopt;
  return height;
}

}  // namespace polarloc
