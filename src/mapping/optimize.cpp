#include <algorithm>

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/lie_group.hpp"
#include "io/cloud_writer.hpp"
#include "io/g2o_format.hpp"
#include "io/trajectory_text.hpp"
#include "map/build_lock.hpp"
#include "mapping/gap_bridging.hpp"
#include "mapping/map_assembler.hpp"
#include "mapping/neighbour_loops.hpp"
#include "mapping/output_checks.hpp"
#include "mapping/progress.hpp"
#include "mapping/sequence_tracker.hpp"
#include "preprocess/submap.hpp"

namespace polarloc {
namespace {

namespace fs = std::filesystem;

/// The drift of scan-to-submap registration.
constexpr OdometryNoise kRegistrationNoise{0.2, 0.5};
/// Within this tilt, the first scan's frame serves as a world frame with z up.
constexpr double kMaxWorldTiltRadians = 5 * kDegree;
/// Nearer returns are the vehicle or its operator, which would smear along the path.
constexpr float kMinCloudRangeMetres = 2;

struct OutputPaths {
  fs::path directory;
  std::string cloud_format;

  [[nodiscard]] fs::path get_map() const { return directory / "site.map"; }
  [[nodiscard]] fs::path get_graph() const { return directory / "graph.g2o"; }
  [[nodiscard]] fs::path get_cloud() const { return directory / ("cloud." + cloud_format); }
  [[nodiscard]] fs::path get_checkpoints() const { return directory / "checkpoint.partial"; }
  [[nodiscard]] std::array<fs::path, 2> get_poses(std::size_t session_index) const {
    return {directory / fmt::format("poses-{}.txt", session_index),
            directory / fmt::format("poses-{}.tum", session_index)};
  }
};

void validate_optimize_arguments(std::span<const ScanReader> sequences, const fs::path& directory,
                                 const OptimizeOptions& options) {
  if (sequences.empty()) throw_error("sequences must have at least one sequence");
  validate_odometry_noise(options.odometry_noise);
  validate_voxel_size(options.voxel_size);
  if (options.cloud_format != "none" && !is_writable_cloud("cloud." + options.cloud_format)) {
    throw_error("OptimizeOptions.cloud_format must be pcd, laz, las or none, got {:?}",
                options.cloud_format);
  }
  if (exists(directory) && !is_directory(directory))
    throw_error("{}: exists, and is not a directory", directory.string());
  for (const ScanReader& reader : sequences) {
    const Sequence& sequence = reader.get_sequence();
    for (const fs::path& input : {sequence.folder, sequence.scans[0].parent_path()})
      check_not_input(directory, input);
  }
}

void check_no_outputs(const OutputPaths& paths, std::size_t session_count) {
  std::vector files{paths.get_map(), paths.get_graph(), paths.get_cloud()};
  for (std::size_t i = 0; i < session_count; ++i) files.append_range(paths.get_poses(i));
  std::ranges::for_each(files, check_output_absent);
}

std::string get_session_name(const ScanReader& reader) {
  const Sequence& sequence = reader.get_sequence();
  const fs::path path =
      absolute(sequence.folder.empty() ? sequence.scans[0] : sequence.folder).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).filename();
}

/// `T_world_start`: the odometry's frame, or else the first scan's, rotated so that z is up.
Eigen::Isometry3d select_world_frame(const ScanReader& reader, std::span<const TrackedScan> scans) {
  Eigen::Vector3d up = Eigen::Vector3d::Zero();
  for (std::size_t i = 0; i < scans.size(); ++i) {
    if (!scans[i].is_keyframe) continue;
    if (const auto& odometry = reader.get_stamps()[i].T_odometry_sensor)
      return *odometry * scans[i].motion.T_start_sensor.inverse();
    up += scans[i].motion.T_start_sensor.linear() * scans[i].up;
  }
  if (up.normalized().z() > std::cos(kMaxWorldTiltRadians)) return Eigen::Isometry3d::Identity();
  // Near an inverted sensor's -z, the shortest rotation has an arbitrary axis.
  const Eigen::AngleAxisd flip(up.z() < 0 ? std::numbers::pi : 0, Eigen::Vector3d::UnitX());
  const Eigen::Vector3d flipped = flip * up.normalized();
  return Eigen::Isometry3d(Eigen::AngleAxisd(std::acos(std::min(flipped.z(), 1.0)),
                                             flipped.cross(Eigen::Vector3d::UnitZ()).normalized()) *
                           flip);
}

/// Optimises one sequence by itself. Its scans' motion is moved into its world frame.
MapPart create_sequence_part(const ScanReader& reader, const std::string& key,
                             TrackedSequence& sequence, const OptimizeOptions& options,
                             const MappingCallback& progress_callback) {
  const std::string name = get_session_name(reader);
  Map map = Map::open(sequence.map_file);
  bridge_lost_steps(sequence.scans, map);
  const Eigen::Isometry3d T_world_start = select_world_frame(reader, sequence.scans);
  std::vector<PathKeyframe> path;
  for (std::int64_t id = 0; TrackedScan& scan : sequence.scans) {
    scan.motion.T_start_sensor = T_world_start * scan.motion.T_start_sensor;
    if (scan.is_keyframe) path.push_back({id, scan.motion});
    ++id;
  }
  if (path.empty()) throw_error("{}: no scan could be used", name);
  const bool has_odometry = reader.get_stamps()[0].T_odometry_sensor.has_value();
  MapPart part{
      name,
      std::move(map),
      PathGraph(std::move(path), has_odometry ? options.odometry_noise : kRegistrationNoise),
      {{.key = key, .name = name, .last_id = std::ssize(sequence.scans) - 1}},
      [reader](std::int64_t id) { return reader.get_name(id); }};
  for (const TrackedScan& scan : sequence.scans) {
    const PoseGraph::Edge& loop = scan.loop;
    if (loop.is_loop)
      part.graph.add_loop(loop.from_id, loop.to_id, loop.T_from_to, loop.information);
  }
  close_neighbour_loops(part.graph, part.map, 0, progress_callback);
  return part;
}

/// Each scan moves with the last keyframe, whose pose `get_keyframe_pose` gives by its index. An
/// unreadable scan is put evenly between the readable ones around it.
Poses compute_scan_poses(std::span<const TrackedScan> scans,
                         const std::function<Eigen::Isometry3d(std::size_t)>& get_keyframe_pose) {
  Poses poses;
  Eigen::Isometry3d correction = Eigen::Isometry3d::Identity();
  std::optional<Eigen::Isometry3d> previous;
  for (std::size_t i = 0; i < scans.size(); ++i) {
    if (!scans[i].is_readable) continue;
    const Eigen::Isometry3d& motion = scans[i].motion.T_start_sensor;
    if (scans[i].is_keyframe) correction = get_keyframe_pose(i) * motion.inverse();
    const Eigen::Isometry3d pose = correction * motion;
    const Eigen::Isometry3d start = previous.value_or(pose);
    const se3::Twist step = se3::log(start.inverse() * pose) / (i + 1.0 - poses.size());
    for (int j = 1; poses.size() < i; ++j) poses.emplace_back(start * se3::exp(j * step));
    previous = poses.emplace_back(pose);
  }
  poses.resize(scans.size(), previous);
  return poses;
}

OptimizedSession summarise_session(const std::string& name, const TrackedSequence& sequence,
                                   const PartPlacement& placement, const PathGraph& graph) {
  const std::vector<TrackedScan>& scans = sequence.scans;
  OptimizedSession session{
      .name = name,
      .rejection = placement.alignment.reason,
      .first_id = placement.id_offset,
      .initial_poses =
          compute_scan_poses(scans, [&](std::size_t i) { return scans[i].motion.T_start_sensor; }),
      .failed_count =
          static_cast<std::size_t>(std::ranges::count(scans, false, &TrackedScan::is_readable)),
      .resumed_count = sequence.resumed_count};
  if (!session.rejection.empty()) return session;
  session.poses = compute_scan_poses(scans, [&](std::size_t i) {
    return graph.get_pose_graph().get_pose(session.first_id + static_cast<std::int64_t>(i));
  });
  for (const std::int64_t id : graph.find_gaps()) {
    if (id >= session.first_id && id - session.first_id < std::ssize(scans))
      session.gap_indices.push_back(id - session.first_id);
  }
  return session;
}

void write_session_cloud(CloudWriter& writer, const ScanReader& reader, const Poses& poses,
                         std::span<const TrackedScan> scans, const PipelineOptions& options,
                         StageProgress& progress) {
  const float min_range = kMinCloudRangeMetres / (options.indoor ? kIndoorScale : 1);
  for (std::size_t i = 0; i < poses.size(); ++i, progress.advance()) {
    const std::optional<Eigen::Isometry3d>& pose = poses[i];
    if (!scans[i].is_readable || !pose) continue;
    Frame frame = reader.read_frame(i);
    if (options.deskew) deskew(frame, std::span(reader.get_stamps()).first(i + 1));
    std::erase_if(frame.points, [&](const Point& point) {
      return point.x * point.x + point.y * point.y + point.z * point.z < min_range * min_range;
    });
    writer.add_points(frame.points, *pose);
  }
}

void write_merged_cloud(const OutputPaths& paths, std::span<const ScanReader> readers,
                        std::span<const TrackedSequence> sequences, const OptimizeResult& result,
                        const OptimizeOptions& options, const MappingCallback& progress_callback) {
  Eigen::AlignedBox3d bounds;
  for (const PoseGraph::Vertex& vertex : result.graph.get_vertices())
    bounds.extend(vertex.T_world_sensor.translation());
  CloudWriter writer(paths.get_cloud(), options.voxel_size, bounds);
  std::size_t scan_count = 0;
  for (const OptimizedSession& session : result.sessions) scan_count += session.poses.size();
  StageProgress progress(progress_callback, "write cloud", scan_count);
  for (std::size_t i = 0; i < readers.size(); ++i) {
    write_session_cloud(writer, readers[i], result.sessions[i].poses, sequences[i].scans,
                        options.pipeline, progress);
  }
  writer.commit();
}

/// A session that was left out must not have the poses of an earlier run.
void write_session_poses(const std::array<fs::path, 2>& files, const ScanReader& reader,
                         const Poses& poses) {
  for (const fs::path& file : files) {
    std::string text;
    for (std::size_t i = 0; i < poses.size(); ++i) {
      if (const auto& pose = poses[i])
        text += format_trajectory_row(file, reader.get_stamps()[i].time, *pose);
    }
    if (poses.empty()) {
      fs::remove(file);
    } else {
      write_file(file, text);
    }
  }
}

/// Writes one map of the parts that align with the first, and returns their poses.
OptimizeResult assemble_sessions(const fs::path& map_file, std::span<const MapPart> parts,
                                 std::span<const TrackedSequence> sequences, const Model& model,
                                 const MappingCallback& progress_callback) {
  fs::remove(map_file);
  remove_map_journal(map_file);
  Map site = Map::create(map_file, model);
  PathGraph graph;
  std::vector<PartPlacement> placements{
      {.alignment = {.status = AlignmentStatus::kAligned},
       .id_offset =
           copy_part(site, graph, parts[0], Eigen::Isometry3d::Identity(), progress_callback)}};
  placements.append_range(assemble_parts(site, graph, parts.subspan(1), progress_callback));
  const PoseGraph::Summary summary = graph.optimize();
  site.set_poses(graph.list_places());
  OptimizeResult result{{}, graph.get_pose_graph(), summary};
  for (std::size_t i = 0; i < parts.size(); ++i)
    result.sessions.push_back(summarise_session(parts[i].name, sequences[i], placements[i], graph));
  return result;
}

}  // namespace

OptimizeResult optimize_sequences(std::span<const ScanReader> sequences,
                                  const fs::path& output_directory, const Model& model,
                                  const OptimizeOptions& options,
                                  const MappingCallback& progress_callback) {
  validate_optimize_arguments(sequences, output_directory, options);
  const OutputPaths paths{output_directory, options.cloud_format};
  std::vector<ScanPipeline> pipelines;
  std::vector<std::string> keys;
  for (const ScanReader& reader : sequences) {
    pipelines.emplace_back(reader, model, options.pipeline);
    keys.push_back(compute_tracking_key(reader, model, options));
  }
  // A run that left this checkpoint has passed the check, and may have written some outputs.
  if (!options.force && !exists(paths.get_checkpoints() / keys[0]))
    check_no_outputs(paths, sequences.size());
  if (std::error_code error; !create_directories(output_directory, error) && error)
    throw_error("{}: cannot be created: {}", output_directory.string(), error.message());
  const BuildLock lock(paths.get_map());

  std::vector<TrackedSequence> tracked;
  std::vector<MapPart> parts;
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    tracked.push_back(track_sequence(pipelines[i], get_session_name(sequences[i]),
                                     paths.get_checkpoints() / keys[i], options,
                                     progress_callback));
    parts.push_back(
        create_sequence_part(sequences[i], keys[i], tracked[i], options, progress_callback));
  }
  const fs::path partial_map = paths.get_checkpoints() / "site.map";
  OptimizeResult result = assemble_sessions(partial_map, parts, tracked, model, progress_callback);
  parts.clear();

  if (options.cloud_format != "none")
    write_merged_cloud(paths, sequences, tracked, result, options, progress_callback);
  for (std::size_t i = 0; i < sequences.size(); ++i)
    write_session_poses(paths.get_poses(i), sequences[i], result.sessions[i].poses);
  result.graph.save(paths.get_graph());
  remove_map_journal(paths.get_map());
  fs::rename(partial_map, paths.get_map());
  fs::remove_all(paths.get_checkpoints());
  return result;
}

}  // namespace polarloc
