#include "polarloc/map_builder.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/variant.h>

#include "arrays.hpp"
#include "map_handle.hpp"

namespace polarloc::python {
namespace {

namespace fs = std::filesystem;
using InputArgument = std::variant<const ScanReader*, const MergedCloudInput*, MapHandle>;
using OptionalCallback = std::optional<BuildCallback>;

MapInput to_map_input(const InputArgument& input) {
  if (const auto* const handle = std::get_if<MapHandle>(&input))
    return std::cref(*handle->get_open_map());
  if (const auto* const reader = std::get_if<const ScanReader*>(&input)) return **reader;
  return *std::get<const MergedCloudInput*>(input);
}

/// Also raises KeyboardInterrupt, when it is called on the main thread.
BuildCallback wrap_callback(const OptionalCallback& callback) {
  return [&callback](const BuildProgress& progress, const std::string& error) {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (callback) (*callback)(progress, error);
  };
}

void bind_build_types(nb::module_& module) {
  nb::class_<MergedCloudInput>(
      module, "MergedCloudInput",
      "A cloud file, or a directory of its tiles. Places are rendered along "
      "the trajectory, or without one over every ground and floor.")
      .def(
          "__init__",
          [](MergedCloudInput* self, const fs::path& cloud,
             const std::optional<fs::path>& trajectory,
             const std::optional<Eigen::Matrix4d>& T_body_sensor, const std::string& format,
             const std::optional<std::array<double, 3>>& up) {
            new (self) MergedCloudInput{cloud, trajectory.value_or(fs::path()),
                                        to_pose(T_body_sensor), format};
            if (up) self->up = Eigen::Vector3d(up->data());
          },
          "cloud"_a, "trajectory"_a = nb::none(), "T_body_sensor"_a = nb::none(), nb::kw_only(),
          "format"_a = "", "up"_a = nb::none());

  nb::class_<BuildOptions>(module, "BuildOptions")
      .def(
          "__init__",
          [](BuildOptions* self, bool indoor, bool deskew, int thread_count,
             const std::optional<fs::path>& poses, const std::string& session_name,
             const std::string& sensor, const std::string& provider, bool force) {
            new (self) BuildOptions{
                .pipeline = {.indoor = indoor, .deskew = deskew, .thread_count = thread_count},
                .poses = poses.value_or(fs::path()),
                .session_name = session_name,
                .sensor = sensor,
                .provider = provider,
                .force = force};
          },
          nb::kw_only(), "indoor"_a = false, "deskew"_a = true, "thread_count"_a = 0,
          "poses"_a = nb::none(), "session_name"_a = "", "sensor"_a = "", "provider"_a = "cpu",
          "force"_a = false);

  nb::class_<BuildProgress>(module, "BuildProgress", "Counts of the input's places.")
      .def_ro("total_count", &BuildProgress::total_count)
      .def_ro("added_count", &BuildProgress::added_count)
      .def_ro("posed_count", &BuildProgress::posed_count)
      .def_ro("existing_count", &BuildProgress::existing_count)
      .def_ro("failed_count", &BuildProgress::failed_count)
      .def_ro("first_id", &BuildProgress::first_id);
}

}  // namespace

void bind_map_builder(nb::module_& module) {
  bind_build_types(module);
  module.def(
      "build_map",
      [](Map& map, const InputArgument& input, const BuildOptions& options,
         const OptionalCallback& callback) {
        const nb::gil_scoped_release without_gil;
        return build_map(map, to_map_input(input), options, wrap_callback(callback));
      },
      "map"_a, "input"_a, "options"_a.sig("BuildOptions()") = BuildOptions(),
      "progress_callback"_a = nb::none(),
      "Appends the scans that the map lacks, as a session. Raises Error before any write if they "
      "seem to be in another world frame. The callback receives the progress and a scan's error.");
  module.def(
      "build_map_file",
      [](const fs::path& file, const InputArgument& input, const Model* model,
         const BuildOptions& options, const OptionalCallback& callback) {
        const nb::gil_scoped_release without_gil;
        return build_map_file(file, to_map_input(input), get_model_or_builtin(model), options,
                              wrap_callback(callback));
      },
      "file"_a, "input"_a, "model"_a = nb::none(),
      "options"_a.sig("BuildOptions()") = BuildOptions(), "progress_callback"_a = nb::none(),
      "Builds a new map, which appears when it is complete. The same call resumes a build.");
  module.def(
      "assign_trajectory",
      [](Map& map, const fs::path& trajectory,
         const std::optional<Eigen::Matrix4d>& T_body_sensor) {
        return assign_trajectory(map, trajectory, to_pose(T_body_sensor));
      },
      "map"_a, "trajectory"_a, "T_body_sensor"_a = nb::none(), WithoutGil(),
      "Sets poses from a pose file, by time or by id. Returns the number of places changed.");
}

}  // namespace polarloc::python
