#include "polarloc/pipeline.hpp"

#include <tbb/task_arena.h>

#include "core/errors.hpp"
#include "core/parallel.hpp"
#include "core/timing.hpp"
#include "pipeline/frame_cache.hpp"
#include "polarloc/track.hpp"

namespace polarloc {
namespace {

/// For each thread. It keeps the others at work while the ordered stage waits for the disk.
constexpr std::size_t kMaxPendingResultCount = 32;

}  // namespace

struct ScanPipeline::State {
  std::vector<Stamp> stamps;
  Model model;
  PipelineOptions options;
  /// Either a reader and `describe_frame`, or `describe_index`.
  std::optional<ScanReader> reader = {};
  std::function<Description(const Frame&)> describe_frame = {};
  std::function<Description(std::size_t)> describe_index = {};
  std::vector<std::size_t> source_indices = {};  ///< Of each selected frame, in `stamps`.

  static std::shared_ptr<const State> create(State state) {
    if (state.options.thread_count < 0) {
      throw_error("PipelineOptions.thread_count must be at least 0, got {}",
                  state.options.thread_count);
    }
    state.source_indices.resize(state.stamps.size());
    std::ranges::iota(state.source_indices, 0);
    return std::make_shared<State>(std::move(state));
  }

  [[nodiscard]] std::size_t get_source_index(std::size_t index) const {
    if (index >= source_indices.size())
      throw_error("frame index must be below {}, got {}", source_indices.size(), index);
    return source_indices[index];
  }

  /// Null without a reader.
  [[nodiscard]] std::unique_ptr<FrameCache> create_cache(
      std::span<const std::size_t> indices) const {
    if (!reader) return nullptr;
    return std::make_unique<FrameCache>(
        *reader, PreprocessorOptions{.indoor = options.indoor, .deskew = options.deskew}, indices);
  }

  /// Stores the times in `result`.
  Description describe(std::size_t source_index, FrameCache* cache, FrameResult& result) const {
    if (!reader) {
      return measure_milliseconds(result.describe_milliseconds,
                                  [&] { return describe_index(source_index); });
    }
    const std::shared_ptr<const Frame> frame = measure_milliseconds(
        result.read_milliseconds, [&] { return cache->take_frame(source_index); });
    return with_path_context(reader->get_sequence().scans[source_index], [&] {
      return measure_milliseconds(result.describe_milliseconds,
                                  [&] { return describe_frame(*frame); });
    });
  }
};

ScanPipeline::ScanPipeline(std::shared_ptr<const State> state) : state_(std::move(state)) {}

ScanPipeline::ScanPipeline(const ScanReader& reader, const Model& model,
                           const PipelineOptions& options) {
  reader.check_up_direction();
  const ScanOptions scan_options{.up = reader.get_sequence().up,
                                 .indoor = options.indoor,
                                 .forward = reader.get_sequence().forward};
  const auto describe = [model, scan_options](const Frame& frame) {
    if (frame.radar) throw_error("is a radar scan, which needs a RadarModel");
    return model.describe(frame.points, scan_options);
  };
  state_ = State::create({reader.get_stamps(), model, options, reader, describe});
}

ScanPipeline::ScanPipeline(const ScanReader& reader, const RadarModel& model,
                           const PipelineOptions& options) {
  const auto describe = [model](const Frame& frame) {
    if (!frame.radar) throw_error("was read as a LiDAR scan; set ReaderOptions.radar");
    return model.describe(*frame.radar);
  };
  state_ = State::create({reader.get_stamps(), model.lidar(), options, reader, describe});
}

ScanPipeline::ScanPipeline(std::vector<Stamp> stamps, const Model& model,
                           std::function<Description(std::size_t)> describe,
                           const PipelineOptions& options)
    : state_(State::create({.stamps = std::move(stamps),
                            .model = model,
                            .options = options,
                            .describe_index = std::move(describe)})) {}

ScanPipeline ScanPipeline::select_frames(std::span<const std::size_t> indices) const {
  auto state = std::make_shared<State>(*state_);
  state->source_indices.clear();
  for (const std::size_t index : indices)
    state->source_indices.push_back(state_->get_source_index(index));
  return ScanPipeline(std::move(state));
}

std::size_t ScanPipeline::size() const { return state_->source_indices.size(); }

std::string ScanPipeline::get_name(std::size_t index) const {
  const std::size_t source_index = state_->get_source_index(index);
  const std::optional<ScanReader>& reader = state_->reader;
  return reader ? reader->get_name(source_index) : std::to_string(source_index);
}

const Stamp& ScanPipeline::get_stamp(std::size_t index) const {
  return state_->stamps[state_->get_source_index(index)];
}

const Model& ScanPipeline::get_model() const { return state_->model; }

void ScanPipeline::run(const FrameCallback& on_result, const FrameCallback& in_parallel) const {
  const std::unique_ptr<FrameCache> cache = state_->create_cache(state_->source_indices);
  const auto process = [&](std::size_t index) {
    FrameResult result{.index = index};
    try {
      result.description = state_->describe(state_->source_indices[index], cache.get(), result);
    } catch (const Error& error) {
      result.error = error.what();
    }
    if (result.description && in_parallel) in_parallel(result);
    return result;
  };
  const int thread_count = state_->options.thread_count;
  tbb::task_arena(thread_count > 0 ? thread_count : int{tbb::task_arena::automatic}).execute([&] {
    for_each_ordered(
        size(), process, [&](std::size_t, FrameResult result) { on_result(result); },
        kMaxPendingResultCount);
  });
}

Frame ScanPipeline::read_frame(std::size_t index) const {
  const std::size_t source_index = state_->get_source_index(index);
  const std::unique_ptr<FrameCache> cache = state_->create_cache({&source_index, 1});
  if (!cache) throw_error("this ScanPipeline has no ScanReader, and so no frames");
  return *cache->take_frame(source_index);
}

Description ScanPipeline::describe_frame(std::size_t index) const {
  const std::size_t source_index = state_->get_source_index(index);
  FrameResult unused;
  return state_->describe(source_index, state_->create_cache({&source_index, 1}).get(), unused);
}

LoopDetector detect_loops(const ScanPipeline& pipeline, const FrameCallback& on_result,
                          const LoopOptions& loop_options, const QueryOptions& query_options) {
  LoopDetector detector(pipeline.get_model(), loop_options);
  pipeline.run([&](FrameResult& result) {
    if (const auto& description = result.description) {
      const auto id = static_cast<std::int64_t>(result.index);
      const Stamp& stamp = pipeline.get_stamp(result.index);
      Match match = measure_milliseconds(result.match_milliseconds, [&] {
        return detector.update(id, stamp, *description, query_options);
      });
      if (match.best) match.best->place.name = pipeline.get_name(match.best->place.id);
      result.matches = {std::move(match)};
    }
    on_result(result);
  });
  return detector;
}

void locate_frames(const Map& map, const ScanPipeline& pipeline, const FrameCallback& on_result,
                   const QueryOptions& query_options, std::size_t match_count) {
  Track track(map);
  const auto locate = [&](FrameResult& result) {
    result.matches = measure_milliseconds(result.match_milliseconds, [&] {
      return map.locate_top(result.description.value(), match_count, query_options);
    });
  };
  const auto follow = [&](FrameResult& result) {
    if (const auto& description = result.description) {
      result.matches[0] = measure_milliseconds(result.match_milliseconds, [&] {
        return track.follow(pipeline.get_stamp(result.index), *description, result.matches[0],
                            query_options);
      });
    }
    on_result(result);
  };
  pipeline.run(follow, locate);
}

}  // namespace polarloc
