#include "polarloc/radar.hpp"

#include "arrays.hpp"
#include "core/errors.hpp"

namespace polarloc::python {
namespace {

using Power = nb::ndarray<const std::uint8_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
/// Of any type, since an implicit conversion to uint8 would wrap larger values.
using ImagePixels = nb::ndarray<nb::ro, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using PowerView = nb::ndarray<nb::numpy, const std::uint8_t, nb::ndim<2>>;

RadarScan create_image_scan(const Power& power, std::vector<float> azimuths, float metres_per_bin,
                            float first_range, const RadarCalibration& calibration) {
  if (power.shape(0) != azimuths.size())
    throw nb::value_error("power needs a row for each azimuth");
  return {.image = {{power.data(), power.data() + power.size()},
                    std::move(azimuths),
                    metres_per_bin,
                    first_range},
          .calibration = calibration};
}

RadarScan create_point_scan(const Points& points, RadarKind kind,
                            const std::optional<InputVector<float>>& doppler,
                            const RadarCalibration& calibration) {
  return {.kind = kind,
          .detections = to_scan(points),
          .doppler = to_point_values("doppler", doppler, points.shape(0)),
          .calibration = calibration};
}

RadarScan decode_image_scan(const ImagePixels& pixels, std::optional<float> metres_per_bin,
                            std::optional<bool> clockwise, std::optional<bool> has_azimuth_rows,
                            const RadarCalibration& calibration) {
  if (pixels.dtype() != nb::dtype<std::uint8_t>())
    throw_error("pixels must be logarithmic power of type uint8");
  const std::span values(static_cast<const std::uint8_t*>(pixels.data()), pixels.size());
  return {.image = decode_radar_image(values, pixels.shape(0),
                                      {metres_per_bin, clockwise, has_azimuth_rows}),
          .calibration = calibration};
}

RadarScan decode_cloud_scan(nb::handle message, RadarKind kind,
                            const RadarCalibration& calibration) {
  const BorrowedCloud borrowed = borrow_cloud(message);
  const nb::gil_scoped_release unlocked;
  RadarScan scan = decode_radar_point_cloud2(borrowed.cloud, kind);
  scan.calibration = calibration;
  return scan;
}

RadarScan read_radar_file(const std::filesystem::path& file, RadarKind kind,
                          std::optional<float> metres_per_bin, std::optional<bool> clockwise,
                          std::optional<bool> has_azimuth_rows,
                          const RadarCalibration& calibration) {
  RadarScan scan = read_radar(file, kind, {metres_per_bin, clockwise, has_azimuth_rows});
  scan.calibration = calibration;
  return scan;
}

RadarScan join_scans_by_matrices(const std::vector<RadarScan>& scans,
                                 const std::vector<Eigen::Matrix4d>& T_joined_radar) {
  std::vector<Eigen::Isometry3d> poses(T_joined_radar.size());
  std::ranges::transform(T_joined_radar, poses.begin(), to_rigid_pose);
  return join_radar_scans(scans, poses);
}

void bind_radar_calibration(nb::module_& module) {
  nb::class_<RadarCalibration>(
      module, "RadarCalibration",
      "A radar's mount. By default the radar is level, at the height of the place's LiDAR, and\n"
      "its field of view is estimated from each scan.")
      .def(
          "__init__",
          [](RadarCalibration* self, const std::optional<Eigen::Matrix4d>& T_lidar_radar,
             std::optional<double> height_metres, std::optional<double> fov_degrees) {
            new (self) RadarCalibration{to_pose(T_lidar_radar), height_metres, fov_degrees};
          },
          nb::kw_only(), "T_lidar_radar"_a = nb::none(), "height_metres"_a = nb::none(),
          "fov_degrees"_a = nb::none())
      .def_prop_ro(
          "T_lidar_radar",
          [](const RadarCalibration& self) { return to_matrix(self.T_lidar_radar); },
          nb::rv_policy::copy, "The extrinsic, if the radar is on the vehicle that made the map.")
      .def_ro("height_metres", &RadarCalibration::height_metres,
              "Above the ground. It overrides the extrinsic's.")
      .def_ro("fov_degrees", &RadarCalibration::fov_degrees, "Horizontal, centred on +x.");
}

void bind_radar_scan(nb::module_& module) {
  nb::enum_<RadarKind>(module, "RadarKind")
      .value("SCANNING", RadarKind::kScanning, "A rotating antenna that gives an image of power.")
      .value("FOUR_D", RadarKind::k4d, "Points with elevation, in a limited field of view.")
      .value("CHIP", RadarKind::kChip, "Points in a plane, usually from several radars.");

  nb::class_<RadarScan>(module, "RadarScan", "An image or detections, in a frame with z up.")
      .def_static("from_image", create_image_scan, "power"_a, "azimuths"_a, "metres_per_bin"_a,
                  "first_range"_a = 0.F, nb::kw_only(), create_calibration_argument(),
                  "Logarithmic uint8 power, a row for each azimuth: radians anticlockwise from +x.")
      .def_static("from_points", create_point_scan, "points"_a, "kind"_a, nb::kw_only(),
                  "doppler"_a = nb::none(), create_calibration_argument(),
                  "Rows of x, y and z, in metres.")
      .def_ro("kind", &RadarScan::kind)
      .def_ro("calibration", &RadarScan::calibration)
      .def_prop_ro(
          "detections", [](const RadarScan& self) { return to_array_view(self.detections); },
          "Rows of x, y, z and intensity. A scanning radar has none.")
      .def_prop_ro(
          "doppler", [](const RadarScan& self) { return to_array_view(self.doppler); },
          "Each detection's range rate in m/s, or empty. It serves to drop moving objects, and to\n"
          "accumulate sweeps without odometry.")
      .def_prop_ro(
          "power",
          [](const RadarScan& self) {
            const auto& [power, azimuths, metres_per_bin, first_range] = self.image;
            const std::size_t bin_count = azimuths.empty() ? 0 : power.size() / azimuths.size();
            return PowerView(power.data(), {azimuths.size(), bin_count});
          },
          "A scanning radar's image, with a row of range bins for each azimuth.")
      .def_prop_ro(
          "azimuths", [](const RadarScan& self) { return to_array_view(self.image.azimuths); },
          "Of each row of power: radians anticlockwise from +x.")
      .def_prop_ro("metres_per_bin",
                   [](const RadarScan& self) { return self.image.metres_per_bin; })
      .def_prop_ro(
          "first_range", [](const RadarScan& self) { return self.image.first_range; },
          "Of bin 0, in metres.");
}

void bind_radar_decoders(nb::module_& module) {
  module.def(
      "read_radar", read_radar_file, "file"_a, "kind"_a, nb::kw_only(),
      "metres_per_bin"_a = nb::none(), "clockwise"_a = nb::none(),
      "has_azimuth_rows"_a = nb::none(), create_calibration_argument(), WithoutGil(),
      "Reads a polar PNG for a scanning radar, and otherwise any file that read_scan reads.\n"
      "The image's geometry is as for decode_radar_image.");
  module.def(
      "decode_radar_image", decode_image_scan, "pixels"_a, nb::kw_only(),
      "metres_per_bin"_a = nb::none(), "clockwise"_a = nb::none(),
      "has_azimuth_rows"_a = nb::none(), create_calibration_argument(), WithoutGil(),
      "A scanning radar's scan from a uint8 polar image. Unless the image is a known data set's,\n"
      "it needs metres_per_bin, and clockwise as seen from above. By default each column is an\n"
      "azimuth, except in an image of 400 rows and more columns.");
  module.def("decode_radar_point_cloud2", decode_cloud_scan, "message"_a, "kind"_a, nb::kw_only(),
             create_calibration_argument(),
             "The detections of a ROS PointCloud2, with their Doppler field if there is one.");
  module.def("join_radar_scans", join_scans_by_matrices, "scans"_a, "T_joined_radar"_a,
             WithoutGil(),
             "The detections of several radars in one frame, each without its moving objects.\n"
             "The result has the kind and the calibration of the first.");
}

}  // namespace

void bind_radar(nb::module_& module) {
  bind_radar_calibration(module);
  bind_radar_scan(module);
  bind_radar_decoders(module);
  nb::class_<RadarModel>(module, "RadarModel", "Describes radar scans for a Map or a Localizer.")
      .def_static("shipped", &RadarModel::shipped, WithoutGil(), "For all three kinds.")
      .def_static("load", &RadarModel::load, "file"_a, WithoutGil(), "Reads an .onnx file.")
      .def("on", &RadarModel::on, "provider"_a, WithoutGil(), "As Model.on.")
      .def_prop_ro("lidar", &RadarModel::lidar, nb::rv_policy::copy,
                   "The LiDAR branch. A map that another model described is described again with\n"
                   "it, in memory, at the map's first radar query.")
      .def("describe", &RadarModel::describe, "scan"_a, WithoutGil(),
           "Raises Error if the scan is empty or malformed.");
}

}  // namespace polarloc::python
