#include "mapping.hpp"

#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "front.hpp"
#include "input.hpp"
#include "polarloc/inspect.hpp"
#include "progress.hpp"

namespace polarloc::cli {
namespace {

namespace fs = std::filesystem;

/// Shows a bar for each stage, and stops the work at its next step when a signal arrives.
class MappingMonitor {
 public:
  [[nodiscard]] MappingCallback create_callback() {
    return [this](const MappingProgress& progress) {
      if (SignalDeferral::is_signal_pending()) throw Error("interrupted");
      if (!bar_ || progress.done_count == 0 || progress.stage != stage_)
        bar_.emplace(progress.stage, progress.total_count);
      stage_ = progress.stage;
      if (!progress.error.empty())
        bar_->print_line("polarloc: " + translate_option_names(progress.error));
      bar_->update(progress.done_count);
    };
  }

 private:
  SignalDeferral signal_deferral_;
  std::optional<Progress> bar_;
  std::string stage_;
};

InputOptions select_sequence_options(const OptimizeCommandOptions& options, std::size_t index) {
  const auto select_value = [&](const char* flag, const std::vector<std::string>& values) {
    if (values.size() > 1 && values.size() != options.sequences.size()) {
      throw_error("{} must be given once, or once for each of the {} sequences, got {} times", flag,
                  options.sequences.size(), values.size());
    }
    return values.empty() ? std::string() : values[values.size() == 1 ? 0 : index];
  };
  InputOptions input = options.input;
  input.odometry = select_value("--odometry", options.odometries);
  input.extrinsic = select_value("--extrinsic", options.extrinsics);
  input.topic = select_value("--topic", options.topics);
  input.sequence.format = select_value("--format", options.formats);
  return input;
}

std::vector<ScanReader> open_sequences(const OptimizeCommandOptions& options) {
  std::vector<fs::path> inputs = options.sequences;
  std::vector<fs::path> files{options.out / "site.map", options.out / "graph.g2o",
                              options.out / ("cloud." + options.optimize.cloud_format)};
  std::vector<ScanReader> readers;
  for (std::size_t i = 0; i < options.sequences.size(); ++i) {
    const InputOptions input = select_sequence_options(options, i);
    inputs.append_range(list_input_files(input, options.describe));
    for (const char* extension : {"txt", "tum"})
      files.push_back(options.out / fmt::format("poses-{}.{}", i, extension));
    readers.push_back(open_sequence(options.sequences[i], create_reader_options(input)));
    inputs.append_range(list_sequence_paths(readers.back().get_sequence()));
    warn_if_untimed(readers.back(), options.sequences[i]);
  }
  for (const fs::path& file : files)
    check_distinct_outputs({{"--out", file}, {"--report", options.report}}, inputs);
  return readers;
}

/// Throws `PartlyDone` if a session or a scan was left out.
void print_optimize_result(const fs::path& directory, const OptimizeResult& result) {
  std::vector<std::string> omissions;
  for (std::size_t i = 0; const OptimizedSession& session : result.sessions) {
    const std::string label = fmt::format("{} (sequence {})", session.name, i++);
    if (session.resumed_count > 0)
      fmt::print(stderr, "{}: resumed after {} scans\n", label, session.resumed_count);
    if (!session.gap_indices.empty()) {
      fmt::print(stderr,
                 "{}: the motion is a guess at scans {}, where registration failed and no loop "
                 "joins the parts; give --odometry\n",
                 label, fmt::join(session.gap_indices, ", "));
    }
    if (!session.rejection.empty())
      omissions.push_back(fmt::format("{} was left out, since {}", label, session.rejection));
    if (session.failed_count > 0) {
      omissions.push_back(fmt::format("{}: {} of {} scans could not be used", label,
                                      session.failed_count, session.initial_poses.size()));
    }
  }
  fmt::print(stderr, "{}: {} places and {} loops, of which {} were rejected\n", directory.string(),
             result.graph.get_vertices().size(), result.summary.loop_count,
             result.summary.outlier_count);
  if (!omissions.empty()) throw PartlyDone(fmt::format("{}", fmt::join(omissions, "\npolarloc: ")));
}

}  // namespace

void run_optimize(const OptimizeCommandOptions& options) {
  const std::vector<ScanReader> readers = open_sequences(options);
  const Model model = load_model(options.describe);
  OptimizeOptions settings = options.optimize;
  settings.pipeline = {.indoor = options.describe.indoor, .deskew = !options.describe.deskewed};
  settings.odometry_noise = {options.odometry_sigma[0], options.odometry_sigma[1]};
  std::optional<HtmlReportWriter> report;
  if (!options.report.empty()) {
    // The report may be inside it. If this fails, `optimize_sequences` says why.
    std::error_code ignored;
    create_directories(options.out, ignored);
    report.emplace(options.report, settings.force);
  }
  const OptimizeResult result =
      optimize_sequences(readers, options.out, model, settings, MappingMonitor().create_callback());
  if (report) write_optimize_report(*report, result, Map::open(options.out / "site.map"));
  print_optimize_result(options.out, result);
}

void run_merge(const MergeCommandOptions& options) {
  const auto& [metres, degrees] = options.odometry_sigma;
  const std::vector<MergedMap> results =
      merge_maps(options.maps, options.out, {{metres, degrees}, options.force},
                 MappingMonitor().create_callback());
  for (std::size_t i = 1; i < results.size(); ++i) {
    fmt::print(stderr, "{}: aligned by {} matches, and corrected by up to {:.2f} m; ids + {}\n",
               options.maps[i].string(), results[i].match_count, results[i].max_correction_metres,
               results[i].id_offset);
  }
  const Map map = Map::open(options.out);
  fmt::print(stderr, "{}: {} places in {} sessions\n", options.out.string(), map.size(),
             map.list_sessions().size());
  if (const auto warning = describe_pass_disagreement(map))
    fmt::print(stderr, "{}: {}\n", options.out.string(), *warning);
}

void run_export(const ExportOptions& options) {
  if (options.cloud.empty() && options.trajectory.empty())
    throw_error("give --cloud, --trajectory or both");
  check_distinct_outputs({{"--cloud", options.cloud}, {"--trajectory", options.trajectory}},
                         {&options.map, 1});
  for (const fs::path& file : {options.cloud, options.trajectory}) {
    if (!file.empty() && !options.force && is_regular_file(file) && !is_output_stream(file))
      throw_error("{}: exists already; choose another name or add --force", file.string());
  }
  const Map map = Map::open(options.map);
  if (!options.cloud.empty()) {
    const std::size_t point_count =
        export_cloud(map, options.cloud, options.voxel_size, MappingMonitor().create_callback());
    fmt::print(stderr, "{}: {} points\n", options.cloud.string(), point_count);
  }
  if (!options.trajectory.empty()) {
    fmt::print(stderr, "{}: poses of {} of {} places\n", options.trajectory.string(),
               export_trajectory(map, options.trajectory), map.size());
  }
}

std::optional<std::string> describe_pass_disagreement(const Map& map) {
  return find_pass_disagreement(map).transform([](const PassDisagreement& disagreement) {
    return fmt::format(
        "its passes disagree: {} of {} sampled revisits are about {:.1f} m from their stored "
        "poses, so queries there can be ambiguous; correct the drift with polarloc optimize",
        disagreement.disagreeing_count, disagreement.revisit_count, disagreement.median_metres);
  });
}

}  // namespace polarloc::cli
