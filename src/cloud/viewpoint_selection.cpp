#include "cloud/viewpoint_selection.hpp"

#include <ranges>

namespace polarloc {
namespace {

/// These heights are true metres at any scale. The sensor is between those of a robot and a car.
constexpr float kViewpointHeightMetres = 1.5F;
constexpr float kMinHeadroomMetres = 1.8F;
/// A point this near the sensor's height is an obstacle.
constexpr float kObstacleHalfHeightMetres = 0.4F;
/// A viewpoint covers the positions that differ less in height. It must be below a floor's height.
constexpr float kMaxCoveredHeightMetres = 1.9F;

/// The lengths below are at scale 1. A viewpoint covers the positions in sight within its
/// clearance plus the minimum radius. Smaller radii find more poses, and take more time and disk.
constexpr float kMinCoverRadiusMetres = 2;
constexpr float kMaxCoverRadiusMetres = 4.5F;
/// Viewpoints lie on the lattice of the voxels, so that rendered points stay one to a voxel.
constexpr float kColumnMetres = kVoxelSize;
constexpr auto kTileColumnCount = static_cast<int>(kTileMetres / kColumnMetres);
constexpr int kMarginColumnCount = 12;
constexpr int kWindowSide = kTileColumnCount + 2 * kMarginColumnCount;

/// A surface is examined within this radius. The lowest one needs few points, since far ground is
/// sparse. A higher one needs 8 square metres, which excludes cars and furniture.
constexpr float kSurfaceRadiusMetres = 4;
constexpr int kMinGroundColumnCount = 4;
constexpr int kMinFloorColumnCount = 32;
constexpr float kMaxGroundSlope = 0.4F;
constexpr float kMaxFloorSlope = 0.12F;
/// Lower points in at most this many columns are noise.
constexpr int kMaxLowerColumnCount = 2;
/// A higher surface must have this many 1 m voxels at a sensor's height in the nine tiles around
/// it. The top of a ceiling has none.
constexpr std::ptrdiff_t kMinFloorStructureCount = 20;

struct ColumnOffset {
  int index;  ///< Added to a column's.
  float distance;
};

/// Those within `kSurfaceRadiusMetres`, nearest first.
const std::vector<ColumnOffset>& list_column_offsets() {
  static const std::vector<ColumnOffset> offsets = [] {
    std::vector<ColumnOffset> all;
    for (int y = -kMarginColumnCount; y <= kMarginColumnCount; ++y) {
      for (int x = -kMarginColumnCount; x <= kMarginColumnCount; ++x) {
        const float distance = kColumnMetres * std::hypot<float>(x, y);
        if (distance <= kSurfaceRadiusMetres) all.push_back({y * kWindowSide + x, distance});
      }
    }
    std::ranges::stable_sort(all, {}, &ColumnOffset::distance);
    return all;
  }();
  return offsets;
}

/// The heights of the points in each column of one tile and its margin.
class ColumnWindow {
 public:
  ColumnWindow(const MergedCloud& cloud, TileIndex centre)
      : corner_(centre.get_corner() -
                kMarginColumnCount * kColumnMetres * Eigen::Vector3d(1, 1, 0)),
        scale_(cloud.scale),
        columns_(std::size_t{kWindowSide} * kWindowSide),
        surfaces_(columns_.size()) {
    for (const int y : {-1, 0, 1}) {
      for (const int x : {-1, 0, 1}) add_tile(cloud, {centre.x + x, centre.y + y});
    }
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      std::vector<float>& heights = columns_[i];
      std::ranges::sort(heights);
      for (std::size_t k = 0; k < heights.size(); ++k) {
        if (k + 1 == heights.size() || heights[k + 1] - heights[k] > kMinHeadroomMetres * scale_)
          surfaces_[i].push_back(heights[k]);
      }
    }
    std::ranges::sort(all_heights_);
  }

  /// The points of a column that have headroom.
  [[nodiscard]] const std::vector<float>& get_surfaces(int column) const {
    return surfaces_[column];
  }

  [[nodiscard]] Eigen::Vector3d get_sensor_position(int column, float surface) const {
    const auto [y, x] = std::array{column / kWindowSide, column % kWindowSide};
    const float z = std::round((surface + kViewpointHeightMetres * scale_) / kColumnMetres);
    return corner_ + Eigen::Vector3d(x, y, z) * kColumnMetres;
  }

  /// The distance to the nearest obstacle, up to `limit`.
  [[nodiscard]] float compute_clearance(int column, float sensor_height, float limit) const {
    for (const auto& [offset, distance] : list_column_offsets()) {
      if (distance >= limit) break;
      if (has_obstacle(column + offset, sensor_height)) return distance;
    }
    return limit;
  }

  [[nodiscard]] bool has_line_of_sight(const Eigen::Vector3d& from,
                                       const Eigen::Vector3d& to) const {
    const auto step_count = static_cast<int>(2 * (to - from).head<2>().norm() / kColumnMetres);
    for (int step = 1; step < step_count; ++step) {
      const Eigen::Vector3d point = from + (to - from) * step / step_count - corner_;
      const Eigen::Array2i cell = (point.head<2>().array() / kColumnMetres + 0.5).cast<int>();
      if (has_obstacle(cell.y() * kWindowSide + cell.x(), static_cast<float>(point.z())))
        return false;
    }
    return true;
  }

  /// Whether nothing nearby is much lower.
  [[nodiscard]] bool is_lowest(int column, float surface) const {
    int count = 0;
    for (const auto& [offset, distance] : list_column_offsets()) {
      const std::vector<float>& heights = columns_[column + offset];
      const float min_height = surface - kColumnMetres * scale_ - kMaxGroundSlope * distance;
      if (!heights.empty() && heights[0] < min_height && ++count > kMaxLowerColumnCount)
        return false;
    }
    return true;
  }

  [[nodiscard]] bool has_support(int column, float surface, float slope, int min_count) const {
    int count = 0;
    for (const auto& [offset, distance] : list_column_offsets()) {
      if (contains_near(surfaces_[column + offset], surface, slope * (scale_ + distance)) &&
          ++count >= min_count)
        return true;
    }
    return false;
  }

  [[nodiscard]] bool has_structure(float sensor_height) const {
    return std::ranges::lower_bound(all_heights_, sensor_height + scale_) -
               std::ranges::lower_bound(all_heights_, sensor_height - scale_ / 2) >=
           kMinFloorStructureCount;
  }

 private:
  static bool contains_near(const std::vector<float>& heights, float height, float tolerance) {
    const auto first = std::ranges::lower_bound(heights, height - tolerance);
    return first != heights.end() && *first < height + tolerance;
  }

  [[nodiscard]] bool has_obstacle(int column, float sensor_height) const {
    return contains_near(columns_[column], sensor_height, kObstacleHalfHeightMetres * scale_);
  }

  void add_tile(const MergedCloud& cloud, TileIndex index) {
    const std::shared_ptr<const CloudTile> tile = cloud.renderer->load_tile(cloud.key, index);
    const Eigen::Array2f offset = (index.get_corner() - corner_).head<2>().cast<float>();
    for (const DetailLevel& level : std::span(tile->levels).first(2)) {
      for (const Point& point : level.points) {
        const Eigen::Array2f cell = (offset + Eigen::Array2f(point.x, point.y)) / kColumnMetres;
        if ((cell >= 0 && cell < kWindowSide).all())
          columns_[static_cast<int>(cell.y()) * kWindowSide + static_cast<int>(cell.x())].push_back(
              point.z);
      }
    }
    for (const Point& point : tile->levels[0].points) all_heights_.push_back(point.z);
  }

  Eigen::Vector3d corner_;
  float scale_;
  /// Each list is ascending.
  std::vector<std::vector<float>> columns_;
  std::vector<std::vector<float>> surfaces_;
  std::vector<float> all_heights_;
};

struct ViewpointCandidate {
  Eigen::Vector3d position;
  bool is_on_ground;
  float cover_radius;
};

/// Those on the ground are first, and within each group those furthest from obstacles.
std::vector<ViewpointCandidate> list_viewpoint_candidates(const ColumnWindow& window) {
  std::vector<ViewpointCandidate> candidates;
  for (int i = 0; i < kTileColumnCount * kTileColumnCount; ++i) {
    const int column = (i / kTileColumnCount + kMarginColumnCount) * kWindowSide +
                       i % kTileColumnCount + kMarginColumnCount;
    for (const float surface : window.get_surfaces(column)) {
      const Eigen::Vector3d position = window.get_sensor_position(column, surface);
      const auto height = static_cast<float>(position.z());
      const bool is_on_ground = window.is_lowest(column, surface);
      const bool is_surface =
          is_on_ground
              ? window.has_support(column, surface, kMaxGroundSlope, kMinGroundColumnCount)
              : window.has_structure(height) &&
                    window.has_support(column, surface, kMaxFloorSlope, kMinFloorColumnCount);
      if (!is_surface) continue;
      const float clearance =
          window.compute_clearance(column, height, kMaxCoverRadiusMetres - kMinCoverRadiusMetres);
      if (clearance > kColumnMetres)
        candidates.push_back({position, is_on_ground, kMinCoverRadiusMetres + clearance});
    }
  }
  std::ranges::stable_sort(candidates, std::greater(), [](const ViewpointCandidate& candidate) {
    return std::pair(candidate.is_on_ground, candidate.cover_radius);
  });
  return candidates;
}

bool is_covered_by(const ViewpointCandidate& viewpoint, const Eigen::Vector3d& position,
                   const ColumnWindow& window, float scale) {
  const Eigen::Vector3d offset = position - viewpoint.position;
  const double distance = offset.head<2>().norm();
  return distance < viewpoint.cover_radius &&
         std::abs(offset.z()) < kMaxCoveredHeightMetres * scale &&
         (distance < kMinCoverRadiusMetres ||
          window.has_line_of_sight(viewpoint.position, position));
}

}  // namespace

std::vector<Eigen::Vector3d> select_viewpoints(const MergedCloud& cloud) {
  std::vector<Eigen::Vector3d> positions;
  std::map<TileIndex, std::vector<ViewpointCandidate>> selected;
  for (const TileIndex index : cloud.tile_indices) {
    std::vector<ViewpointCandidate> nearby;
    // The tiles are in order, so only these four neighbours have viewpoints yet.
    for (const auto& [x, y] : {std::pair{-1, -1}, {-1, 0}, {-1, 1}, {0, -1}}) {
      if (const auto tile = selected.find({index.x + x, index.y + y}); tile != selected.end())
        nearby.append_range(tile->second);
    }
    const ColumnWindow window(cloud, index);
    for (const ViewpointCandidate& candidate : list_viewpoint_candidates(window)) {
      if (std::ranges::any_of(nearby | std::views::reverse, [&](const ViewpointCandidate& other) {
            return is_covered_by(other, candidate.position, window, cloud.scale);
          }))
        continue;
      nearby.push_back(candidate);
      selected[index].push_back(candidate);
      positions.push_back(candidate.position);
    }
  }
  return positions;
}

}  // namespace polarloc
