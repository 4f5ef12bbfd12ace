#include "core/errors.hpp"
#include "input.hpp"
#include "match_csv.hpp"
#include "polarloc/g2o.hpp"
#include "polarloc/inspect.hpp"
#include "reports.hpp"
#include "scan_progress.hpp"

namespace polarloc::cli {
namespace {

namespace fs = std::filesystem;

void check_output_paths(const MatchOutputOptions& output, const ScanReader& reader,
                        std::vector<fs::path> inputs) {
  inputs.append_range(list_sequence_paths(reader.get_sequence()));
  check_distinct_outputs(
      {{"--out", output.csv}, {"--report", output.report}, {"--g2o", output.g2o}}, inputs);
}

/// Everything that one run of `loops` or `locate` writes.
class MatchOutputs {
 public:
  MatchOutputs(const char* command, const MatchOutputOptions& options, const ScanReader& reader,
               bool is_radar)
      : reader_(reader),
        g2o_file_(options.g2o.empty() ? std::nullopt
                                      : std::optional(open_output(
                                            options.g2o, OutputKind::kPoseGraph, options.force))),
        report_file_(open_report(options.report, options.force)),
        csv_(options.csv, options.force,
             options.statistics ? list_statistic_names(is_radar)
                                : std::span<const std::string_view>()),
        progress_(command, reader.size()) {
    const auto& [metres, degrees] = options.odometry_sigma;
    if (g2o_file_) graph_.emplace(reader.get_stamps(), OdometryNoise{metres, degrees});
  }

  [[nodiscard]] bool has_report() const { return report_file_.has_value(); }

  void add(const FrameResult& result, void (G2oGraph::*add_edge)(std::size_t, const Match&)) {
    csv_.add(result, reader_.get_name(result.index));
    if (graph_ && !result.matches.empty())
      std::invoke(add_edge, *graph_, result.index, result.matches[0]);
    progress_.add(result);
  }

  /// `report` is null without --report.
  void commit(const eval::Report* report) {
    progress_.finish();
    csv_.commit();
    if (graph_ && g2o_file_) {
      g2o_file_->write(graph_->to_text());
      g2o_file_->commit();
    }
    if (report_file_ && report != nullptr) write_report(*report_file_, *report);
    progress_.report_failed_scans();
  }

 private:
  ScanReader reader_;
  std::optional<OutputFile> g2o_file_;
  std::optional<HtmlReportWriter> report_file_;
  MatchCsvWriter csv_;
  ScanProgress progress_;
  std::optional<G2oGraph> graph_;
};

}  // namespace

void run_loops(const LoopsOptions& options) {
  std::vector<fs::path> inputs = list_input_files(options.input, options.describe);
  inputs.push_back(options.sequence);
  const Model model = load_model(options.describe);
  const ScanReader reader = open_sequence(options.sequence, create_reader_options(options.input));
  check_output_paths(options.output, reader, inputs);
  warn_if_untimed(reader, options.sequence);
  const ScanPipeline pipeline = create_lidar_pipeline(reader, model, options.describe);

  MatchOutputs outputs("loops", options.output, reader, false);
  std::optional<LoopsReportBuilder> report;
  if (outputs.has_report()) report.emplace("Loops in " + options.sequence.string(), pipeline);
  const auto on_result = [&](const FrameResult& result) {
    outputs.add(result, &G2oGraph::add_loop);
    if (report) report->add(result);
  };
  detect_loops(pipeline, on_result, options.loop, options.query);
  outputs.commit(report ? &report->get_report() : nullptr);
}

void run_locate(const LocateOptions& options) {
  std::vector<fs::path> inputs = list_input_files(options.input, options.describe);
  inputs.push_back(options.map);
  inputs.append_range(options.scans);
  const Map map = Map::open(options.map);
  const ScanReader reader(options.scans, create_reader_options(options.input));
  check_output_paths(options.output, reader, inputs);
  const ScanPipeline pipeline =
      create_query_pipeline(reader, map, options.map, options.input, options.describe);
  QueryOptions query = options.query;
  if (!options.near.empty()) query.near = Eigen::Vector2d(options.near.data());
  const auto has_pose = [](const Place& place) { return place.T_world_sensor.has_value(); };
  if (!options.output.g2o.empty() && std::ranges::none_of(map.places(), has_pose)) {
    throw_error("{}: has no poses, which --g2o needs; add them with polarloc edit",
                options.map.string());
  }

  MatchOutputs outputs("locate", options.output, reader,
                       options.input.radar.get_kind().has_value());
  std::optional<LocateReportBuilder> report;
  if (outputs.has_report()) {
    report.emplace(fmt::format("{} in {}", options.scans[0].string(), options.map.string()),
                   pipeline, map);
  }
  const auto on_result = [&](const FrameResult& result) {
    outputs.add(result, &G2oGraph::add_location);
    if (report) report->add(result);
  };
  locate_frames(map, pipeline, on_result, query, options.match_count);
  outputs.commit(report ? &report->get_report() : nullptr);
}

}  // namespace polarloc::cli
