#include "arrays.hpp"
#include "core/errors.hpp"
#include "polarloc/preprocessor.hpp"

namespace polarloc::python {
namespace {

using SynchronisedPreprocessor = Synchronised<Preprocessor>;

void construct_frame(Frame* frame, const Stamp& stamp, const Points& points,
                     const std::optional<InputVector<float>>& point_times) {
  new (frame)
      Frame{stamp, to_scan(points), to_point_values("point_times", point_times, points.shape(0))};
}

void bind_stamp(nb::module_& module) {
  nb::class_<Stamp>(module, "Stamp", "The time of a scan, and its odometry pose if there is one.")
      .def(
          "__init__",
          [](Stamp* stamp, std::int64_t time, const std::optional<Eigen::Matrix4d>& pose) {
            new (stamp) Stamp{Time(time), to_pose(pose)};
          },
          "time_ns"_a, "T_odometry_sensor"_a = nb::none())
      .def_prop_ro("time_ns", [](const Stamp& stamp) { return stamp.time.count(); })
      .def_prop_ro(
          "T_odometry_sensor",
          [](const Stamp& stamp) { return to_matrix(stamp.T_odometry_sensor); },
          nb::rv_policy::copy)
      .def("__repr__",
           [](const Stamp& stamp) { return fmt::format("Stamp({})", stamp.time.count()); });
}

void bind_frame(nb::module_& module) {
  nb::class_<Frame>(module, "Frame", "One measurement of a LiDAR or of a radar.")
      .def("__init__", construct_frame, "stamp"_a, "points"_a, "point_times"_a = nb::none(),
           "Copies rows of x, y, z and optionally intensity. See convert_point_times.")
      .def(
          "__init__",
          [](Frame* frame, const Stamp& stamp, const RadarScan& radar) {
            new (frame) Frame{.stamp = stamp, .radar = radar};
          },
          "stamp"_a, nb::kw_only(), "radar"_a)
      .def_ro("stamp", &Frame::stamp)
      .def_prop_ro(
          "points", [](const Frame& frame) { return to_array_view(frame.points); },
          "Rows of x, y, z and intensity. A radar frame has none.")
      .def_prop_ro(
          "point_times", [](const Frame& frame) { return to_array_view(frame.point_times); },
          "For each point, its time in seconds after the stamp's. Empty if unknown.")
      .def_ro("radar", &Frame::radar);
  module.def(
      "convert_point_times",
      [](const InputVector<double>& raw_times, std::int64_t scan_time) {
        const std::vector<float> times =
            convert_point_times({raw_times.data(), raw_times.size()}, Time(scan_time));
        return Eigen::VectorXf(Eigen::VectorXf::Map(times.data(), std::ssize(times)));
      },
      "raw_times"_a, "scan_time_ns"_a,
      "Converts a driver's per-point times, of any unit and origin, to Frame.point_times.");
  module.def("decode_point_cloud2", decode_message, "message"_a, "stamp"_a,
             "The points and point times of a ROS PointCloud2. stamp has the header's time.");
  module.def(
      "read_cloud", [](nb::handle message) { return to_array(decode_message(message, {}).points); },
      "message"_a, "Rows of x, y, z and intensity from a ROS PointCloud2 message.");
}

void bind_preprocessor(nb::module_& module) {
  nb::class_<SynchronisedPreprocessor>(
      module, "Preprocessor",
      "Deskews one sensor's frames, and accumulates sparse ones, by the odometry in their stamps.\n"
      "Radar sweeps without odometry are accumulated by their Doppler velocity.")
      .def(
          "__init__",
          [](SynchronisedPreprocessor* self, bool indoor, bool deskew) {
            new (self) SynchronisedPreprocessor{Preprocessor({.indoor = indoor, .deskew = deskew})};
          },
          nb::kw_only(), "indoor"_a = false, "deskew"_a = true)
      .def(
          "process",
          [](SynchronisedPreprocessor& self, const Frame& frame) {
            const std::scoped_lock lock(self.mutex);
            return self.value.process(frame);
          },
          "frame"_a, WithoutGil(), "Takes each frame of one sequence in order.")
      .def(
          "skip_frame",
          [](SynchronisedPreprocessor& self, const Stamp& stamp) {
            const std::scoped_lock lock(self.mutex);
            self.value.skip_frame(stamp);
          },
          "stamp"_a, WithoutGil(), "Takes the stamp of a frame that was lost or unreadable.");
}

}  // namespace

void bind_frames(nb::module_& module) {
  bind_stamp(module);
  bind_frame(module);
  bind_preprocessor(module);
}

}  // namespace polarloc::python
