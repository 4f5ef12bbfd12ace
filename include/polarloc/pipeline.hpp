#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "polarloc/loop_detector.hpp"
#include "polarloc/map.hpp"
#include "polarloc/scan_reader.hpp"

namespace polarloc {

struct PipelineOptions {
  bool indoor = false;   ///< As `ScanOptions::indoor`.
  bool deskew = true;    ///< As `PreprocessorOptions::deskew`.
  int thread_count = 0;  ///< 0 uses every processor.
};

/// What became of one frame.
struct FrameResult {
  std::size_t index = 0;
  /// Absent if the frame could not be read or described. `error` then names the scan and the cause.
  std::optional<Description> description = {};
  std::string error = {};
  /// Best first. The run loops give at least one for each frame that has a description.
  std::vector<Match> matches = {};
  /// Wall-clock times. Reading includes preprocessing.
  double read_milliseconds = 0;
  double describe_milliseconds = 0;
  double match_milliseconds = 0;
};

using FrameCallback = std::function<void(FrameResult& result)>;

/// Reads, preprocesses and describes the frames of a sequence, with the results that one
/// `Preprocessor` would give. Copies share their state, and every method is safe from many threads.
class ScanPipeline {
 public:
  ScanPipeline(const ScanReader& reader, const Model& model, const PipelineOptions& options = {});
  ScanPipeline(const ScanReader& reader, const RadarModel& model,
               const PipelineOptions& options = {});
  /// For descriptions that come from no reader, such as a simulator's. `describe` is called from
  /// many threads, and may throw `Error`.
  ScanPipeline(std::vector<Stamp> stamps, const Model& model,
               std::function<Description(std::size_t index)> describe,
               const PipelineOptions& options = {});

  /// Only the frames at `indices`, renumbered from 0. The others still contribute to submaps.
  [[nodiscard]] ScanPipeline select_frames(std::span<const std::size_t> indices) const;

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::string get_name(std::size_t index) const;
  [[nodiscard]] const Stamp& get_stamp(std::size_t index) const;
  /// The model whose maps the descriptions serve. For radar it is the LiDAR branch.
  [[nodiscard]] const Model& get_model() const;

  /// Processes every frame on all threads, and reads each scan once. `on_result` is called for one
  /// frame at a time, in order. Before that, `in_parallel` is called for each described frame, on
  /// the thread that described it. An exception from either stops the run and is rethrown.
  void run(const FrameCallback& on_result, const FrameCallback& in_parallel = {}) const;

  /// Random access to one preprocessed frame or description, which reads its whole submap.
  [[nodiscard]] Frame read_frame(std::size_t index) const;
  [[nodiscard]] Description describe_frame(std::size_t index) const;

 private:
  struct State;
  explicit ScanPipeline(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

/// The run loop of `polarloc loops`. A frame's index is its place's id. Returns the detector, which
/// can be saved or given further frames.
LoopDetector detect_loops(const ScanPipeline& pipeline, const FrameCallback& on_result,
                          const LoopOptions& loop_options = {},
                          const QueryOptions& query_options = {});

/// The run loop of `polarloc locate`: up to `match_count` matches for each frame, the best of which
/// has passed through a `Track`.
void locate_frames(const Map& map, const ScanPipeline& pipeline, const FrameCallback& on_result,
                   const QueryOptions& query_options = {}, std::size_t match_count = 1);

}  // namespace polarloc
