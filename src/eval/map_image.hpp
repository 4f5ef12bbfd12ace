#pragma once

#include "eval/report.hpp"

namespace polarloc::eval {

/// The non-ground points of a map, seen along its z axis, as a sparse image.
struct MapImage {
  Eigen::Vector2d origin = Eigen::Vector2d::Zero();  ///< The centre of cell 0.
  double cell_metres = 0;
  std::int64_t width = 0;
  /// For each occupied cell, its number `y * width + x` minus that of the previous one.
  std::vector<std::int64_t> gaps = {};
  std::vector<int> weights = {};  ///< From 1 to 9, by the number of points in the cell.
};

/// Describes a few hundred of the scans that have poses, spread evenly in space.
MapImage render_map_image(const std::vector<Report::Scan>& scans,
                          const std::function<Description(std::size_t)>& describe);

}  // namespace polarloc::eval
