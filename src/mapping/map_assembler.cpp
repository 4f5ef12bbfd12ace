#include "mapping/map_assembler.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "io/g2o_format.hpp"
#include "map/build_lock.hpp"
#include "map/map_state.hpp"
#include "mapping/map_alignment.hpp"
#include "mapping/neighbour_loops.hpp"
#include "mapping/output_checks.hpp"
#include "mapping/progress.hpp"
#include "polarloc/output_file.hpp"

namespace polarloc {
namespace {

namespace fs = std::filesystem;

/// Larger transactions wait less for the disk, and need more memory.
constexpr std::size_t kCopyBatchSize = 256;
/// Ids within this bound can be shifted without overflow.
constexpr std::int64_t kMaxShiftedId = INT64_MAX / 4;

/// The lowest and highest id of any place or session. The range includes 0, or is empty from 0.
std::pair<std::int64_t, std::int64_t> find_id_range(std::span<const Place> places,
                                                    std::span<const Session> sessions) {
  std::pair<std::int64_t, std::int64_t> range{0, -1};
  const auto include = [&](std::int64_t first, std::int64_t last) {
    if (first < -kMaxShiftedId || last > kMaxShiftedId)
      throw_error("place ids must be within {} of 0 to be merged, got {}", kMaxShiftedId, last);
    range = {std::min(range.first, first), std::max(range.second, last)};
  };
  for (const Place& place : places) include(place.id, place.id);
  for (const Session& session : sessions) include(session.first_id, session.last_id);
  return range;
}

void copy_sessions(Map& site, std::span<const Session> sessions, std::int64_t id_offset) {
  for (Session session : sessions) {
    while (std::ranges::contains(site.list_sessions(), session.key, &Session::key))
      session.key += "+";
    session.first_id += id_offset;
    session.last_id += id_offset;
    MapAccess::get_state(site).places.get_store().add_session(session);
  }
}

void validate_merge_output(std::span<const fs::path> inputs, const fs::path& output, bool force) {
  if (is_output_stream(output) || is_directory(output))
    throw_error("{}: a map must be written to a regular file", output.string());
  for (const fs::path& input : inputs) check_not_input(output, input);
  if (!force) check_output_absent(output);
}

MapPart open_map_part(const fs::path& file, const OdometryNoise& noise, bool is_fixed) {
  Map map = Map::open(file);
  PathGraph graph(list_path_keyframes(map), noise, is_fixed);
  std::vector<Session> sessions = map.list_sessions();
  if (sessions.empty()) {
    const auto [first_id, last_id] = find_id_range(map.places(), {});
    sessions.push_back({.key = file.filename(), .first_id = first_id, .last_id = last_id});
  }
  for (Session& session : sessions) {
    if (session.name.empty()) session.name = file.filename();
  }
  return {file.string(), std::move(map), std::move(graph), std::move(sessions)};
}

/// A copy of the file, page by page, so that every table is retained.
Map copy_map_file(const Map& map, const fs::path& file) {
  with_path_context(file, [&] {
    create_new_file(file);
    Store(file, map.model().onnx()).copy_from(MapAccess::get_state(map).places.get_store());
  });
  return Map::open(file, Map::Access::kAppend);
}

MergedMap summarise_placement(const MapPart& part, const PartPlacement& placement,
                              const PathGraph& graph) {
  const auto& [alignment, id_offset] = placement;
  if (alignment.status != AlignmentStatus::kAligned)
    throw_error("{}: cannot be merged, since {}", part.name, alignment.reason);
  MergedMap result{id_offset, alignment.T_reference_other, alignment.matches.size()};
  for (const auto& [id, motion] : part.graph.get_keyframes()) {
    const Eigen::Vector3d correction =
        graph.get_pose_graph().get_pose(id + id_offset).translation() -
        result.T_world_map * motion.T_start_sensor.translation();
    result.max_correction_metres = std::max(result.max_correction_metres, correction.norm());
  }
  return result;
}

}  // namespace

std::int64_t copy_part(Map& site, PathGraph& graph, const MapPart& part,
                       const Eigen::Isometry3d& T_site_part,
                       const MappingCallback& progress_callback) {
  std::vector<Place> places = part.map.places();
  std::ranges::sort(places, {}, &Place::id);
  const std::int64_t id_offset = find_id_range(site.places(), site.list_sessions()).second + 1 -
                                 find_id_range(places, part.sessions).first;
  copy_sessions(site, part.sessions, id_offset);
  StageProgress progress(progress_callback, "copy " + part.name, places.size());
  std::vector<Map::Entry> batch;
  for (const Place& place : places) {
    Map::Entry& entry = batch.emplace_back(part.map.entry(place.id, site.model()));
    if (part.get_place_name) entry.place.name = part.get_place_name(place.id);
    entry.place.id += id_offset;
    if (batch.size() == kCopyBatchSize || &place == &places.back())
      site.add(std::exchange(batch, {}));
    progress.advance();
  }
  const std::size_t first_index = graph.get_keyframes().size();
  graph.append_graph(part.graph, id_offset, T_site_part);
  site.set_poses(graph.list_places(first_index));
  return id_offset;
}

std::vector<PartPlacement> assemble_parts(Map& site, PathGraph& graph,
                                          std::span<const MapPart> parts,
                                          const MappingCallback& progress_callback) {
  std::vector<PartPlacement> placements(parts.size());
  // The site's size at each part's last attempt. Another attempt is useful once it has grown.
  std::vector<std::size_t> attempt_sizes(parts.size());
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      auto& [alignment, id_offset] = placements[i];
      if (alignment.status == AlignmentStatus::kAligned ||
          std::exchange(attempt_sizes[i], site.size()) == site.size())
        continue;
      const MapPart& part = parts[i];
      alignment = align_path_graph(site, part.map, part.graph, part.name, progress_callback);
      if (alignment.status != AlignmentStatus::kAligned) continue;
      const std::size_t first_index = graph.get_keyframes().size();
      id_offset = copy_part(site, graph, part, alignment.T_reference_other, progress_callback);
      for (const PoseGraph::Edge& match : alignment.matches)
        graph.add_loop(match.from_id, match.to_id + id_offset, match.T_from_to, match.information);
      close_neighbour_loops(graph, site, first_index, progress_callback);
      site.set_poses(graph.list_places());
      has_grown = true;
    }
  }
  return placements;
}

std::vector<MergedMap> merge_maps(std::span<const fs::path> inputs, const fs::path& output,
                                  const MergeOptions& options,
                                  const MappingCallback& progress_callback) {
  if (inputs.size() < 2) throw_error("inputs must have at least 2 maps, got {}", inputs.size());
  validate_odometry_noise(options.noise);
  validate_merge_output(inputs, output, options.force);
  const fs::path target = resolve_symlinks(output);
  const BuildLock lock(target);
  MapPart first = open_map_part(inputs[0], options.noise, true);
  std::vector<MapPart> parts;
  for (const fs::path& input : inputs.subspan(1))
    parts.push_back(open_map_part(input, options.noise, false));
  // A map's own loops keep its passes together while it is bent.
  for (MapPart& part : parts) close_neighbour_loops(part.graph, part.map, 0, progress_callback);

  const AtomicFile file(target);
  std::vector<MergedMap> results(1);
  {
    Map site = copy_map_file(first.map, file.path());
    if (site.list_sessions().empty()) copy_sessions(site, first.sessions, 0);
    const std::vector<PartPlacement> placements =
        assemble_parts(site, first.graph, parts, progress_callback);
    for (std::size_t i = 0; i < parts.size(); ++i)
      results.push_back(summarise_placement(parts[i], placements[i], first.graph));
  }
  remove_map_journal(target);
  file.commit();
  return results;
}

}  // namespace polarloc
