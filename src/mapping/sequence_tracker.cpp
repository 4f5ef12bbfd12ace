#include "mapping/sequence_tracker.hpp"

#include <fmt/ranges.h>

#include <cstring>

#include "core/digest.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "descriptor/description.hpp"
#include "mapping/progress.hpp"
#include "tracking/loop_detector_access.hpp"

namespace polarloc {
namespace {

namespace fs = std::filesystem;

/// A checkpoint copies every keyframe, so the intervals grow, to keep the total cost linear.
constexpr std::size_t kMinCheckpointInterval = 500;
constexpr std::size_t kCheckpointGrowthDivisor = 4;
/// Scans whose points are part of the key, since a bag's have no file of their own.
constexpr std::size_t kKeyScanCount = 4;

fs::path get_detector_file(const fs::path& directory, std::size_t scan_count) {
  return directory / fmt::format("{}.map", scan_count);
}

/// The scans' file is replaced last, and its size names the detector's, so a kill leaves a pair.
void save_checkpoint(const fs::path& directory, const LoopDetector& detector,
                     TrackedSequence& sequence) {
  const fs::path file = get_detector_file(directory, sequence.scans.size());
  if (file == sequence.map_file) return;
  detector.save(file);
  write_file(directory / "scans", {reinterpret_cast<const char*>(sequence.scans.data()),
                                   sequence.scans.size() * sizeof(TrackedScan)});
  if (!sequence.map_file.empty()) fs::remove(sequence.map_file);
  sequence.map_file = file;
}

TrackedSequence load_checkpoint(const fs::path& directory, std::size_t max_scan_count) {
  const fs::path file = directory / "scans";
  if (!exists(file)) return {};
  const std::string bytes = with_path_context(
      file, [&] { return read_file(file, max_scan_count * sizeof(TrackedScan)); });
  const std::size_t count = bytes.size() / sizeof(TrackedScan);
  TrackedSequence sequence{std::vector<TrackedScan>(count), count,
                           get_detector_file(directory, count)};
  if (count == 0 || !exists(sequence.map_file)) return {};
  std::memcpy(static_cast<void*>(sequence.scans.data()), bytes.data(), count * sizeof(TrackedScan));
  return sequence;
}

TrackedScan track_scan(LoopDetector& detector, std::int64_t id, const Stamp& stamp,
                       const Description& description, const QueryOptions& options) {
  const std::size_t keyframe_count = detector.size();
  const Match match = detector.update(id, stamp, description, options);
  TrackedScan scan{.is_readable = true,
                   .is_keyframe = detector.size() > keyframe_count,
                   .motion = LoopDetectorAccess::get_last_motion(detector),
                   .up = description.data().geometry.get_up()};
  if (match.accepted() && match.best)
    scan.loop = {match.best->place.id, id, match.best->T_match_query, match.best->information,
                 true};
  return scan;
}

}  // namespace

std::string compute_tracking_key(const ScanReader& reader, const Model& model,
                                 const OptimizeOptions& options) {
  const Sequence& sequence = reader.get_sequence();
  std::string key = compute_digest(
      fmt::format("{} {} {} {} {} {} {} {} {} {}", sizeof(TrackedScan),
                  compute_digest(model.onnx()), options.pipeline.indoor, options.pipeline.deskew,
                  options.loop.gap_seconds, options.loop.gap_metres, options.loop.drift,
                  options.query.threshold, options.query.candidates, fmt::join(sequence.up, " ")));
  for (std::size_t i = 0; i < reader.size(); ++i) {
    const auto& [time, odometry] = reader.get_stamps()[i];
    std::error_code ignored;
    key = compute_digest(fmt::format(
        "{} {} {} {} {} {} {}", key, reader.get_name(i), file_size(sequence.scans[i], ignored),
        last_write_time(sequence.scans[i], ignored).time_since_epoch().count(), time.count(),
        odometry.has_value(),
        fmt::join(odometry.value_or(Eigen::Isometry3d::Identity()).matrix().reshaped(), " ")));
  }
  for (std::size_t i = 0; i < kKeyScanCount; ++i) {
    try {
      const Scan points = reader.read_frame(i * reader.size() / kKeyScanCount).points;
      key += compute_digest(
          {reinterpret_cast<const char*>(points.data()), points.size() * sizeof(Point)});
    } catch (const Error& error) {
      key += error.what();
    }
  }
  return compute_digest(key);
}

TrackedSequence track_sequence(const ScanPipeline& pipeline, const std::string& name,
                               const fs::path& checkpoint_directory, const OptimizeOptions& options,
                               const MappingCallback& progress_callback) {
  create_directories(checkpoint_directory);
  TrackedSequence sequence = load_checkpoint(checkpoint_directory, pipeline.size());
  std::vector<TrackedScan>& scans = sequence.scans;
  if (scans.size() == pipeline.size()) return sequence;
  LoopDetector detector = scans.empty() ? LoopDetector(pipeline.get_model(), options.loop)
                                        : LoopDetector::restore(sequence.map_file, options.loop);
  LoopDetectorAccess::enable_precise_motion(detector);
  StageProgress progress(progress_callback, "track " + name, pipeline.size(), scans.size());
  std::vector<std::size_t> indices(pipeline.size() - scans.size());
  std::ranges::iota(indices, scans.size());
  std::size_t saved_count = scans.size();
  pipeline.select_frames(indices).run([&](const FrameResult& result) {
    const std::size_t index = scans.size();
    scans.push_back(result.description
                        ? track_scan(detector, static_cast<std::int64_t>(index),
                                     pipeline.get_stamp(index), *result.description, options.query)
                        : TrackedScan());
    try {
      progress.advance(result.error);
    } catch (...) {
      save_checkpoint(checkpoint_directory, detector, sequence);
      throw;
    }
    if (scans.size() - saved_count <
        std::max(kMinCheckpointInterval, saved_count / kCheckpointGrowthDivisor))
      return;
    save_checkpoint(checkpoint_directory, detector, sequence);
    saved_count = scans.size();
  });
  save_checkpoint(checkpoint_directory, detector, sequence);
  return sequence;
}

}  // namespace polarloc
