#include "map/map_query.hpp"

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "map/map_state.hpp"
#include "map/world_up.hpp"

namespace polarloc {
namespace {

constexpr std::size_t kMaxCandidateCount = 1000;
/// Radar descriptors rank places less reliably, so more candidates are aligned. By `RadarKind`.
constexpr std::array kRadarCandidateFactors{2, 6, 4};
/// Beyond this size, the prior odds of a radar match fall in proportion to the number of places.
constexpr double kRadarPriorPlaceCount = 5000;
/// The error that a map's poses may have between two passes. Within it, places do not compete.
constexpr double kPoseToleranceMetres = 4;
constexpr double kPoseToleranceRadians = 20 * kDegree;
constexpr double kMaxOtherFloorMetres = 8;
/// A query further than this from every place overlaps none enough to be verified.
constexpr double kMaxPredictedPlaceMetres = 30;

void validate_count(std::string_view name, std::int64_t count) {
  if (count < 1 || std::cmp_greater(count, kMaxCandidateCount))
    throw_error("{} must be from 1 to {}, got {}", name, kMaxCandidateCount, count);
}

/// The nearest place above and below each of `ranked`, unless it is among them. Descriptors of
/// similar floors differ only by what is parked there, so retrieval alone can miss the right one.
std::vector<RowId> find_other_floors(const PlaceDatabase& places,
                                     std::span<const PlaceDatabase::RankedPlace> ranked) {
  std::vector<RowId> row_ids(ranked.size());
  std::ranges::transform(ranked, row_ids.begin(), &PlaceDatabase::RankedPlace::row_id);
  std::vector<Eigen::Vector3d> positions;
  places.get_store().read_positions(
      row_ids, [&](std::size_t /*index*/, const std::optional<Eigen::Vector3d>& position) {
        if (position) positions.push_back(*position);
        return true;
      });
  for (const Eigen::Vector3d& position : positions) {
    const std::vector<PlaceDatabase::NearbyPlace> nearby =
        places.find_places_near(position, kMaxOtherFloorMetres);
    if (nearby.empty()) continue;
    const Eigen::Vector3d up = find_world_up(places, nearby[0].row_id);
    for (const double sign : {-1.0, 1.0}) {
      const auto other = std::ranges::find_if(nearby, [&](const PlaceDatabase::NearbyPlace& place) {
        return sign * up.dot(place.T_world_sensor.translation() - position) >
               kMinFloorSeparationMetres;
      });
      if (other != nearby.end() && !std::ranges::contains(row_ids, other->row_id))
        row_ids.push_back(other->row_id);
    }
  }
  return {row_ids.begin() + std::ssize(ranked), row_ids.end()};
}

/// The nearest place in each quadrant on the same floor. They see what is occluded from `pose`.
std::vector<PlaceDatabase::RankedPlace> find_adjacent_viewpoints(const PlaceDatabase& places,
                                                                 const Eigen::Isometry3d& pose) {
  constexpr double kMaxDistanceMetres = 8;
  std::array<bool, 4> has_quadrant{};
  std::vector<PlaceDatabase::RankedPlace> rows;
  for (const auto& other : places.find_places_near(pose.translation(), kMaxDistanceMetres)) {
    const Eigen::Vector3d offset = pose.inverse() * other.T_world_sensor.translation();
    if (offset.norm() > 0.1 && std::abs(offset.z()) < kMinFloorSeparationMetres &&
        !std::exchange(
            has_quadrant[(offset.x() > offset.y() ? 2 : 0) + (offset.x() > -offset.y() ? 1 : 0)],
            true))
      rows.push_back({0, other.row_id});
  }
  return rows;
}

}  // namespace

std::optional<PoseGate> WorldPoseGraph::find_relative_pose(const Place& first,
                                                           const Place& second) const {
  if (!first.T_world_sensor || !second.T_world_sensor) return std::nullopt;
  return PoseGate{
      first.T_world_sensor->inverse() * *second.T_world_sensor,
      {kPoseToleranceMetres / scale_, kMinFloorSeparationMetres, kPoseToleranceRadians}};
}

std::vector<PlaceGraph::Neighbour> MapPlaceGraph::load_neighbours(const Place& place,
                                                                  double spacing_metres) const {
  const std::optional<RowId> row_id = places_.find_row_id(place.id);
  if (!row_id || !place.T_world_sensor) return {};
  const auto find_offset = [&,
                            centre = place.T_world_sensor->translation().eval()](int row_offset) {
    std::optional<Eigen::Isometry3d> pose;
    places_.get_store().read_positions(
        std::array{*row_id + row_offset},
        [&](std::size_t /*index*/, const std::optional<Eigen::Vector3d>& position) {
          if (position) pose = Eigen::Translation3d(*position - centre);
          return false;
        });
    return pose;
  };
  std::vector<PlaceDatabase::RankedPlace> rows;
  if (places_.get_store().is_viewpoint(*row_id)) {
    rows = find_adjacent_viewpoints(places_, *place.T_world_sensor);
  } else {
    for (const auto& [row_offset, pose] : select_neighbours(find_offset, spacing_metres))
      rows.push_back({0, *row_id + row_offset});
  }
  std::vector<Neighbour> neighbours;
  for (RetrievedCandidate& neighbour : places_.load_candidates(rows)) {
    if (const std::optional<PoseGate> relative = find_relative_pose(place, neighbour.place))
      neighbours.push_back({std::move(neighbour.geometry), relative->pose});
  }
  return neighbours;
}

std::optional<RetrievedCandidate> MapPlaceGraph::predict_candidate(
    const Place& reference, const Eigen::Isometry3d& T_reference_query) const {
  if (!reference.T_world_sensor) return std::nullopt;
  const Eigen::Isometry3d T_world_query = *reference.T_world_sensor * T_reference_query;
  const auto nearby =
      places_.find_places_near(T_world_query.translation(), kMaxPredictedPlaceMetres);
  if (nearby.empty()) return std::nullopt;
  std::vector<RetrievedCandidate> loaded = places_.load_candidates({{0, nearby[0].row_id}});
  if (loaded.empty()) return std::nullopt;
  loaded[0].predicted_T_match_query = nearby[0].T_world_sensor.inverse() * T_world_query;
  return std::move(loaded[0]);
}

void validate_options(const QueryOptions& options) {
  validate_count("QueryOptions.candidates", options.candidates);
  validate_threshold(options.threshold);
  if (!(options.radius > 0 && std::isfinite(options.radius)))
    throw_error("QueryOptions.radius must be positive and finite, got {}", options.radius);
  if (options.near && !options.near->allFinite()) {
    throw_error("QueryOptions.near must be finite, got {}, {}", options.near->x(),
                options.near->y());
  }
}

std::vector<PlaceDatabase::RankedPlace> retrieve_places(const PlaceDatabase& places,
                                                        const Description& query,
                                                        QueryOptions options, std::size_t limit) {
  places.validate_description(query);
  validate_options(options);
  if (const std::optional<RadarView>& radar = query.data().radar)
    options.candidates *= kRadarCandidateFactors.at(std::to_underlying(radar->kind));
  std::vector<PlaceDatabase::RankedPlace> ranked =
      places.retrieve_candidates(query, options, limit);
  if (!query.is_radar() && query.data().geometry.may_have_floors())
    ranked.append_range(places.rank_places(query, find_other_floors(places, ranked)));
  return ranked;
}

VerifierOptions create_verifier_options(const PlaceDatabase& places, const PlaceGraph& graph,
                                        const Description& query) {
  if (!query.is_radar()) return {.place_graph = &graph};
  const double log_odds =
      -std::log(std::max(1.0, static_cast<double>(places.size()) / kRadarPriorPlaceCount));
  return {.place_graph = &graph,
          .compute_prior = [=](const Place& /*place*/, const Eigen::Isometry3d& /*pose*/) {
            return log_odds;
          }};
}

Verification find_hypotheses(const PlaceDatabase& places, const Description& query,
                             QueryOptions options, std::size_t count) {
  validate_count("QueryOptions.candidates", options.candidates);
  validate_count("the match count", static_cast<std::int64_t>(count));
  options.candidates = std::max(options.candidates, static_cast<int>(count));
  const MapPlaceGraph graph(places);
  VerifierOptions verifier_options = create_verifier_options(places, graph, query);
  verifier_options.min_hypothesis_count = count;
  Verification verification = verify_candidates(
      query.data(), places.load_candidates(retrieve_places(places, query, options)),
      verifier_options);
  verification.keep_best_places(count);
  return verification;
}

std::vector<Hypothesis> Map::find_hypotheses(const Description& query, const QueryOptions& options,
                                             std::size_t count) const {
  return with_path_context(state_->file, [&] {
    return polarloc::find_hypotheses(state_->places, query, options, count).hypotheses;
  });
}

Match Map::locate(const Description& query, const QueryOptions& options) const {
  return locate_top(query, 1, options)[0];
}

std::vector<Match> Map::locate_top(const Description& query, std::size_t count,
                                   const QueryOptions& options) const {
  return with_path_context(state_->file, [&] {
    return polarloc::find_hypotheses(state_->places, query, options, count)
        .decide(options.threshold);
  });
}

}  // namespace polarloc
