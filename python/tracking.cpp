#include <nanobind/stl/function.h>

#include "arrays.hpp"
#include "map_handle.hpp"
#include "polarloc/localizer.hpp"
#include "polarloc/loop_detector.hpp"
#include "polarloc/track.hpp"

namespace polarloc::python {
namespace {

struct TrackHandle {
  std::shared_ptr<const Map> map;  ///< Outlives the track, even if Python closes it.
  Synchronised<Track> track;
};

struct LocalizerHandle {
  std::shared_ptr<const Map> map;  ///< Outlives the localizer, even if Python closes it.
  Synchronised<Localizer> localizer;
};

void bind_loop_detector(nb::module_& module) {
  const LoopOptions defaults;
  nb::class_<LoopOptions>(module, "LoopOptions")
      .def(nb::init<double, double, double>(), nb::kw_only(),
           "gap_seconds"_a = defaults.gap_seconds, "gap_metres"_a = defaults.gap_metres,
           "drift"_a = defaults.drift,
           "A loop is longer than both gaps. Odometry may be wrong by drift times its length.")
      .def_ro("gap_seconds", &LoopOptions::gap_seconds)
      .def_ro("gap_metres", &LoopOptions::gap_metres)
      .def_ro("drift", &LoopOptions::drift);

  nb::class_<LoopDetector>(module, "LoopDetector",
                           "Finds revisits within one sequence: call update for each scan.")
      .def(
          "__init__",
          [](LoopDetector* detector, const Model* model, const LoopOptions& options) {
            new (detector) LoopDetector(get_model_or_builtin(model), options);
          },
          "model"_a = nb::none(), "options"_a.sig("LoopOptions()") = defaults, WithoutGil())
      .def_static("restore", &LoopDetector::restore, "file"_a,
                  "options"_a.sig("LoopOptions()") = defaults, WithoutGil(),
                  "Resumes from the file that save wrote, with the model that is stored in it.")
      .def_prop_ro("model", &LoopDetector::model, nb::rv_policy::copy,
                   "Descriptions must come from this model.")
      .def("__len__", &LoopDetector::size, WithoutGil())
      .def("update", &LoopDetector::update, "id"_a, "stamp"_a, "description"_a,
           "options"_a.sig("QueryOptions()") = QueryOptions(), WithoutGil(),
           "query, then add, as one atomic step.")
      .def("add", &LoopDetector::add, "id"_a, "stamp"_a, "description"_a, WithoutGil(),
           "A stationary scan is not stored.")
      .def("query", &LoopDetector::query, "stamp"_a, "description"_a,
           "options"_a.sig("QueryOptions()") = QueryOptions(), WithoutGil(),
           "Has no effect on any later result.")
      .def("save", &LoopDetector::save, "file"_a, WithoutGil(),
           "Replaces the file atomically. It also opens as a Map.");
}

void bind_track(nb::module_& module) {
  nb::class_<TrackHandle>(module, "Track", "Accumulates evidence along one sequence of queries.")
      .def(
          "__init__",
          [](TrackHandle* self, const MapHandle* handle) {
            const auto map = handle != nullptr ? handle->get_open_map() : nullptr;
            new (self) TrackHandle{map, {map ? Track(*map) : Track()}};
          },
          "map"_a = nb::none(),
          "Without the map, a track can only confirm the candidate that Map.locate returned.")
      .def(
          "follow",
          [](TrackHandle& self, const Description& scan, const Match& match,
             const QueryOptions& options) {
            const std::scoped_lock lock(self.track.mutex);
            return self.track.value.follow(scan, match, options);
          },
          "scan"_a, "match"_a, "options"_a.sig("QueryOptions()") = QueryOptions(), WithoutGil(),
          "Takes the result of Map.locate for each scan, in order, and returns it revised by the\n"
          "earlier scans.")
      .def(
          "follow",
          [](TrackHandle& self, const Stamp& stamp, const Description& scan, const Match& match,
             const QueryOptions& options) {
            const std::scoped_lock lock(self.track.mutex);
            return self.track.value.follow(stamp, scan, match, options);
          },
          "stamp"_a, "scan"_a, "match"_a, "options"_a.sig("QueryOptions()") = QueryOptions(),
          WithoutGil(), "The same, with the scan's odometry pose if the stamp has one.");
}

void bind_localizer(nb::module_& module) {
  nb::class_<PoseEstimate>(module, "PoseEstimate", "The pose of one scan in a map.")
      .def_prop_ro(
          "state", [](const PoseEstimate& self) { return std::string(to_string(self.state)); },
          "searching (no pose), tracking (verified) or predicted (from motion alone).")
      .def_prop_ro(
          "T_world_sensor", [](const PoseEstimate& self) { return to_matrix(self.T_world_sensor); },
          nb::rv_policy::copy, "None while searching.")
      .def_ro("covariance", &PoseEstimate::covariance,
              "Of e in T_true = T_world_sensor @ Exp(e), translation first.")
      .def_ro("match", &PoseEstimate::match, "The best match, with the reason if it was rejected.");

  nb::class_<LocalizerHandle>(module, "Localizer", "Gives each scan of a sequence a pose in a map.")
      .def(
          "__init__",
          [](LocalizerHandle* self, const MapHandle& handle, const QueryOptions& options) {
            const auto& map = handle.get_open_map();
            new (self) LocalizerHandle{map, {Localizer(*map, options)}};
          },
          "map"_a, "options"_a.sig("QueryOptions()") = QueryOptions(),
          "options.near restricts the search until the first verified pose.")
      .def(
          "update",
          [](LocalizerHandle& self, const Stamp& stamp, const Description& description) {
            const std::scoped_lock lock(self.localizer.mutex);
            return self.localizer.value.update(stamp, description);
          },
          "stamp"_a, "description"_a, WithoutGil(),
          "Takes LiDAR scans, radar scans, or both in order of time. The pose is that of the "
          "scan's\n"
          "own sensor. A time before that sensor's previous one restarts its motion estimate.")
      .def(
          "set_initial_pose",
          [](LocalizerHandle& self, const Eigen::Matrix4d& T_world_sensor) {
            const std::scoped_lock lock(self.localizer.mutex);
            self.localizer.value.set_initial_pose(to_rigid_pose(T_world_sensor));
          },
          "T_world_sensor"_a, WithoutGil(),
          "Discards the current pose. This one may be off by a few metres and 30 degrees.");

  module.def(
      "track_frames",
      [](LocalizerHandle& handle, const ScanPipeline& pipeline,
         const std::function<void(FrameResult, PoseEstimate)>& on_result) {
        const std::scoped_lock lock(handle.localizer.mutex);
        track_frames(handle.localizer.value, pipeline, on_result);
      },
      "localizer"_a, "pipeline"_a, "on_result"_a, WithoutGil(),
      "The run loop of `polarloc track`. on_result must not call the localizer.");
}

}  // namespace

void bind_tracking(nb::module_& module) {
  bind_loop_detector(module);
  bind_track(module);
  bind_localizer(module);
}

}  // namespace polarloc::python
