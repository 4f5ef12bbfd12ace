#include "polarloc/mapping.hpp"

#include <nanobind/stl/function.h>

#include "arrays.hpp"
#include "map_handle.hpp"

namespace polarloc::python {
namespace {

namespace fs = std::filesystem;
using OptionalMappingCallback = std::optional<MappingCallback>;

/// Also raises KeyboardInterrupt, when it is called on the main thread.
MappingCallback wrap_mapping_callback(const OptionalMappingCallback& callback) {
  return [&callback](const MappingProgress& progress) {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (callback) (*callback)(progress);
  };
}

template <typename Owner>
auto create_pose_getter(Eigen::Isometry3d Owner::* member) {
  return [member](const Owner& owner) -> Eigen::Matrix4d { return (owner.*member).matrix(); };
}

/// It keeps the GIL, which makes it safe from many threads.
void bind_pose_graph(nb::module_& module) {
  nb::class_<PoseGraph> type(module, "PoseGraph", "A pose graph that rejects false loops.");
  nb::class_<PoseGraph::Vertex>(type, "Vertex")
      .def_ro("id", &PoseGraph::Vertex::id)
      .def_prop_ro("T_world_sensor", create_pose_getter(&PoseGraph::Vertex::T_world_sensor))
      .def_ro("is_fixed", &PoseGraph::Vertex::is_fixed);
  nb::class_<PoseGraph::Edge>(type, "Edge")
      .def_ro("from_id", &PoseGraph::Edge::from_id)
      .def_ro("to_id", &PoseGraph::Edge::to_id)
      .def_prop_ro("T_from_to", create_pose_getter(&PoseGraph::Edge::T_from_to))
      .def_ro("information", &PoseGraph::Edge::information)
      .def_ro("is_loop", &PoseGraph::Edge::is_loop)
      .def_ro("is_outlier", &PoseGraph::Edge::is_outlier);
  nb::class_<PoseGraph::Summary>(type, "Summary")
      .def_ro("iteration_count", &PoseGraph::Summary::iteration_count)
      .def_ro("has_converged", &PoseGraph::Summary::has_converged)
      .def_ro("chi_square", &PoseGraph::Summary::chi_square)
      .def_ro("loop_count", &PoseGraph::Summary::loop_count)
      .def_ro("outlier_count", &PoseGraph::Summary::outlier_count);
  const auto bind_edge_method = [&](const char* name, auto method, const char* summary) {
    type.def(
        name,
        [method](PoseGraph& graph, std::int64_t from_id, std::int64_t to_id,
                 const Eigen::Matrix4d& T_from_to, const Information& information) {
          (graph.*method)(from_id, to_id, to_rigid_pose(T_from_to), information);
        },
        "from_id"_a, "to_id"_a, "T_from_to"_a, "information"_a, summary);
  };
  bind_edge_method("add_odometry", &PoseGraph::add_odometry, "An edge that is always trusted.");
  bind_edge_method("add_loop", &PoseGraph::add_loop, "An edge that may be false.");
  type.def(nb::init<>())
      .def(
          "add_vertex",
          [](PoseGraph& graph, std::int64_t id, const Eigen::Matrix4d& pose, bool is_fixed) {
            graph.add_vertex(id, to_rigid_pose(pose), is_fixed);
          },
          "id"_a, "T_world_sensor"_a, "is_fixed"_a = false, "The pose is the initial guess.")
      .def("optimize", &PoseGraph::optimize, "Moves the vertices, and marks the outliers.")
      .def(
          "get_pose",
          [](const PoseGraph& graph, std::int64_t id) -> Eigen::Matrix4d {
            return graph.get_pose(id).matrix();
          },
          "id"_a)
      .def("get_vertices", &PoseGraph::get_vertices, nb::rv_policy::copy)
      .def("get_edges", &PoseGraph::get_edges, nb::rv_policy::copy)
      .def("to_text", &PoseGraph::to_text, "In g2o's format, without the outliers.")
      .def("save", &PoseGraph::save, "file"_a, "Replaces the file atomically.");
}

void bind_mapping_results(nb::module_& module) {
  nb::class_<MappingProgress>(module, "MappingProgress")
      .def_ro("stage", &MappingProgress::stage)
      .def_ro("done_count", &MappingProgress::done_count)
      .def_ro("total_count", &MappingProgress::total_count)
      .def_ro("error", &MappingProgress::error, "Why the last scan could not be used, or empty.");
  nb::class_<MapAlignment>(module, "MapAlignment")
      .def_prop_ro(
          "status",
          [](const MapAlignment& alignment) -> std::string {
            return std::array{"aligned", "no_overlap", "ambiguous"}.at(
                std::to_underlying(alignment.status));
          },
          "aligned, no_overlap or ambiguous.")
      .def_ro("reason", &MapAlignment::reason)
      .def_prop_ro("T_reference_other", create_pose_getter(&MapAlignment::T_reference_other))
      .def_ro("matches", &MapAlignment::matches);
  nb::class_<MergedMap>(module, "MergedMap", "The result for one input of merge_maps.")
      .def_ro("id_offset", &MergedMap::id_offset)
      .def_prop_ro("T_world_map", create_pose_getter(&MergedMap::T_world_map))
      .def_ro("match_count", &MergedMap::match_count)
      .def_ro("max_correction_metres", &MergedMap::max_correction_metres);
  nb::class_<OptimizedSession>(module, "OptimizedSession")
      .def_ro("name", &OptimizedSession::name)
      .def_ro("rejection", &OptimizedSession::rejection, "Why it was left out, or empty.")
      .def_ro("first_id", &OptimizedSession::first_id)
      .def_prop_ro(
          "initial_poses",
          [](const OptimizedSession& self) { return to_array(self.initial_poses); },
          nb::rv_policy::automatic)
      .def_prop_ro(
          "poses", [](const OptimizedSession& self) { return to_array(self.poses); },
          nb::rv_policy::automatic)
      .def_ro("failed_count", &OptimizedSession::failed_count)
      .def_ro("resumed_count", &OptimizedSession::resumed_count)
      .def_ro("gap_indices", &OptimizedSession::gap_indices);
  nb::class_<OptimizeResult>(module, "OptimizeResult")
      .def_ro("sessions", &OptimizeResult::sessions)
      .def_ro("graph", &OptimizeResult::graph)
      .def_ro("summary", &OptimizeResult::summary);
  nb::class_<PassDisagreement>(module, "PassDisagreement")
      .def_ro("revisit_count", &PassDisagreement::revisit_count)
      .def_ro("disagreeing_count", &PassDisagreement::disagreeing_count)
      .def_ro("median_metres", &PassDisagreement::median_metres);
}

void bind_optimize(nb::module_& module) {
  const OptimizeOptions defaults;
  nb::class_<OptimizeOptions>(module, "OptimizeOptions")
      .def(
          "__init__",
          [](OptimizeOptions* self, bool indoor, bool deskew, int thread_count,
             const LoopOptions& loop, const QueryOptions& query, double metres, double degrees,
             double voxel_size, const std::string& cloud_format, bool force) {
            new (self) OptimizeOptions{{indoor, deskew, thread_count},
                                       loop,
                                       query,
                                       {metres, degrees},
                                       voxel_size,
                                       cloud_format,
                                       force};
          },
          nb::kw_only(), "indoor"_a = false, "deskew"_a = true, "thread_count"_a = 0,
          "loop"_a.sig("LoopOptions()") = defaults.loop,
          "query"_a.sig("QueryOptions()") = defaults.query,
          "sigma_metres"_a = defaults.odometry_noise.metres,
          "sigma_degrees"_a = defaults.odometry_noise.degrees, "voxel_size"_a = defaults.voxel_size,
          "cloud_format"_a = defaults.cloud_format, "force"_a = false,
          "The sigmas are the odometry's standard deviation after 100 m.");
  module.def(
      "optimize_sequences",
      [](const std::vector<ScanReader>& sequences, const fs::path& output_directory,
         const Model* model, const OptimizeOptions& options,
         const OptionalMappingCallback& callback) {
        const nb::gil_scoped_release without_gil;
        return optimize_sequences(sequences, output_directory, get_model_or_builtin(model), options,
                                  wrap_mapping_callback(callback));
      },
      "sequences"_a, "output_directory"_a, "model"_a = nb::none(),
      "options"_a.sig("OptimizeOptions()") = defaults, "progress_callback"_a = nb::none(),
      "The work of `polarloc optimize`. After an interruption, the same call resumes.");
}

void bind_map_operations(nb::module_& module) {
  module.def(
      "align_maps",
      [](const Map& reference, const Map& other, const OptionalMappingCallback& callback) {
        const nb::gil_scoped_release without_gil;
        return align_maps(reference, other, wrap_mapping_callback(callback));
      },
      "reference"_a, "other"_a, "progress_callback"_a = nb::none(),
      "The transform between two maps' frames, or the reason why there is none.");
  const OdometryNoise noise;
  module.def(
      "merge_maps",
      [](const std::vector<fs::path>& inputs, const fs::path& output, double metres, double degrees,
         bool force, const OptionalMappingCallback& callback) {
        const nb::gil_scoped_release without_gil;
        return merge_maps(inputs, output, {{metres, degrees}, force},
                          wrap_mapping_callback(callback));
      },
      "inputs"_a, "output"_a, nb::kw_only(), "sigma_metres"_a = noise.metres,
      "sigma_degrees"_a = noise.degrees, "force"_a = false, "progress_callback"_a = nb::none(),
      "Writes one map in the first's frame. Raises Error if an input cannot be aligned.");
  module.def("find_pass_disagreement", &find_pass_disagreement, "map"_a, WithoutGil(),
             "None, unless revisits are far from their stored poses.");
  module.def("remove_session", &remove_session, "map"_a, "key_or_name"_a, WithoutGil(),
             "Returns the number of places removed.");
  module.def(
      "export_cloud",
      [](const Map& map, const fs::path& file, double voxel_size,
         const OptionalMappingCallback& callback) {
        const nb::gil_scoped_release without_gil;
        return export_cloud(map, file, voxel_size, wrap_mapping_callback(callback));
      },
      "map"_a, "file"_a, "voxel_size"_a = OptimizeOptions().voxel_size,
      "progress_callback"_a = nb::none(),
      "Writes .pcd, .las or .laz, and returns the point count.");
  module.def("export_trajectory", &export_trajectory, "map"_a, "file"_a, WithoutGil(),
             "Writes 12 columns, or TUM's to a .tum file, and returns the row count.");
}

}  // namespace

void bind_mapping(nb::module_& module) {
  bind_pose_graph(module);
  bind_mapping_results(module);
  bind_optimize(module);
  bind_map_operations(module);
}

}  // namespace polarloc::python
