#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "polarloc/g2o.hpp"
#include "polarloc/pipeline.hpp"
#include "polarloc/pose_graph.hpp"

/// From sequences and maps to one consistent map. docs/mapping.md describes each step.
namespace polarloc {

struct MappingProgress {
  /// Such as "track drive", "close loops", "align annex.map" or "write cloud".
  std::string stage;
  std::size_t done_count = 0;
  std::size_t total_count = 0;
  std::string error = {};  ///< Why the last scan could not be used, or empty.
};

/// Never called concurrently. An exception from it stops the work and is rethrown.
using MappingCallback = std::function<void(const MappingProgress& progress)>;

enum class AlignmentStatus : std::uint8_t {
  kAligned,
  kNoOverlap,  ///< Too few places match.
  kAmbiguous   ///< Another alignment fits nearly as well, or the surroundings contradict this one.
};

struct MapAlignment {
  AlignmentStatus status = AlignmentStatus::kNoOverlap;
  std::string reason = {};  ///< Why the maps are not aligned, with the counts; or empty.
  /// Between the world frames. Where a map drifts, it is exact at one of the matches only.
  Eigen::Isometry3d T_reference_other = Eigen::Isometry3d::Identity();
  /// The matches that agree with it, from the reference's place ids to the other map's.
  std::vector<PoseGraph::Edge> matches = {};
};

/// Locates the places of `other` in `reference`, and finds the alignment that they agree on. Throws
/// if a map has no poses, or if only one is indoor.
MapAlignment align_maps(const Map& reference, const Map& other,
                        const MappingCallback& progress_callback = {});

struct MergeOptions {
  /// The drift of the poses in the maps after the first.
  OdometryNoise noise = {};
  bool force = false;  ///< Replace a file that exists.
};

struct MergedMap {
  std::int64_t id_offset = 0;  ///< What was added to the ids of its places.
  Eigen::Isometry3d T_world_map = Eigen::Isometry3d::Identity();  ///< As `T_reference_other`.
  std::size_t match_count = 0;
  double max_correction_metres = 0;  ///< The most that a place moved, beyond `T_world_map`.
};

/// Writes one map with the places and sessions of all `inputs`, and returns a result for each. The
/// first keeps its model, ids and poses. The others are moved into its frame, and bent to fit it.
/// Throws, and writes nothing, if one cannot be aligned with the rest.
std::vector<MergedMap> merge_maps(std::span<const std::filesystem::path> inputs,
                                  const std::filesystem::path& output,
                                  const MergeOptions& options = {},
                                  const MappingCallback& progress_callback = {});

struct OptimizeOptions {
  PipelineOptions pipeline = {};
  LoopOptions loop = {};
  QueryOptions query = {};
  /// Of the odometry that the readers have. Registration has a model of its own.
  OdometryNoise odometry_noise = {};
  double voxel_size = 0.1;           ///< Of the cloud, in metres.
  std::string cloud_format = "pcd";  ///< Or "laz", "las" or "none".
  bool force = false;                ///< Replace the outputs of an earlier run.
};

struct OptimizedSession {
  std::string name;
  /// Why the session was left out. If it is not empty, the session has no `poses`.
  std::string rejection = {};
  std::int64_t first_id = 0;  ///< In the map and the graph, the id of scan 0.
  /// `T_world_sensor` of each scan, by the motion alone in the session's own frame, and corrected.
  Poses initial_poses = {};
  Poses poses = {};
  std::size_t failed_count = 0;   ///< Unreadable scans, whose poses are interpolated.
  std::size_t resumed_count = 0;  ///< Scans that an interrupted run had tracked.
  /// The scans at which registration lost the motion, where no loop joins the two parts either.
  std::vector<std::size_t> gap_indices = {};
};

struct OptimizeResult {
  std::vector<OptimizedSession> sessions;
  PoseGraph graph;
  PoseGraph::Summary summary;
};

/// The work of `polarloc optimize`: writes poses-N.txt, poses-N.tum, the cloud, graph.g2o and
/// site.map into `output_directory`. After an interruption, the same call resumes.
OptimizeResult optimize_sequences(std::span<const ScanReader> sequences,
                                  const std::filesystem::path& output_directory,
                                  const Model& model = Model::shipped(),
                                  const OptimizeOptions& options = {},
                                  const MappingCallback& progress_callback = {});

/// Revisits whose verified poses differ from the stored ones.
struct PassDisagreement {
  std::size_t revisit_count = 0;  ///< Of a sample of the places.
  std::size_t disagreeing_count = 0;
  double median_metres = 0;  ///< Of those that disagree.
};

/// Locates a sample of the places in the earlier passes near them. Returns nothing unless several
/// are over 2 m or 5 degrees from their stored poses.
std::optional<PassDisagreement> find_pass_disagreement(const Map& map);

/// Removes the session with this key or name and its places, and returns their count. Throws unless
/// exactly one session has it.
std::size_t remove_session(Map& map, const std::string& key_or_name);

/// Writes the stored points of every place that has a pose as .pcd, .las or .laz, one for each
/// voxel, and returns their count. It replaces `file` atomically.
std::size_t export_cloud(const Map& map, const std::filesystem::path& file, double voxel_size = 0.1,
                         const MappingCallback& progress_callback = {});

/// Writes a row for each place that has a pose, in order of id, and returns their count. A .tum
/// file has TUM's columns, and any other has 12. It replaces `file` atomically.
std::size_t export_trajectory(const Map& map, const std::filesystem::path& file);

}  // namespace polarloc
