#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "core/timing.hpp"
#include "eval/scan_context.hpp"
#include "eval/splits.hpp"
#include "eval/summary.hpp"
#include "input.hpp"
#include "polarloc/descriptor_index.hpp"
#include "polarloc/inspect.hpp"
#include "reports.hpp"
#include "scan_progress.hpp"

namespace polarloc::cli {
namespace {

namespace fs = std::filesystem;

/// The frames of one segment that have a reference pose.
struct LoadedSegment {
  fs::path path;
  std::size_t frame_count;           ///< Of the whole sequence.
  std::vector<std::size_t> indices;  ///< In the whole sequence.
  eval::ReferenceSequence sequence;
};

const eval::Split* find_split(const std::string& name) {
  const auto split = std::ranges::find(eval::list_named_splits(), name, &eval::Split::name);
  return split == eval::list_named_splits().end() ? nullptr : &*split;
}

/// Appends the frames of `sequence` to `scans`, and returns the index of the first.
std::size_t append_scans(const eval::ReferenceSequence& sequence,
                         std::vector<eval::Report::Scan>& scans,
                         std::function<Description(std::size_t)>& describe) {
  const std::size_t first = scans.size();
  for (std::size_t i = 0; i < sequence.poses.size(); ++i)
    scans.push_back({sequence.pipeline.get_name(i), sequence.poses[i]});
  describe = [earlier = describe, first, pipeline = sequence.pipeline](std::size_t index) {
    return index < first ? earlier(index) : pipeline.describe_frame(index - first);
  };
  return first;
}

/// One run of `eval`, over one sequence or over pairs of a map and its queries.
class Evaluation {
 public:
  explicit Evaluation(const EvalOptions& options)
      : options_(&options),
        split_(find_split(options.protocol)),
        radar_kind_(split_ != nullptr && split_->radar ? split_->radar
                                                       : options.input.radar.get_kind()),
        radar_model_(radar_kind_ ? std::optional(load_radar_model(options.input, options.describe))
                                 : std::nullopt),
        model_(radar_model_ ? radar_model_->lidar() : load_model(options.describe)),
        protocol_{.query = options.query} {
    protocol_.is_verified =
        !options.descriptor_only && !options.scan_context && options.descriptors.empty();
    if (radar_kind_) {
      protocol_.radius = eval::kRadarRevisitMetres;
      protocol_.min_height_tolerance_metres = eval::kMaxHeightErrorMetres;
    }
    const bool has_map = split_ != nullptr || !options.map_sequence.empty();
    if (radar_kind_ && (options.scan_context || !has_map))
      throw_error("radar is scored in a LiDAR map, without Scan Context; give --map or --protocol");
    if (split_ != nullptr) {
      load_split(*split_);
    } else if (has_map) {
      load_segment(options.map_sequence, {}, false);
      load_segment(options.sequence, {}, radar_kind_.has_value());
    } else {
      protocol_.loop = options.loop;
      load_segment(options.sequence, {}, false);
    }
    if (options.revisit_metres) protocol_.radius = *options.revisit_metres;
    if (options.scan_context) protocol_.search = eval::Search::kScanContext;
    if (!options.descriptors.empty()) load_descriptors();
  }

  void run() {
    const std::optional<HtmlReportWriter> writer = open_report(options_->report, options_->force);
    eval::Report report{.title = "Evaluation of " + options_->sequence.string(),
                        .position_note = "Positions are the reference poses."};
    std::size_t scan_count = 0;
    for (const LoadedSegment& segment : segments_) scan_count += segment.indices.size();
    ScanProgress progress("eval", scan_count);
    const FrameCallback on_frame = [&](const FrameResult& result) { progress.add(result); };
    std::vector<eval::Outcome> all_outcomes;
    for (std::size_t i = 0; i < segments_.size(); i += 2) {
      const eval::ReferenceSequence& map = segments_[i].sequence;
      const eval::ReferenceSequence& queries = segments_[protocol_.loop ? i : i + 1].sequence;
      const std::vector<eval::Outcome> outcomes =
          protocol_.loop ? eval::evaluate_loops(map, protocol_, on_frame)
                         : eval::evaluate_localisation(map, queries, protocol_, on_frame);
      if (writer) add_report_rows(map, queries, outcomes, report);
      all_outcomes.append_range(outcomes);
    }
    progress.finish();
    if (all_outcomes.empty()) throw_error("no scan could be used");
    const eval::Scores scores = eval::compute_scores(all_outcomes);
    report.scores_json = eval::format_scores_json(protocol_, scores);
    fmt::print("{}", options_->json ? report.scores_json + "\n"
                                    : eval::format_scores_text(protocol_, scores));
    if (writer) write_report(*writer, report);
    progress.report_failed_scans();
  }

 private:
  void load_split(const eval::Split& split) {
    protocol_.name = split.summary;
    protocol_.radius = split.radius;
    protocol_.max_heading_degrees = split.max_heading_degrees;
    protocol_.search = eval::Search::kHnsw;
    for (const auto& [map, queries] : split.pairs) {
      load_segment(map.find_directory(options_->sequence), map, false);
      load_segment(queries.find_directory(options_->sequence), queries, radar_kind_.has_value());
    }
  }

  void load_segment(const fs::path& path, const eval::Segment& segment, bool is_radar) {
    ReaderOptions reader_options = create_reader_options(options_->input);
    reader_options.radar = is_radar ? radar_kind_ : std::nullopt;
    const ScanReader reader = open_sequence(path, reader_options);
    check_distinct_outputs({{"--out", {}}, {"--report", options_->report}},
                           list_sequence_paths(reader.get_sequence()));
    if (protocol_.loop) warn_if_untimed(reader, path);
    const Poses all_poses = reader.read_poses(options_->input.poses);
    std::vector<std::size_t> indices;
    std::vector<Eigen::Isometry3d> poses;
    for (std::size_t i = 0; i < all_poses.size(); ++i) {
      if (const auto& pose = all_poses[i];
          pose && segment.contains(reader.get_sequence().scans, i)) {
        indices.push_back(i);
        poses.push_back(*pose);
      }
    }
    if (indices.empty()) throw_error("{}: has no scans with poses to score against", path.string());
    const ScanPipeline pipeline =
        (is_radar && radar_model_ ? ScanPipeline(reader, *radar_model_)
                                  : create_lidar_pipeline(reader, model_, options_->describe))
            .select_frames(indices);
    eval::ReferenceSequence sequence{pipeline, std::move(poses)};
    const Eigen::Vector3f up = reader.get_sequence().up;
    if (!options_->describe.indoor && !is_radar) {
      sequence.has_ceiling = [reader, indices, up](std::size_t index) {
        return inspect_scan(reader.read_frame(indices[index]).points, up).has_ceiling;
      };
    }
    if (options_->scan_context) {
      sequence.compute_descriptor = [pipeline, up](FrameResult& result) {
        const Frame frame = measure_milliseconds(result.read_milliseconds,
                                                 [&] { return pipeline.read_frame(result.index); });
        return measure_milliseconds(result.describe_milliseconds,
                                    [&] { return eval::compute_scan_context(frame.points, up); });
      };
    }
    segments_.push_back({path, reader.size(), std::move(indices), std::move(sequence)});
  }

  /// Consecutive LiDAR segments of one sequence share a file.
  void load_descriptors() {
    protocol_.search = eval::Search::kEuclidean;
    std::vector<std::string> paths;
    std::vector<std::size_t> file_indices;
    for (const LoadedSegment& segment : segments_) {
      if (paths.empty() || paths.back() != segment.path.string() || radar_kind_)
        paths.push_back(segment.path.string());
      file_indices.push_back(paths.size() - 1);
    }
    if (options_->descriptors.size() != paths.size()) {
      throw_error("--descriptors needs one file for each of {}, in that order",
                  fmt::join(paths, ", "));
    }
    Eigen::Index dimension = 0;
    for (std::size_t i = 0; i < segments_.size(); ++i) {
      LoadedSegment& segment = segments_[i];
      const fs::path& file = options_->descriptors[file_indices[i]];
      Eigen::MatrixXf values = read_descriptors(file);
      if (std::cmp_not_equal(values.cols(), segment.frame_count)) {
        throw_error("{}: has {} rows, and {} has {} scans", file.string(), values.cols(),
                    segment.path.string(), segment.frame_count);
      }
      if (i > 0 && values.rows() != dimension)
        throw_error("{}: its descriptors differ in length from the first file's", file.string());
      dimension = values.rows();
      segment.sequence.compute_descriptor = [values = std::move(values),
                                             indices = segment.indices](const FrameResult& result) {
        const auto column = values.col(static_cast<Eigen::Index>(indices[result.index]));
        return std::vector<float>(column.begin(), column.end());
      };
    }
  }

  void add_report_rows(const eval::ReferenceSequence& map, const eval::ReferenceSequence& queries,
                       const std::vector<eval::Outcome>& outcomes, eval::Report& report) const {
    const std::size_t first_query = append_scans(queries, report.queries, report.describe_query);
    if (protocol_.loop) report.describe_place = report.describe_query;
    const std::size_t first_place =
        protocol_.loop ? 0 : append_scans(map, report.places, report.describe_place);
    for (const eval::Outcome& outcome : outcomes) {
      const Match& match = outcome.match;
      eval::Report::Row row =
          eval::create_report_row(first_query + outcome.query_index, match,
                                  first_place + (match.best ? match.best->place.id : 0));
      row.match_class = outcome.classify_match();
      if (!protocol_.is_verified && !outcome.is_revisit) {
        row.reason = "not_a_revisit";
      } else if (!protocol_.is_verified && outcome.nearest) {
        // There is no estimated pose, so the scans are drawn at their reference poses.
        const std::size_t place = outcome.nearest->place_index;
        row = {row.query_index,
               "nearest",
               outcome.nearest->similarity,
               first_place + place,
               map.poses[place].inverse() * queries.poses[outcome.query_index],
               outcome.rank == 0 ? eval::MatchClass::kCorrect : eval::MatchClass::kFalse};
      }
      report.rows.push_back(std::move(row));
    }
  }

  const EvalOptions* options_;
  const eval::Split* split_;
  std::optional<RadarKind> radar_kind_;  ///< Of the queries.
  std::optional<RadarModel> radar_model_;
  Model model_;
  eval::Protocol protocol_;
  std::vector<LoadedSegment> segments_;  ///< Maps and their queries in turn, or one for loops.
};

}  // namespace

void run_eval(const EvalOptions& options) {
  std::vector<fs::path> inputs = list_input_files(options.input, options.describe);
  inputs.append_range(std::array{options.sequence, options.map_sequence});
  inputs.append_range(options.descriptors);
  check_distinct_outputs({{"--out", {}}, {"--report", options.report}}, inputs);
  Evaluation(options).run();
}

}  // namespace polarloc::cli
