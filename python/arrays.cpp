#include "arrays.hpp"

#include "core/errors.hpp"

namespace polarloc::python {
namespace {

/// Leaves room for a rotation that was stored as float32, or as text.
constexpr double kRigidTolerance = 1e-3;

/// An array that owns `values`.
template <typename Array, typename Values>
Array create_owning_array(Values values, std::initializer_list<std::size_t> shape) {
  auto* const owned_values = new Values(std::move(values));
  const nb::capsule owner(owned_values,
                          [](void* pointer) noexcept { delete static_cast<Values*>(pointer); });
  return Array(owned_values->data(), shape, owner);
}

template <typename T>
T get_message_attribute(nb::handle object, const char* name) {
  T value{};
  if (!nb::try_cast(object.attr(name), value))
    throw_error("is not a PointCloud2: its {} has the wrong type", name);
  return value;
}

void check_shape(const Points& points) {
  const std::size_t row_count = points.shape(0);
  const std::size_t column_count = points.shape(1);
  if (column_count < 3)
    throw_error("points must be N x 3 or wider, not {} x {}", row_count, column_count);
  if (column_count > row_count && row_count >= 3 && row_count <= 4)
    throw_error("points are {} x N; transpose them", row_count);
  if (row_count > kMaxScanPointCount)
    throw_error("points has {} rows; the limit is {}", row_count, kMaxScanPointCount);
}

}  // namespace

Scan to_scan(const Points& points) {
  check_shape(points);
  Scan scan(points.shape(0));
  for (std::size_t i = 0; i < scan.size(); ++i)
    scan[i] = {points(i, 0), points(i, 1), points(i, 2), points.shape(1) > 3 ? points(i, 3) : 0};
  return scan;
}

ScanView to_scan_view(const Points& points, Scan& copy) {
  if (points.stride(1) != 1 || std::cmp_less(points.stride(0), points.shape(1)))
    return copy = to_scan(points);
  check_shape(points);
  return {points.data(), points.shape(0), points.stride(0) * sizeof(float),
          points.shape(1) > 3 ? std::optional(offsetof(Point, intensity)) : std::nullopt};
}

std::vector<float> to_point_values(std::string_view name,
                                   const std::optional<InputVector<float>>& values,
                                   std::size_t point_count) {
  if (!values || values->size() == 0) return {};
  if (values->size() != point_count) {
    throw_error("{} must have a value for each of {} points, got {}", name, point_count,
                values->size());
  }
  return {values->data(), values->data() + values->size()};
}

Eigen::Isometry3d to_rigid_pose(const Eigen::Matrix4d& matrix) {
  Eigen::Isometry3d pose(matrix);
  if (!matrix.allFinite() || !matrix.row(3).isApprox(Eigen::RowVector4d::UnitW()) ||
      !pose.linear().isUnitary(kRigidTolerance) || pose.linear().determinant() < 0) {
    throw_error("a pose must be a rigid 4 x 4 transform, with 0 0 0 1 as its last row");
  }
  return pose;
}

std::optional<Eigen::Isometry3d> to_pose(const std::optional<Eigen::Matrix4d>& matrix) {
  return matrix.transform(to_rigid_pose);
}

std::optional<Eigen::Matrix4d> to_matrix(const std::optional<Eigen::Isometry3d>& pose) {
  return pose ? std::optional(pose->matrix()) : std::nullopt;
}

std::vector<Time> to_times(const std::vector<std::int64_t>& nanoseconds) {
  return {nanoseconds.begin(), nanoseconds.end()};
}

ScanArray to_array(Scan scan) {
  const std::size_t row_count = scan.size();
  return create_owning_array<ScanArray>(std::move(scan), {row_count, 4});
}

PoseArray to_array(const Poses& poses) {
  std::vector<double> values(16 * poses.size(), std::numeric_limits<double>::quiet_NaN());
  for (std::size_t i = 0; i < poses.size(); ++i) {
    if (const auto& pose = poses[i])
      Eigen::Matrix4d::Map(&values[16 * i]) = pose->matrix().transpose();
  }
  return create_owning_array<PoseArray>(std::move(values), {poses.size(), 4, 4});
}

nb::ndarray<nb::numpy, const float, nb::shape<-1, 4>> to_array_view(const Scan& scan) {
  return {scan.data(), {scan.size(), 4}};
}

nb::ndarray<nb::numpy, const float, nb::ndim<1>> to_array_view(const std::vector<float>& values) {
  return {values.data(), {values.size()}};
}

BorrowedCloud borrow_cloud(nb::handle message) {
  const auto data = get_message_attribute<InputVector<std::uint8_t>>(message, "data");
  PointCloud2 cloud{.height = get_message_attribute<std::uint32_t>(message, "height"),
                    .width = get_message_attribute<std::uint32_t>(message, "width"),
                    .fields = {},
                    .is_bigendian = get_message_attribute<bool>(message, "is_bigendian"),
                    .point_step = get_message_attribute<std::uint32_t>(message, "point_step"),
                    .row_step = get_message_attribute<std::uint32_t>(message, "row_step"),
                    .data = {reinterpret_cast<const char*>(data.data()), data.size()}};
  for (const nb::handle field : message.attr("fields")) {
    cloud.fields.push_back({get_message_attribute<std::string>(field, "name"),
                            get_message_attribute<std::uint32_t>(field, "offset"),
                            get_message_attribute<std::uint8_t>(field, "datatype")});
  }
  return {std::move(cloud), data};
}

Frame decode_message(nb::handle message, const Stamp& stamp) {
  const BorrowedCloud borrowed = borrow_cloud(message);
  const nb::gil_scoped_release unlocked;
  return decode_point_cloud2(borrowed.cloud, stamp);
}

}  // namespace polarloc::python
