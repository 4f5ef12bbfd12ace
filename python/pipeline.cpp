#include "polarloc/pipeline.hpp"

#include "arrays.hpp"
#include "map_handle.hpp"
#include "polarloc/g2o.hpp"

namespace polarloc::python {
namespace {

using ResultCallback = nb::typed<nb::callable, nb::object(FrameResult)>;

/// For use without the GIL, while `on_result` lives. Ctrl-C stops the run at a frame.
FrameCallback to_frame_callback(const ResultCallback& on_result) {
  return [&on_result](FrameResult& result) {
    const nb::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    on_result(nb::cast(std::move(result)));
  };
}

void bind_frame_result(nb::module_& module) {
  nb::class_<FrameResult>(module, "FrameResult", "The result of processing one frame.")
      .def_ro("index", &FrameResult::index)
      .def_ro("description", &FrameResult::description, "None if the frame could not be used.")
      .def_ro("error", &FrameResult::error, "Why the frame could not be used, or empty.")
      .def_ro("matches", &FrameResult::matches, "Best first.")
      .def_ro("read_milliseconds", &FrameResult::read_milliseconds)
      .def_ro("describe_milliseconds", &FrameResult::describe_milliseconds)
      .def_ro("match_milliseconds", &FrameResult::match_milliseconds);
}

void bind_scan_pipeline(nb::module_& module) {
  nb::class_<ScanPipeline>(module, "ScanPipeline",
                           "Reads, preprocesses and describes the frames of a sequence.")
      .def(
          "__init__",
          [](ScanPipeline* pipeline, const ScanReader& reader, const Model* model, bool indoor,
             bool deskew, int thread_count) {
            new (pipeline)
                ScanPipeline(reader, get_model_or_builtin(model), {indoor, deskew, thread_count});
          },
          "reader"_a, "model"_a = nb::none(), nb::kw_only(), "indoor"_a = false, "deskew"_a = true,
          "thread_count"_a = 0, WithoutGil(), "A thread_count of 0 uses every processor.")
      .def(
          "__init__",
          [](ScanPipeline* pipeline, const ScanReader& reader, const RadarModel& model,
             int thread_count) {
            new (pipeline) ScanPipeline(reader, model, {.thread_count = thread_count});
          },
          "reader"_a, "model"_a, nb::kw_only(), "thread_count"_a = 0, WithoutGil())
      .def("__len__", &ScanPipeline::size)
      .def_prop_ro("model", &ScanPipeline::get_model, nb::rv_policy::copy,
                   "The model whose maps the descriptions serve.")
      .def("get_name", &ScanPipeline::get_name, "index"_a)
      .def("get_stamp", &ScanPipeline::get_stamp, "index"_a, nb::rv_policy::copy)
      .def(
          "select_frames",
          [](const ScanPipeline& pipeline, const std::vector<std::size_t>& indices) {
            return pipeline.select_frames(indices);
          },
          "indices"_a, "Only these frames, renumbered from 0. The others still join submaps.")
      .def("read_frame", &ScanPipeline::read_frame, "index"_a, WithoutGil(),
           "One preprocessed frame.")
      .def("describe_frame", &ScanPipeline::describe_frame, "index"_a, WithoutGil())
      .def(
          "run",
          [](const ScanPipeline& pipeline, const ResultCallback& on_result) {
            pipeline.run(to_frame_callback(on_result));
          },
          "on_result"_a, WithoutGil(),
          "Describes every frame on all threads, and calls on_result for each in order.");
}

void bind_run_loops(nb::module_& module) {
  module.def(
      "detect_loops",
      [](const ScanPipeline& pipeline, const ResultCallback& on_result,
         const LoopOptions& loop_options, const QueryOptions& query_options) {
        return detect_loops(pipeline, to_frame_callback(on_result), loop_options, query_options);
      },
      "pipeline"_a, "on_result"_a, "loop_options"_a.sig("LoopOptions()") = LoopOptions(),
      "query_options"_a.sig("QueryOptions()") = QueryOptions(), WithoutGil(),
      "The run loop of `polarloc loops`. A frame's index is its place's id.");
  module.def(
      "locate_frames",
      [](const Map& map, const ScanPipeline& pipeline, const ResultCallback& on_result,
         const QueryOptions& query_options, std::size_t match_count) {
        locate_frames(map, pipeline, to_frame_callback(on_result), query_options, match_count);
      },
      "map"_a, "pipeline"_a, "on_result"_a,
      "query_options"_a.sig("QueryOptions()") = QueryOptions(), "match_count"_a = 1, WithoutGil(),
      "The run loop of `polarloc locate`: up to match_count matches for each frame.");
}

/// It keeps the GIL, which makes it safe from many threads.
void bind_g2o_graph(nb::module_& module) {
  const OdometryNoise defaults;
  nb::class_<G2oGraph>(module, "G2oGraph", "A pose graph of odometry and matches, in g2o's format.")
      .def(
          "__init__",
          [](G2oGraph* graph, const std::vector<Stamp>& stamps, double metres, double degrees) {
            new (graph) G2oGraph(stamps, {metres, degrees});
          },
          "stamps"_a, nb::kw_only(), "sigma_metres"_a = defaults.metres,
          "sigma_degrees"_a = defaults.degrees,
          "Vertex i is stamp i. The sigmas are the odometry's standard deviation after 100 m.")
      .def("add_loop", &G2oGraph::add_loop, "frame_index"_a, "match"_a,
           "If the match is accepted, adds an edge from the earlier frame.")
      .def("add_location", &G2oGraph::add_location, "frame_index"_a, "match"_a,
           "If the match is accepted, adds an edge from a fixed vertex for the map's place.")
      .def("to_text", &G2oGraph::to_text)
      .def("save", &G2oGraph::save, "file"_a, "Replaces the file atomically.");
}

}  // namespace

void bind_pipeline(nb::module_& module) {
  bind_frame_result(module);
  bind_scan_pipeline(module);
  bind_run_loops(module);
  bind_g2o_graph(module);
}

}  // namespace polarloc::python
