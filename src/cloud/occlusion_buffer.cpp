#include "cloud/occlusion_buffer.hpp"

#include "core/angles.hpp"
#include "preprocess/point_kernels.hpp"

namespace polarloc {
namespace {

/// Rays are 0.75 degrees apart at the horizon, and rows are equal steps of slope.
constexpr int kRayColumnCount = 480;
constexpr float kRayRadians = kTwoPi / kRayColumnCount;
constexpr float kMinRaySlope = -0.7F;
constexpr float kMaxRaySlope = 1.F;
constexpr auto kRayRowCount = static_cast<int>((kMaxRaySlope - kMinRaySlope) / kRayRadians);

/// The squared Mahalanobis radius of an occluder. With 6, an ellipse reaches the corners of a
/// uniformly filled square, so that a wall has no holes.
constexpr float kOccluderSquaredRadius = 6.5F;
/// Nearer occluders are the mapping vehicle or its operator.
constexpr float kMinOccluderRangeMetres = 0.3F;
/// A point is hidden if it is this far behind an occluder's far side.
constexpr float kOcclusionMarginMetres = 0.6F;
constexpr float kRelativeOcclusionMargin = 0.02F;

/// An occluder is skipped if the ray to its centre stops within this fraction of its range.
constexpr float kCulledRangeRatio = 0.5F;

float compute_ray_row(float slope) { return (slope - kMinRaySlope) * (1 / kRayRadians); }

/// The first integer above `value`, which must be at least `-kRayColumnCount`.
int get_next_integer(float value) {
  return static_cast<int>(value + kRayColumnCount) + 1 - kRayColumnCount;
}

/// Calls `visit(index, point, range, revolutions)` for each `get_position(index)` plus `offset`.
template <typename GetPosition, typename Visit>
void for_each_polar_position(std::size_t size, const GetPosition& get_position,
                             const Eigen::Vector3f& offset, const Visit& visit) {
  ChunkArray<Point> chunk;
  ChunkArray<float> ranges;
  ChunkArray<float> revolutions;
  for (std::size_t first = 0; first < size; first += kChunkSize) {
    const std::size_t count = std::min(kChunkSize, size - first);
    for (std::size_t i = 0; i < count; ++i) {
      const Point point = get_position(first + i);
      chunk[i] = {point.x + offset.x(), point.y + offset.y(), point.z + offset.z(),
                  point.intensity};
    }
    compute_polar_coordinates(chunk, ranges, revolutions);
    for (std::size_t i = 0; i < count; ++i) visit(first + i, chunk[i], ranges[i], revolutions[i]);
  }
}

}  // namespace

OcclusionBuffer::OcclusionBuffer()
    : ranges_(Eigen::ArrayXXf::Constant(kRayRowCount, kRayColumnCount, INFINITY)) {}

void OcclusionBuffer::add_occluders(std::span<const Occluder> occluders,
                                    const Eigen::Vector3f& offset) {
  const auto get_mean = [&](std::size_t i) {
    return Point{occluders[i].mean.x(), occluders[i].mean.y(), occluders[i].mean.z()};
  };
  for_each_polar_position(occluders.size(), get_mean, offset,
                          [&](std::size_t i, const Point& centre, float range, float revolutions) {
                            if (range > kMinOccluderRangeMetres)
                              add_occluder(occluders[i].covariance, centre, range, revolutions);
                          });
}

/// Elliptical weighted average splatting: the projection is linearised at the centre.
void OcclusionBuffer::add_occluder(const Eigen::Matrix3f& covariance, const Point& centre,
                                   float range, float revolutions) {
  const float inverse_range = 1 / range;
  const float slope = centre.z * inverse_range;
  if (slope < 2 * kMinRaySlope || slope > 2 * kMaxRaySlope) return;
  const float row = compute_ray_row(slope);
  const float column = revolutions * kRayColumnCount;
  if (ranges_(std::clamp(static_cast<int>(row), 0, kRayRowCount - 1),
              static_cast<int>(column) % kRayColumnCount) < kCulledRangeRatio * range)
    return;

  const Eigen::Vector3f radial(centre.x * inverse_range, centre.y * inverse_range, 0);
  const Eigen::Vector3f across(-radial.y(), radial.x(), 0);
  const Eigen::Vector3f upward(-slope * radial.x(), -slope * radial.y(), 1);
  const float depth = std::sqrt(kOccluderSquaredRadius * radial.dot(covariance * radial));
  const float scale =
      kOccluderSquaredRadius * inverse_range * inverse_range / (kRayRadians * kRayRadians);
  const Eigen::Vector3f across_covariance = scale * (covariance * across);
  const float squared_width = across_covariance.dot(across);
  const float shear = across_covariance.dot(upward) / squared_width;
  const float squared_height =
      scale * upward.dot(covariance * upward) - shear * shear * squared_width;

  const float max_range = (range + depth) * (1 + kRelativeOcclusionMargin) + kOcclusionMarginMetres;
  const float width = std::min(std::sqrt(squared_width), kRayColumnCount / 6.F);
  for (int c = get_next_integer(column - width); static_cast<float>(c) < column + width; ++c) {
    const float column_offset = static_cast<float>(c) - column;
    const float middle = row + shear * column_offset;
    const float height = std::sqrt(
        std::max(squared_height * (1 - column_offset * column_offset / squared_width), 0.F));
    const int first = get_next_integer(std::max(middle - height, -1.F));
    const int end = get_next_integer(std::clamp(middle + height, -1.F, kRayRowCount - 1.F));
    float* const rays = &ranges_(0, (c + kRayColumnCount) % kRayColumnCount);
    for (int r = first; r < end; ++r) rays[r] = std::min(rays[r], max_range);
  }
}

void OcclusionBuffer::append_visible_points(const DetailLevel& level, const Eigen::Vector3f& offset,
                                            float max_range, Scan& output) const {
  const auto append_if_visible = [&](std::size_t index, const Point& point, float range,
                                     float revolutions) {
    const float height = compute_ray_row(point.z / range);
    if (!(range < max_range && height >= 0 && height < kRayRowCount - 1)) return;
    if (static_cast<float>(level.slab_faces[index]) * point.z > 0) return;
    // One of the four rays around a point must reach it, or a surface at a grazing angle would
    // hide itself.
    const auto row = static_cast<int>(height);
    const int column = static_cast<int>(revolutions * kRayColumnCount) % kRayColumnCount;
    const float* const left = &ranges_(row, column);
    const float* const right = &ranges_(row, (column + 1) % kRayColumnCount);
    if (range <= std::max({left[0], left[1], right[0], right[1]})) output.push_back(point);
  };
  for_each_polar_position(
      level.points.size(), [&](std::size_t i) { return level.points[i]; }, offset,
      append_if_visible);
}

}  // namespace polarloc
