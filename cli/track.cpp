#include "track.hpp"

#include <fmt/format.h>

#include <map>
#include <numbers>

#include "csv_fields.hpp"
#include "input.hpp"
#include "outputs.hpp"
#include "polarloc/inspect.hpp"
#include "polarloc/localizer.hpp"
#include "reports.hpp"
#include "scan_progress.hpp"

namespace polarloc::cli {
namespace {

/// Exact, which a double is not for a Unix time.
std::string format_seconds(Time time) {
  const auto [seconds, nanoseconds] = std::lldiv(time.count(), std::nano::den);
  return fmt::format("{}{}.{:09}", time.count() < 0 ? "-" : "", std::abs(seconds),
                     std::abs(nanoseconds));
}

std::string format_track_row(const FrameResult& result, Time time, const PoseEstimate& estimate) {
  return fmt::format(
      "{},{},{}{},{:.4f},{}\n", result.index, format_seconds(time), to_string(estimate.state),
      estimate.T_world_sensor
          ? format_pose(*estimate.T_world_sensor) + format_upper_triangle(estimate.covariance)
          : format_empty_fields(kPoseColumnCount + kTriangleColumnCount),
      estimate.match.score, result.description ? to_string(estimate.match.reason) : kBadScanReason);
}

Localizer create_localizer(const Map& map, const TrackOptions& options) {
  QueryOptions query = options.query;
  if (!options.near.empty()) query.near = Eigen::Vector2d(options.near.data());
  Localizer localizer(map, query);
  if (const std::vector<double>& pose = options.initial_pose; !pose.empty()) {
    localizer.set_initial_pose(
        Eigen::Translation3d(pose[0], pose[1], 0) *
        Eigen::AngleAxisd(pose[2] * std::numbers::pi / 180, Eigen::Vector3d::UnitZ()));
  }
  return localizer;
}

}  // namespace

void run_track(const TrackOptions& options) {
  const Map map = Map::open(options.map);
  Localizer localizer = create_localizer(map, options);
  const ScanReader reader = open_sequence(options.sequence, create_reader_options(options.input));
  std::vector<std::filesystem::path> inputs = list_input_files(options.input, options.describe);
  inputs.insert(inputs.end(), {options.map, options.sequence});
  inputs.append_range(list_sequence_paths(reader.get_sequence()));
  check_distinct_outputs(
      {{"--out", options.csv}, {"--tum", options.tum}, {"--report", options.report}}, inputs);
  const ScanPipeline pipeline =
      create_query_pipeline(reader, map, options.map, options.input, options.describe);

  std::optional<OutputFile> tum;
  if (!options.tum.empty()) tum = open_output(options.tum, OutputKind::kTrajectory, options.force);
  const std::optional<HtmlReportWriter> report_file = open_report(options.report, options.force);
  std::optional<LocateReportBuilder> report;
  if (report_file)
    report.emplace(fmt::format("{} in {}", options.sequence.string(), options.map.string()),
                   pipeline, map);
  OutputFile csv = open_output(options.csv, OutputKind::kTrackCsv, options.force);
  csv.write(fmt::format("{},world_y,world_z,world_qx,world_qy,world_qz,world_qw{},score,reason\n",
                        kTrackCsvPrefix, format_triangle_header("covariance")));
  ScanProgress progress("track", reader.size());
  std::map<TrackingState, std::size_t> counts;
  track_frames(localizer, pipeline, [&](const FrameResult& result, const PoseEstimate& estimate) {
    const Time time = pipeline.get_stamp(result.index).time;
    csv.write(format_track_row(result, time, estimate));
    if (tum && estimate.T_world_sensor)
      tum->write(format_seconds(time) + format_pose(*estimate.T_world_sensor, ' ') + '\n');
    if (report) report->add(result, estimate);
    ++counts[estimate.state];
    progress.add(result);
  });
  progress.finish();
  csv.commit();
  if (tum) tum->commit();
  if (report_file && report) write_report(*report_file, report->get_report());
  fmt::print(stderr, "{} scans: {} tracking, {} predicted, {} searching\n", reader.size(),
             counts[TrackingState::kTracking], counts[TrackingState::kPredicted],
             counts[TrackingState::kSearching]);
  progress.report_failed_scans();
}

}  // namespace polarloc::cli
