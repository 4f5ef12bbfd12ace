#include "registration/visibility.hpp"

#include <algorithm>
#include <limits>

#include "core/angles.hpp"
#include "preprocess/point_kernels.hpp"

namespace polarloc {
namespace {

/// Pixels are squares of 1.5 degrees at the horizon. Rows are equal steps of slope.
constexpr int kColumnCount = 240;
constexpr int kRowCount = 72;
constexpr float kPixelAngle = kTwoPi / kColumnCount;
constexpr float kMinSlope = -0.7F;
/// A point represents its voxel, and occludes rays within this many metres; less if the scan has
/// detail.
constexpr float kPointRadius = 0.35F;
constexpr float kDetailPointRadius = 0.2F;
constexpr int kMaxSplatRadius = 6;
constexpr float kNoReturnRange = std::numeric_limits<float>::infinity();

/// Range differences in metres: below the first a point is an inlier, and above the second a
/// free-space violation.
constexpr float kInlierTolerance = 0.7F;
constexpr float kViolationTolerance = 1.5F;

/// A point is splatted over a fixed number of rows, so that the work is in full vectors.
using Splat = Eigen::Array<float, 16, 1>;

/// Zero within `radius` rows of the centre, and infinite beyond.
const Splat& get_splat_mask(int radius) {
  static const std::array<Splat, kMaxSplatRadius + 1> masks = [] {
    std::array<Splat, kMaxSplatRadius + 1> all;
    for (int i = 0; i <= kMaxSplatRadius; ++i)
      all[i].setConstant(kNoReturnRange).head(2 * i + 1) = 0;
    return all;
  }();
  return masks[radius];
}

/// Calls `visit(index, row, column, range)` for each point that falls in the image.
template <typename Visit>
void project_points(const Cloud& cloud, const Eigen::Isometry3f& T_origin_cloud,
                    const Visit& visit) {
  CylindricalCoordinates coordinates;
  const auto& [ranges, revolutions, heights] = coordinates;
  ChunkArray<float> rows;
  for (std::size_t first = 0; first < cloud.size(); first += kChunkSize) {
    const std::size_t count = std::min(kChunkSize, cloud.size() - first);
    compute_cylindrical_coordinates(std::span(cloud).subspan(first, count), T_origin_cloud,
                                    coordinates);
    for (std::size_t i = 0; i < count; ++i)
      rows[i] = (heights[i] / ranges[i] - kMinSlope) / kPixelAngle;
    for (std::size_t i = 0; i < count; ++i) {
      if (ranges[i] > 1 && rows[i] >= 0 && rows[i] < kRowCount) {
        const auto column = static_cast<int>(revolutions[i] * kColumnCount);
        visit(first + i, static_cast<int>(rows[i]), column < kColumnCount ? column : 0, ranges[i]);
      }
    }
  }
}

}  // namespace

DepthImage::DepthImage(const Geometry& scan)
    : T_origin_ground_(Eigen::Translation3f(-scan.T_ground_sensor.translation())),
      ranges_(Eigen::ArrayXXf::Constant(kRowCount + 2 * Splat::RowsAtCompileTime, kColumnCount,
                                        kNoReturnRange)) {
  const float point_radius = scan.detail.empty() ? kPointRadius : kDetailPointRadius;
  const auto splat_point = [&](std::size_t /*index*/, int row, int column, float range) {
    const int radius =
        std::clamp(static_cast<int>(point_radius / (range * kPixelAngle)), 1, kMaxSplatRadius);
    const Splat splat = get_splat_mask(radius) + range;
    for (int c = column - radius; c <= column + radius; ++c) {
      const int wrapped = c + (c < 0 ? kColumnCount : 0) - (c >= kColumnCount ? kColumnCount : 0);
      float* const first = &ranges_(row + kMaxSplatRadius - radius, wrapped);
      if (radius == 1) {
        Eigen::Array4f::Map(first) = Eigen::Array4f::Map(first).min(splat.head<4>());
      } else {
        Splat::Map(first) = Splat::Map(first).min(splat);
      }
    }
  };
  project_points(scan.non_ground, T_origin_ground_, splat_point);
  project_points(scan.detail, T_origin_ground_, splat_point);
  // A ground return occludes nothing, but shows that its ray was free.
  project_points(scan.ground, T_origin_ground_,
                 [&](std::size_t /*index*/, int row, int column, float range) {
                   float& pixel = ranges_(kMaxSplatRadius + row, column);
                   if (pixel == kNoReturnRange) pixel = range;
                 });
}

std::vector<Visibility> DepthImage::classify_points(const Cloud& points,
                                                    const Eigen::Isometry3f& T_scan_points,
                                                    float tolerance_factor) const {
  std::vector<Visibility> classes(points.size(), Visibility::kUnobserved);
  project_points(points, T_origin_ground_ * T_scan_points,
                 [&](std::size_t index, int row, int column, float range) {
                   const float excess =
                       (ranges_(kMaxSplatRadius + row, column) - range) / tolerance_factor;
                   const int is_inlier = static_cast<int>(std::abs(excess) < kInlierTolerance);
                   const int is_violation = static_cast<int>(excess > kViolationTolerance) &
                                            static_cast<int>(excess != kNoReturnRange);
                   classes[index] = static_cast<Visibility>(is_inlier + 2 * is_violation);
                 });
  return classes;
}

}  // namespace polarloc
