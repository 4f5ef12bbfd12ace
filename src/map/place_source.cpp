#include "map/place_source.hpp"

#include <fmt/ranges.h>

#include "core/digest.hpp"
#include "core/errors.hpp"
#include "io/scan_file.hpp"

namespace polarloc {
namespace {

namespace fs = std::filesystem;

/// It depends on no path or modification time, so a copy of the input has the same key.
std::string compute_session_key(std::span<const Place> places) {
  std::string key;
  for (const Place& place : places) {
    const Eigen::Matrix4d pose =
        place.T_world_sensor.value_or(Eigen::Isometry3d::Identity()).matrix();
    key = compute_digest(fmt::format("{} {} {} {}", key, place.name,
                                     place.time.value_or(Time()).count(),
                                     fmt::join(pose.reshaped(), " ")));
  }
  return key;
}

std::vector<PlaceSource> open_input(const ScanReader& reader, const Model& model,
                                    const BuildOptions& options) {
  const Sequence& sequence = reader.get_sequence();
  const Poses poses = reader.read_poses(options.poses);
  std::vector<Place> places;
  for (std::size_t i = 0; i < reader.size(); ++i) {
    Place& place = places.emplace_back(static_cast<std::int64_t>(i), reader.get_name(i));
    if (!sequence.times.empty()) place.time = sequence.times[i];
    if (!poses.empty()) place.T_world_sensor = poses[i];
  }
  return {{create_input_session(sequence.folder, places, options), places,
           ScanPipeline(reader, model, options.pipeline)}};
}

std::vector<PlaceSource> open_input(const MergedCloudInput& input, const Model& model,
                                    const BuildOptions& options) {
  return {open_cloud_source(input, model, options)};
}

std::vector<PlaceSource> open_input(const Map& map, const Model& model,
                                    const BuildOptions& options) {
  std::vector<Place> remaining = map.places();
  if (remaining.empty()) throw_error("the input map has no places");
  if (!options.poses.empty() || (options.pipeline.indoor && !map.indoor()))
    throw_error("the input map's poses and scale are fixed; poses and indoor do not apply to it");
  // An unsuitable model fails once, and not for every place.
  std::ignore = map.entry(remaining[0].id, model);
  std::ranges::sort(remaining, {}, &Place::id);

  std::vector<PlaceSource> sources;
  const auto add_source = [&](Session session, const std::vector<Place>& places) {
    if (places.empty()) return;
    session.key = compute_session_key(places);
    const auto describe = [&map, model, places](std::size_t i) {
      return map.entry(places[i].id, model).description;
    };
    sources.emplace_back(
        std::move(session), places,
        ScanPipeline(std::vector<Stamp>(places.size()), model, describe, options.pipeline));
  };
  for (const Session& session : map.list_sessions()) {
    const auto first = std::ranges::lower_bound(remaining, session.first_id, {}, &Place::id);
    const auto last =
        std::ranges::upper_bound(first, remaining.end(), session.last_id, {}, &Place::id);
    add_source(session, {first, last});
    remaining.erase(first, last);
  }
  add_source({.name = options.session_name, .sensor = options.sensor}, remaining);
  return sources;
}

}  // namespace

Session create_input_session(const fs::path& input, std::span<const Place> places,
                             const BuildOptions& options) {
  const fs::path path = input.empty() ? input : absolute(input).lexically_normal();
  const std::string default_name = (path.has_filename() ? path : path.parent_path()).filename();
  return {.key = compute_session_key(places),
          .name = options.session_name.empty() ? default_name : options.session_name,
          .sensor = options.sensor,
          .first_id = 0,
          .last_id = std::ssize(places) - 1};
}

std::vector<PlaceSource> open_place_sources(const MapInput& input, const Model& model,
                                            const BuildOptions& options) {
  return std::visit(
      [&](const auto& value) { return open_input(value, model.on(options.provider), options); },
      input);
}

bool is_cloud_file(const fs::path& file) { return !is_directory(file) && is_scan_file(file); }

}  // namespace polarloc
