#pragma once

#include <span>
#include <vector>

#include "preprocess/geometry.hpp"
#include "registration/correlation_kernels.hpp"

namespace polarloc {

/// A sparse bird's-eye-view (BEV) occupancy image: the mean position of the points in each occupied
/// cell, weighted by their count.
struct BevOccupancy {
  using Cell = WeightedCell;

  /// Points beyond this are sparse, and would need finer yaw steps.
  static constexpr float kDefaultMaxRangeMetres = 56;

  BevOccupancy(const Cloud& points, float cell_size, float range = kDefaultMaxRangeMetres);

  float cell_metres;
  float max_range;
  std::vector<Cell> cells;  ///< The squares of their weights sum to 1.
  float max_weight = 1;     ///< An upper bound on the weights.
};

/// `T_query_place` between the ground-aligned frames, in x, y and yaw.
struct PlanarFit {
  float yaw = 0;
  Eigen::Vector2f translation = Eigen::Vector2f::Zero();
  float correlation = -1;  ///< About 1 for identical scans, and 0 for unrelated ones.
  /// The highest correlation at this yaw that is over 2 m from `translation`.
  float second_best_correlation = 0;

  [[nodiscard]] Eigen::Isometry3f T_query_place() const;
};

/// Without the height and tilt, and with no correlation.
PlanarFit to_planar_fit(const Eigen::Isometry3f& T_query_place);

/// Cross-correlates places with a band-pass filtered BEV image of the query. The filter has zero
/// mean, so dense vegetation, which overlaps anything, contributes only its outline and its gaps.
class BevCorrelator {
 public:
  static constexpr float kCoarseCellMetres = 1;
  static constexpr float kFineCellMetres = 0.5F;

  /// Places must have the query's cell size and maximum range.
  explicit BevCorrelator(const BevOccupancy& query);

  /// The best fit within 8 cells and `yaw_step_count` steps of `initial_guess`. One step moves a
  /// point at 3/7 of the maximum range by one cell.
  [[nodiscard]] PlanarFit search(const BevOccupancy& place, const PlanarFit& initial_guess,
                                 int yaw_step_count) const;
  /// The best fit within about 7 degrees of any of `yaws`, starting from zero translation.
  [[nodiscard]] PlanarFit search(const BevOccupancy& place, std::span<const float> yaws) const;
  /// The fit at this pose, with the highest correlation within a cell of it.
  [[nodiscard]] PlanarFit correlate_pose(const BevOccupancy& place,
                                         const Eigen::Isometry3f& T_query_place) const;
  /// The best other fit within 24 cells of `fit`, at its yaw or, with `may_reverse`,
  /// reversed by 180 degrees.
  [[nodiscard]] PlanarFit find_second_best_pose(const BevOccupancy& place, const PlanarFit& fit,
                                                bool may_reverse = true) const;

  /// The correlations at one yaw, for translations from -8 to 7 cells around `translation`.
  [[nodiscard]] Window correlate(const BevOccupancy& place, float yaw,
                                 const Eigen::Vector2f& translation) const;

 private:
  float cell_metres_;
  float max_range_;
  int side_;
  std::vector<std::int16_t> image_;
  float quantisation_step_;
};

}  // namespace polarloc
