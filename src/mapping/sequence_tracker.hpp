#pragma once

#include "mapping/path_graph.hpp"

namespace polarloc {

/// What the loop detector made of one scan. Checkpoints store it as it is in memory.
struct TrackedScan {
  bool is_readable = false;
  bool is_keyframe = false;
  MotionState motion = {};
  /// Of the keyframe's ground normal, in the sensor's frame.
  Eigen::Vector3d up = Eigen::Vector3d::Zero();
  PoseGraph::Edge loop = {};  ///< Valid if its `is_loop` is set.
};

struct TrackedSequence {
  std::vector<TrackedScan> scans;
  std::size_t resumed_count = 0;
  /// The saved detector, which opens as a map whose ids are the scans' indices.
  std::filesystem::path map_file = {};
};

/// Identifies the scans and the settings that a checkpoint is valid for.
std::string compute_tracking_key(const ScanReader& reader, const Model& model,
                                 const OptimizeOptions& options);

/// Runs a loop detector over the sequence. It saves checkpoints in `checkpoint_directory`, also
/// when `progress_callback` throws, and resumes from the last one that is there.
TrackedSequence track_sequence(const ScanPipeline& pipeline, const std::string& name,
                               const std::filesystem::path& checkpoint_directory,
                               const OptimizeOptions& options,
                               const MappingCallback& progress_callback);

}  // namespace polarloc
