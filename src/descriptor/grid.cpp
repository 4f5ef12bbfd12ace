#include "descriptor/grid.hpp"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_set>

#include "preprocess/ground_alignment.hpp"
#include "preprocess/point_kernels.hpp"
#include "preprocess/terrain.hpp"

namespace polarloc {
namespace {

/// Metres above the terrain: cars and hedges, walls and trunks, ground floors and low crowns, rest.
constexpr std::array kBandTops{1.4F, 2.8F, 5.5F};

using Channel = Eigen::Map<Eigen::ArrayXf>;

/// Interpolates linearly between ranks, over all cells, the empty ones too.
float compute_99th_percentile(const Channel& values) {
  const double rank = 0.99 * static_cast<double>(values.size() - 1);
  const auto lower_rank = static_cast<Eigen::Index>(rank);
  const Eigen::Index tail_count = values.size() - lower_rank;
  Eigen::ArrayXf sorted = values;
  hwy::VQSelect(sorted.data(), sorted.size(), tail_count - 1, hwy::SortDescending());
  const float value = std::lerp(sorted[tail_count - 1], sorted.head(tail_count - 1).minCoeff(),
                                static_cast<float>(rank - static_cast<double>(lower_rank)));
  return value > 0 ? value : values.maxCoeff();
}

/// Inverts range = spec.range * u (1 + u) / 2, where u runs from 0 to 1 over the rings.
float compute_band_row(const GridSpec& spec, float range) {
  return (std::sqrt(0.25F + 2 * range / spec.range) - 0.5F) * static_cast<float>(spec.rings - 1);
}

[[gnu::always_inline]] inline void add_bilinearly(const GridSpec& spec, std::ptrdiff_t band,
                                                  float row, float revolutions, float weight,
                                                  Grid& grid) {
  const float column = revolutions * static_cast<float>(spec.sectors);
  const int ring = std::min(static_cast<int>(row), spec.rings - 2);
  const int sector = std::min(static_cast<int>(column), spec.sectors - 1);
  const int next = sector + 1 == spec.sectors ? 0 : sector + 1;
  const float ring_fraction = row - static_cast<float>(ring);
  const float sector_fraction = column - static_cast<float>(sector);
  float* cells = &grid[(band * spec.rings + ring) * spec.sectors];
  cells[sector] += weight * (1 - ring_fraction) * (1 - sector_fraction);
  cells[next] += weight * (1 - ring_fraction) * sector_fraction;
  cells[spec.sectors + sector] += weight * ring_fraction * (1 - sector_fraction);
  cells[spec.sectors + next] += weight * ring_fraction * sector_fraction;
}

}  // namespace

Grid create_dhi_grid(const GridSpec& spec, const ScanView& scan) {
  const Annulus volume{.min_range = 0, .max_range = spec.range, .min_z = -5, .max_z = 10};
  const Eigen::Index cells = spec.size() / 3;
  Eigen::Array4Xf sums = Eigen::Array4Xf::Zero(4, cells + kSpareCells);
  for_each_chunk(scan, [&](PointChunk points, std::size_t /*count*/) {
    sum_cells(points, volume, spec.rings, spec.sectors, sums.data());
  });

  Grid grid(spec.size());
  Channel density(grid.data(), cells);
  Channel height(&grid[cells], cells);
  Channel intensity(&grid[2 * cells], cells);
  split_sums(sums.data(), cells, grid.data());
  if (const float limit = intensity.maxCoeff(); limit > 0) intensity /= limit;
  if (const float limit = compute_99th_percentile(height); limit > 0)
    height = height.min(limit) / limit;
  if (const float limit = compute_99th_percentile(density); limit > 0) {
    // Counts are small integers, so a lookup table replaces the logarithm.
    const int max_count = static_cast<int>(limit) + 1;
    const Eigen::ArrayXf logs =
        Eigen::ArrayXi::LinSpaced(max_count + 1, 0, max_count).cast<float>().min(limit).log1p() /
        std::log1p(limit);
    for (float& count : density) count = logs[std::min(static_cast<int>(count), max_count)];
  }
  return grid;
}

void add_to_band(const GridSpec& spec, std::ptrdiff_t band, float range, float revolutions,
                 float weight, Grid& grid) {
  if (range < spec.range)
    add_bilinearly(spec, band, compute_band_row(spec, range), revolutions, weight, grid);
}

Grid create_bands_grid(const GridSpec& spec, const Geometry& geometry) {
  const Terrain terrain(geometry.ground);
  Grid grid(spec.size());
  CylindricalCoordinates coordinates;
  ChunkArray<float> rows;
  for (const std::span points : std::span(geometry.non_ground) | std::views::chunk(kChunkSize)) {
    compute_cylindrical_coordinates(points, Eigen::Isometry3f::Identity(), coordinates);
    for (std::size_t i = 0; i < points.size(); ++i)
      rows[i] = compute_band_row(spec, coordinates.ranges[i]);
    for (std::size_t i = 0; i < points.size(); ++i) {
      if (coordinates.ranges[i] >= spec.range) continue;
      const float height = terrain.get_height_above_ground(points[i]);
      int band = 0;
      for (const float top : kBandTops) band += static_cast<int>(height > top);
      add_bilinearly(spec, band, rows[i], coordinates.revolutions[i], 1, grid);
    }
  }
  for (float& cell : grid) cell = std::min(cell, 1.F);
  return grid;
}

Grid create_counts_grid(const GridSpec& spec, const Scan& points) {
  constexpr float kMaxCount = 10;
  Grid grid(spec.size());
  for (const Point& point : points) {
    const float ring = std::hypot(point.x, point.y) / spec.range * static_cast<float>(spec.rings);
    const std::optional<int> sector = spec.find_sector(std::atan2(point.y, point.x));
    if (sector && ring < static_cast<float>(spec.rings))
      grid[static_cast<int>(ring) * spec.sectors + *sector] += 1;
  }
  Channel counts(grid.data(), spec.size());
  counts = counts.min(kMaxCount) / std::clamp(counts.maxCoeff(), 1.F, kMaxCount);
  return grid;
}

Grid create_geometry_grid(const GridSpec& spec, const Geometry& geometry) {
  if (spec.kind == GridKind::kBands) return create_bands_grid(spec, geometry);
  std::unordered_set<int> voxels;
  Scan samples;
  for (const Eigen::Vector3f& point : geometry.non_ground) {
    const Eigen::Array3i voxel = ((point.array() + kMaxRangeMetres) /
                                  std::max(spec.range / static_cast<float>(spec.rings), kVoxelSize))
                                     .cast<int>();
    if (voxels.insert((voxel.z() * 1024 + voxel.y()) * 1024 + voxel.x()).second)
      samples.push_back({point.x(), point.y(), point.z()});
  }
  return create_counts_grid(spec, samples);
}

Grid create_polar_grid(const GridSpec& spec, const ScanView& scan, const Geometry& geometry) {
  return spec.kind == GridKind::kDhi ? create_dhi_grid(spec, scan)
                                     : create_geometry_grid(spec, geometry);
}

PreprocessedScan preprocess_scan(const GridSpec& spec, const ScanView& scan,
                                 const ScanOptions& options) {
  const Eigen::Matrix3f upright_rotation = compute_upright_rotation(options.up.normalized());
  const Eigen::Vector3f forward = upright_rotation * options.forward;
  // A sensor on its side has a +x that may be vertical, so the default sets no heading.
  const float yaw =
      options.forward == ScanOptions().forward ? 0 : std::atan2(forward.y(), forward.x());
  const Eigen::Matrix3f rotation =
      Eigen::AngleAxisf(-yaw, Eigen::Vector3f::UnitZ()).matrix() * upright_rotation;
  const float scale = options.indoor ? kIndoorScale : 1;
  const bool is_unchanged = rotation.isIdentity() && !options.indoor;
  const Scan copy = is_unchanged ? Scan() : transform_scan(Eigen::Affine3f(scale * rotation), scan);
  const ScanView upright = is_unchanged ? scan : copy;

  Geometry geometry = extract_geometry(upright);
  Grid grid = create_polar_grid(spec, upright, geometry);
  geometry.T_ground_sensor.rotate(rotation);
  geometry.scale = scale;
  return {std::move(geometry), std::move(grid)};
}

}  // namespace polarloc
