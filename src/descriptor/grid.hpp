#pragma once

#include <vector>

#include "descriptor/grid_spec.hpp"
#include "polarloc/model.hpp"
#include "preprocess/geometry.hpp"

namespace polarloc {

/// Laid out as `GridSpec` says, with values in [0, 1].
using Grid = std::vector<float>;

/// The paper's equations 2 to 7, for z from -5 m to 10 m. A 99th percentile of zero, which a very
/// sparse scan has, is replaced by the maximum.
Grid create_dhi_grid(const GridSpec& spec, const ScanView& scan);

/// Each point is distributed bilinearly over four cells of its band, and a cell saturates at one
/// point, so the number of beams matters little. Rings widen threefold from first to last.
Grid create_bands_grid(const GridSpec& spec, const Geometry& geometry);

/// Distributes `weight` over the four cells of a band that lie around a point.
void add_to_band(const GridSpec& spec, std::ptrdiff_t band, float range, float revolutions,
                 float weight, Grid& grid);

/// The points in each cell, up to 10, as a fraction of the maximum.
Grid create_counts_grid(const GridSpec& spec, const Scan& points);

/// The grid of any kind but `kDhi`. For `kCounts`, a voxel as deep as a ring counts once.
Grid create_geometry_grid(const GridSpec& spec, const Geometry& geometry);

/// The grid of the spec's kind. `geometry` is that of `scan`.
Grid create_polar_grid(const GridSpec& spec, const ScanView& scan, const Geometry& geometry);

struct PreprocessedScan {
  Geometry geometry;
  Grid grid;
};

/// Every step before the network, for a scan in the caller's frame.
PreprocessedScan preprocess_scan(const GridSpec& spec, const ScanView& scan,
                                 const ScanOptions& options);

}  // namespace polarloc
