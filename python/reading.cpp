#include <nanobind/stl/variant.h>

#include "arrays.hpp"
#include "bags.hpp"

namespace polarloc::python {
namespace {

namespace fs = std::filesystem;
using Inputs = std::variant<fs::path, std::vector<fs::path>>;
using TimeArray = nb::ndarray<nb::numpy, const std::int64_t, nb::ndim<1>>;
using PoseRows = nb::ndarray<const double, nb::shape<-1, 7>, nb::c_contig, nb::device::cpu>;

/// Runs `work` without the GIL, and makes an array of its result.
template <typename Work>
auto compute_array(const Work& work) {
  return to_array([&] {
    const nb::gil_scoped_release unlocked;
    return work();
  }());
}

std::vector<Eigen::Isometry3d> to_poses(const PoseRows& rows) {
  std::vector<Eigen::Isometry3d> poses;
  for (std::size_t i = 0; i < rows.shape(0); ++i) {
    const double* const row = rows.data() + 7 * i;
    poses.emplace_back(Eigen::Translation3d(Eigen::Vector3d(row)) *
                       Eigen::Quaterniond(row + 3).normalized());
  }
  return poses;
}

void warn_in_python(const std::string& message) {
  const nb::gil_scoped_acquire locked;
  nb::module_::import_("warnings").attr("warn")(message);
}

void construct_reader(ScanReader* reader, const Inputs& inputs, const std::string& format,
                      const std::string& select, const std::string& topic,
                      const std::optional<fs::path>& odometry, const std::optional<fs::path>& poses,
                      std::optional<bool> is_world_frame,
                      const std::optional<Eigen::Matrix4d>& T_body_sensor,
                      const std::optional<Direction>& up, std::optional<RadarKind> radar,
                      std::optional<float> metres_per_bin, std::optional<bool> clockwise,
                      std::optional<bool> has_azimuth_rows,
                      const std::optional<RadarCalibration>& calibration) {
  ReaderOptions options{.sequence = {.format = format, .select = select},
                        .radar = radar,
                        .radar_image = {metres_per_bin, clockwise, has_azimuth_rows},
                        .radar_calibration = calibration.value_or(RadarCalibration()),
                        .odometry = odometry.value_or(fs::path()),
                        .poses = poses.value_or(fs::path()),
                        .is_world_frame = is_world_frame,
                        .T_body_sensor = to_pose(T_body_sensor),
                        .topic = topic,
                        .open_bag = open_bag,
                        .on_warning = warn_in_python};
  if (up) options.up = Eigen::Vector3f(up->data());
  std::visit([&](const auto& paths) { new (reader) ScanReader(paths, options); }, inputs);
}

void bind_scan_reader(nb::module_& module) {
  nb::class_<ScanReader>(module, "ScanReader",
                         "Reads frames by index from a directory, a data set, a bag, or a list of\n"
                         "scan files and directories.")
      .def("__init__", construct_reader, "inputs"_a, nb::kw_only(), "format"_a = "",
           "select"_a = "", "topic"_a = "", "odometry"_a = nb::none(), "poses"_a = nb::none(),
           "is_world_frame"_a = nb::none(), "T_body_sensor"_a = nb::none(), "up"_a = nb::none(),
           "radar"_a = nb::none(), "metres_per_bin"_a = nb::none(), "clockwise"_a = nb::none(),
           "has_azimuth_rows"_a = nb::none(), "calibration"_a = nb::none(), WithoutGil(),
           "odometry and poses are a pose file, or a bag's topic or 'tf:FRAME'. They transform\n"
           "scans that are in a world frame, which is detected unless is_world_frame is given.\n"
           "T_body_sensor is for poses of a body. radar is the kind of radar, and the arguments\n"
           "after it are those of read_radar. topic can name several radars, separated by commas.")
      .def("__len__", &ScanReader::size)
      .def("__iter__",
           [](nb::pointer_and_handle<ScanReader> self) {
             const nb::module_ builtins = nb::module_::import_("builtins");
             return nb::borrow<nb::typed<nb::iterator, Frame>>(builtins.attr("map")(
                 self.h.attr("read_frame"), builtins.attr("range")(self.p->size())));
           })
      .def_prop_ro("sequence", &ScanReader::get_sequence,
                   "Paths, times, layout, format and up direction.")
      .def_prop_ro("stamps", &ScanReader::get_stamps, nb::rv_policy::copy,
                   "One for each frame. Frames without times are taken to be 0.1 s apart.")
      .def("get_name", &ScanReader::get_name, "index"_a)
      .def("read_frame", &ScanReader::read_frame, "index"_a, WithoutGil())
      .def(
          "read_poses",
          [](const ScanReader& reader, const std::optional<fs::path>& source) {
            return compute_array([&] { return reader.read_poses(source.value_or(fs::path())); });
          },
          "source"_a = nb::none(),
          "As read_poses. The source can also be a bag's topic or 'tf:FRAME'.");
}

void bind_sequence(nb::module_& module) {
  nb::class_<Sequence>(module, "Sequence", "The scans of one sequence, in order.")
      .def_ro("folder", &Sequence::folder)
      .def_ro("scans", &Sequence::scans, "The files, to pass to read_scan.")
      .def_prop_ro(
          "times_ns",
          [](const Sequence& sequence) {
            static_assert(sizeof(Time) == sizeof(std::int64_t));
            return TimeArray(sequence.times.data(), {sequence.times.size()});
          },
          "One for each scan, or empty if nothing gives them.")
      .def_ro("layout", &Sequence::layout, "'plain', or the data set that it was recognised as.")
      .def_ro("format", &Sequence::format, "To pass to read_scan.")
      .def_prop_ro(
          "up", [](const Sequence& sequence) { return to_direction(sequence.up); },
          "To pass to Model.describe.")
      .def_prop_ro(
          "forward", [](const Sequence& sequence) { return to_direction(sequence.forward); },
          "To pass to Model.describe.")
      .def("__len__", [](const Sequence& sequence) { return sequence.scans.size(); });
  module.def(
      "read_sequence",
      [](const fs::path& folder, const std::string& format, const std::string& select) {
        return read_sequence(folder, {.format = format, .select = select});
      },
      "folder"_a, nb::kw_only(), "format"_a = "", "select"_a = "", WithoutGil(),
      "Reads a plain directory of scans, or a public data set as it is downloaded.");
  module.def(
      "read_poses",
      [](const Sequence& sequence, const std::optional<fs::path>& file) {
        return compute_array(
            [&] { return file ? read_poses(sequence, *file) : read_poses(sequence); });
      },
      "sequence"_a, "file"_a = nb::none(),
      "T_world_sensor for each scan, from the sequence's own pose file or another. A scan without\n"
      "a pose has NaN, and a sequence without a pose file gives an empty array.");
}

}  // namespace

void bind_reading(nb::module_& module) {
  bind_sequence(module);
  bind_scan_reader(module);
  bind_bag_support(module);
  module.def(
      "read_scan",
      [](const fs::path& file, const std::string& format) {
        return compute_array([&] { return read_scan(file, format); });
      },
      "file"_a, "format"_a = "",
      "Rows of x, y, z and intensity from a PCD, PLY, LAS, LAZ, NumPy, text or .bin file.");
  module.def(
      "interpolate",
      [](const std::vector<std::int64_t>& pose_times, const PoseRows& rows,
         const std::vector<std::int64_t>& query_times) {
        return compute_array([&] {
          return interpolate_poses(to_times(pose_times), to_poses(rows), to_times(query_times));
        });
      },
      "pose_times_ns"_a, "rows"_a, "query_times_ns"_a,
      "The pose at each query time, or NaN, from timed rows of x, y, z, qx, qy, qz, qw.");
}

}  // namespace polarloc::python
