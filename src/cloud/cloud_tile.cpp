#include "cloud/cloud_tile.hpp"

#include <Eigen/Eigenvalues>
#include <ranges>
#include <span>

#include "core/median.hpp"

namespace polarloc {
namespace {

/// Fewer points in a 1 m or a 0.5 m voxel are planar by chance, or too sparse to stop a ray.
constexpr std::size_t kMinPlanePointCount = 6;
constexpr std::size_t kMinOctantPointCount = 4;
/// Metres along the normal. More allows for a blurred cloud, and takes foliage for planes.
constexpr float kMaxPlaneSigma = 0.11F;
constexpr float kMaxOctantSigma = 0.035F;
/// The two faces of a wall or a floor fill a 1 m voxel with at least this many points.
constexpr std::size_t kMinSlabPointCount = 28;
constexpr float kMaxSlabSigma = 0.17F;
/// A plane is flattened to this, so that it does not occlude itself at a grazing angle.
constexpr float kOccluderSigma = 0.03F;
/// Points that are not planar are mostly foliage, which lets rays through, so their covariance is
/// multiplied by this. Less shows more of what is behind a tree, and leaks at the corners of rooms.
constexpr float kPorousCovarianceFactor = 0.4F;

/// A floor slab is a layer of this thickness, with free space on both sides, above the ground.
constexpr float kMinSlabMetres = 0.1F;
constexpr float kMaxSlabMetres = 0.6F;
constexpr float kMinSlabGapMetres = 1;
constexpr float kMinSlabHeightMetres = 1.5F;

Occluder fit_occluder(std::span<const Point> points) {
  const Eigen::Vector3f first(&points[0].x);
  Eigen::Vector3f sum = Eigen::Vector3f::Zero();
  Eigen::Matrix3f products = Eigen::Matrix3f::Zero();
  for (const Point& point : points) {
    const Eigen::Vector3f offset = Eigen::Vector3f(&point.x) - first;
    sum += offset;
    products.noalias() += offset * offset.transpose();
  }
  const auto count = static_cast<float>(points.size());
  return {first + sum / count,
          (products - sum * sum.transpose() / count) / count +
              kOccluderSigma * kOccluderSigma * Eigen::Matrix3f::Identity(),
          Eigen::Vector3f::Zero()};
}

std::optional<Occluder> fit_planar_occluder(std::span<const Point> points) {
  if (points.size() < kMinPlanePointCount) return std::nullopt;
  Occluder occluder = fit_occluder(points);
  Eigen::SelfAdjointEigenSolver<Eigen::Matrix3f> solver;
  const float variance = solver.computeDirect(occluder.covariance).eigenvalues()[0];
  const float max_sigma = points.size() < kMinSlabPointCount ? kMaxPlaneSigma : kMaxSlabSigma;
  if (variance > max_sigma * max_sigma) return std::nullopt;
  occluder.normal = solver.eigenvectors().col(0);
  occluder.covariance -=
      (variance - kOccluderSigma * kOccluderSigma) * occluder.normal * occluder.normal.transpose();
  return occluder;
}

/// So few points of foliage are often planar by chance, but seldom vertical or horizontal too.
Occluder fit_octant_occluder(std::span<const Point> points) {
  Occluder occluder = fit_occluder(points);
  const Eigen::Matrix3f& c = occluder.covariance;
  const float min_planar_variance =
      (c(0, 0) + c(1, 1)) / 2 - Eigen::Vector2f((c(0, 0) - c(1, 1)) / 2, c(0, 1)).norm();
  if (std::min(min_planar_variance, c(2, 2)) > kMaxOctantSigma * kMaxOctantSigma)
    occluder.covariance *= kPorousCovarianceFactor;
  return occluder;
}

/// Calls `visit(first, count)` for each run of voxels that differ only in their low `bit_count`
/// bits.
template <typename Visit>
void for_each_voxel_run(std::span<const std::uint32_t> voxels, int bit_count, const Visit& visit) {
  for (std::size_t first = 0, end = 0; first < voxels.size(); first = end) {
    while (end < voxels.size() && voxels[end] >> bit_count == voxels[first] >> bit_count) ++end;
    visit(first, end - first);
  }
}

/// A pseudo-random index below `count`, by multiplicative hashing. A fixed one would make a
/// lattice.
std::size_t select_sample_index(std::uint32_t voxel, std::size_t count) {
  return ((voxel * 2654435761U) >> 16) * count >> 16;
}

/// `column` has the height and index of each point in one vertical column, ascending.
void mark_slab_faces(std::span<const std::pair<float, std::size_t>> column, float min_height,
                     std::vector<std::int8_t>& faces) {
  const auto are_adjacent = [](const auto& lower, const auto& upper) {
    return upper.first - lower.first < kMinSlabGapMetres;
  };
  for (const auto layer : column | std::views::chunk_by(are_adjacent)) {
    const float bottom = layer.front().first;
    const float thickness = layer.back().first - bottom;
    if (bottom < min_height || thickness < kMinSlabMetres || thickness > kMaxSlabMetres) continue;
    for (const auto& [height, index] : layer)
      faces[index] = height > bottom + thickness / 2 ? 1 : -1;
  }
}

std::vector<std::int8_t> classify_slab_faces(const TilePoints& tile) {
  std::vector<std::int8_t> faces(tile.points.size());
  if (faces.empty()) return faces;
  std::vector<float> heights(faces.size());
  std::ranges::transform(tile.points, heights.begin(), &Point::z);
  const float min_height = quantile(std::move(heights), 0.02) + kMinSlabHeightMetres;
  std::array<std::vector<std::pair<float, std::size_t>>, 4> columns;
  for_each_voxel_run(tile.voxels, 20, [&](std::size_t first, std::size_t count) {
    for (std::size_t i = first; i < first + count; ++i)
      columns[tile.voxels[i] >> 4 & 3].emplace_back(tile.points[i].z, i);
    for (auto& column : columns) {
      std::ranges::sort(column);
      mark_slab_faces(column, min_height, faces);
      column.clear();
    }
  });
  return faces;
}

void add_metre_voxel(std::span<const Point> points, std::span<const std::uint32_t> voxels,
                     std::span<const std::int8_t> slab_faces, CloudTile& tile) {
  const auto add_point = [&](std::size_t level, std::size_t index) {
    tile.levels[level].points.push_back(points[index]);
    tile.levels[level].slab_faces.push_back(slab_faces[index]);
  };
  const std::optional<Occluder> plane = fit_planar_occluder(points);
  if (plane) tile.occluders.push_back(*plane);
  const bool needs_detail = !plane || !plane->is_horizontal();
  const std::size_t coarsest = select_sample_index(voxels[0] >> 6, points.size());
  for_each_voxel_run(voxels, 3, [&](std::size_t first, std::size_t count) {
    if (!plane && count >= kMinOctantPointCount)
      tile.occluders.push_back(fit_octant_occluder(points.subspan(first, count)));
    const bool has_coarsest = coarsest >= first && coarsest < first + count;
    const std::size_t sample =
        has_coarsest ? coarsest : first + select_sample_index(voxels[first] >> 3, count);
    add_point(has_coarsest ? 0 : 1, sample);
    for (std::size_t i = first; needs_detail && i < first + count; ++i) {
      if (i != sample) add_point(2, i);
    }
  });
}

}  // namespace

CloudTile::CloudTile(std::string_view bytes) {
  const TilePoints decoded = decode_tile(bytes);
  const std::vector<std::int8_t> slab_faces = classify_slab_faces(decoded);
  for_each_voxel_run(decoded.voxels, 6, [&](std::size_t first, std::size_t count) {
    add_metre_voxel(std::span(decoded.points).subspan(first, count),
                    std::span(decoded.voxels).subspan(first, count),
                    std::span(slab_faces).subspan(first, count), *this);
  });
  for (DetailLevel& level : levels) level.points.shrink_to_fit();
  occluders.shrink_to_fit();
}

std::size_t count_bytes(const CloudTile& tile) {
  // The first term covers an empty tile's entry in a cache.
  std::size_t count = 4 * sizeof(tile) + tile.occluders.size() * sizeof(Occluder);
  for (const DetailLevel& level : tile.levels)
    count += level.points.size() * sizeof(Point) + level.slab_faces.capacity();
  return count;
}

}  // namespace polarloc
