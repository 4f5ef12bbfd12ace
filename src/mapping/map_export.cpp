#include "core/errors.hpp"
#include "core/files.hpp"
#include "descriptor/description.hpp"
#include "io/cloud_writer.hpp"
#include "io/trajectory_text.hpp"
#include "map/map_state.hpp"
#include "mapping/output_checks.hpp"
#include "mapping/path_graph.hpp"
#include "mapping/progress.hpp"

namespace polarloc {

std::size_t export_cloud(const Map& map, const std::filesystem::path& file, double voxel_size,
                         const MappingCallback& progress_callback) {
  check_not_input(file, MapAccess::get_state(map).file);
  const std::vector<PathKeyframe> path = list_path_keyframes(map);
  Eigen::AlignedBox3d bounds;
  for (const auto& [id, motion] : path) bounds.extend(motion.T_start_sensor.translation());
  CloudWriter writer(file, voxel_size, bounds);
  StageProgress progress(progress_callback, "write cloud", path.size());
  for (const auto& [id, motion] : path) {
    const Description description = map.entry(id, map.model()).description;
    const Geometry& geometry = description.data().geometry;
    Scan points;
    for (const Cloud* cloud : {&geometry.non_ground, &geometry.detail, &geometry.ground}) {
      for (const Eigen::Vector3f& point : *cloud) {
        const Eigen::Vector3f metres = point / geometry.scale;
        points.push_back({metres.x(), metres.y(), metres.z()});
      }
    }
    writer.add_points(points, motion.T_start_sensor * description.T_ground_sensor().inverse());
    progress.advance();
  }
  return writer.commit();
}

std::size_t export_trajectory(const Map& map, const std::filesystem::path& file) {
  check_not_input(file, MapAccess::get_state(map).file);
  std::unordered_map<std::int64_t, std::optional<Time>> times;
  for (const Place& place : map.places()) times[place.id] = place.time;
  const std::vector<PathKeyframe> path = list_path_keyframes(map);
  std::string text;
  for (const auto& [id, motion] : path) {
    if (is_tum_file(file) && !times[id]) {
      throw_error("{}: needs times, and place {} has none; use another extension for 12 columns",
                  file.string(), id);
    }
    text += format_trajectory_row(file, times[id].value_or(Time()), motion.T_start_sensor);
  }
  write_file(file, text);
  return path.size();
}

}  // namespace polarloc
