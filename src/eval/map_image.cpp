#include "eval/map_image.hpp"

#include <ranges>
#include <set>

#include "core/parallel.hpp"
#include "polarloc/error.hpp"

namespace polarloc::eval {
namespace {

/// More cover a large map more densely, and take longer to describe.
constexpr std::size_t kMaxDrawnScanCount = 400;
/// About 2 MB of JSON.
constexpr std::size_t kMaxImageCellCount = 300'000;
constexpr double kMinImageCellMetres = 0.2;
/// Keeps a cell's number exact in JavaScript.
constexpr double kMaxImageWidth = 1e7;
constexpr double kSpacingGrowthFactor = 1.3;

/// One scan for each cell of the finest 3-D grid that gives few enough.
std::vector<std::size_t> select_drawn_scans(const std::vector<Report::Scan>& scans) {
  for (double spacing = 1;; spacing *= kSpacingGrowthFactor) {
    std::set<std::array<double, 3>> cells;
    std::vector<std::size_t> indices;
    for (std::size_t i = 0; i < scans.size() && indices.size() <= kMaxDrawnScanCount; ++i) {
      const std::optional<Eigen::Isometry3d>& pose = scans[i].T_world_sensor;
      if (!pose) continue;
      const Eigen::Array3d cell = (pose->translation() / spacing).array().floor();
      if (cells.insert({cell.x(), cell.y(), cell.z()}).second) indices.push_back(i);
    }
    if (indices.size() <= kMaxDrawnScanCount) return indices;
  }
}

std::vector<Eigen::Vector2d> collect_world_points(
    const std::vector<Report::Scan>& scans,
    const std::function<Description(std::size_t)>& describe) {
  const std::vector<std::size_t> indices = select_drawn_scans(scans);
  const auto transform_points = [&](std::size_t i) {
    std::vector<Eigen::Vector2d> points;
    try {
      const Description description = describe(indices[i]);
      const Eigen::Isometry3d T_world_ground =
          scans[indices[i]].T_world_sensor.value_or(Eigen::Isometry3d::Identity()) *
          description.T_ground_sensor().inverse();
      for (const Eigen::Vector3f& point : description.points())
        points.emplace_back((T_world_ground * point.cast<double>()).head<2>());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the run reports unreadable scans
    }
    return points;
  };
  std::vector<Eigen::Vector2d> all_points;
  for_each_ordered(indices.size(), transform_points,
                   [&](std::size_t, const auto& points) { all_points.append_range(points); });
  return all_points;
}

MapImage rasterise_points(const std::vector<Eigen::Vector2d>& points,
                          const Eigen::AlignedBox2d& bounds, double cell_metres) {
  MapImage image{bounds.min(), cell_metres, std::llround(bounds.sizes().x() / cell_metres) + 1};
  std::vector<std::int64_t> cells(points.size());
  std::ranges::transform(points, cells.begin(), [&](const Eigen::Vector2d& point) {
    const Eigen::Vector2d cell = (point - image.origin) / cell_metres;
    return std::llround(cell.y()) * image.width + std::llround(cell.x());
  });
  std::ranges::sort(cells);
  std::int64_t previous = 0;
  for (const auto run : cells | std::views::chunk_by(std::equal_to())) {
    image.gaps.push_back(run.front() - std::exchange(previous, run.front()));
    image.weights.push_back(std::min<int>(std::bit_width(run.size()), 9));
  }
  return image;
}

}  // namespace

MapImage render_map_image(const std::vector<Report::Scan>& scans,
                          const std::function<Description(std::size_t)>& describe) {
  const std::vector<Eigen::Vector2d> points = collect_world_points(scans, describe);
  if (points.empty()) return {};
  Eigen::AlignedBox2d bounds;
  for (const Eigen::Vector2d& point : points) bounds.extend(point);
  for (double cell = std::max(kMinImageCellMetres, bounds.sizes().maxCoeff() / kMaxImageWidth);;
       cell *= 2) {
    MapImage image = rasterise_points(points, bounds, cell);
    if (image.gaps.size() <= kMaxImageCellCount) return image;
  }
}

}  // namespace polarloc::eval
