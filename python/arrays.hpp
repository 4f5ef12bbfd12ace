#pragma once

#include <nanobind/eigen/dense.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "polarloc/frame.hpp"
#include "polarloc/sequence.hpp"

/// Conversions between NumPy's arrays and the library's scans, poses and times.
namespace polarloc::python {

/// x, y, z, then intensity if there is a fourth column. Other types than float32 are converted.
using Points = nb::ndarray<const float, nb::ndim<2>, nb::device::cpu>;
using ScanArray = nb::ndarray<nb::numpy, float, nb::shape<-1, 4>>;
/// A pose that is missing is all NaN.
using PoseArray = nb::ndarray<nb::numpy, double, nb::shape<-1, 4, 4>>;
using Direction = std::array<float, 3>;
template <typename T>
using InputVector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

struct BorrowedCloud {
  PointCloud2 cloud;
  InputVector<std::uint8_t> buffer;  ///< Owns `cloud.data`.
};

inline Direction to_direction(const Eigen::Vector3f& v) { return {v.x(), v.y(), v.z()}; }

/// For a parameter whose default is None.
inline Model get_model_or_builtin(const Model* model) {
  return model != nullptr ? *model : Model::shipped();
}

Scan to_scan(const Points& points);
/// A view of `points`, or of `copy` if their columns are not contiguous.
ScanView to_scan_view(const Points& points, Scan& copy);
/// Throws, naming the parameter `name`, unless `values` is absent, empty or of `point_count`
/// values.
std::vector<float> to_point_values(std::string_view name,
                                   const std::optional<InputVector<float>>& values,
                                   std::size_t point_count);
/// Throws unless the matrix is a rigid transform.
Eigen::Isometry3d to_rigid_pose(const Eigen::Matrix4d& matrix);
std::optional<Eigen::Isometry3d> to_pose(const std::optional<Eigen::Matrix4d>& matrix);
std::optional<Eigen::Matrix4d> to_matrix(const std::optional<Eigen::Isometry3d>& pose);
std::vector<Time> to_times(const std::vector<std::int64_t>& nanoseconds);

// These need the GIL.
ScanArray to_array(Scan scan);
PoseArray to_array(const Poses& poses);
// Read-only views for a property, which keeps its object alive.
nb::ndarray<nb::numpy, const float, nb::shape<-1, 4>> to_array_view(const Scan& scan);
nb::ndarray<nb::numpy, const float, nb::ndim<1>> to_array_view(const std::vector<float>& values);
/// `message` is any object with the attributes of a `PointCloud2`.
BorrowedCloud borrow_cloud(nb::handle message);
Frame decode_message(nb::handle message, const Stamp& stamp);

/// The keyword `calibration` of a binding, with its default.
inline auto create_calibration_argument() {
  return "calibration"_a.sig("RadarCalibration()") = RadarCalibration();
}

}  // namespace polarloc::python
