#include "mapping/map_alignment.hpp"

#include <algorithm>

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "map/map_state.hpp"
#include "mapping/progress.hpp"

namespace polarloc {
namespace {

/// Closer queries repeat the same evidence.
constexpr double kQuerySpacingMetres = 2;
/// By how much two matches may disagree about the motion between them.
constexpr DriftModel kAlignmentDrift{{2, kMinFloorSeparationMetres, 10 * kDegree}, 0.1};
/// Fewer matches that agree could be perceptual aliasing.
constexpr std::size_t kMinAgreeingMatchCount = 3;
/// The best alignment needs this many times the matches of any other.
constexpr std::size_t kMinAlignmentRatio = 3;
/// Bounds the consensus search, which is otherwise quadratic.
constexpr std::size_t kMaxAnchorCount = 200;
/// Within this much path of a match, a query that the alignment puts this near a place should fit.
constexpr double kConflictPathMetres = 50;
constexpr double kConflictRadiusMetres = 4;

struct PlaceQuery {
  std::int64_t id;
  MotionState motion;  ///< Its pose is in the other map's frame.
  Reason reason = Reason::kNoCandidates;
  bool may_have_floors = false;
  /// If it was accepted: the match, and the pose in the reference's frame.
  PoseGraph::Edge match = {};
  Eigen::Isometry3d T_reference_sensor = Eigen::Isometry3d::Identity();
};

using QueryList = std::vector<const PlaceQuery*>;

std::vector<PlaceQuery> locate_keyframes(const Map& reference, const Map& other,
                                         const PathGraph& graph, const std::string& name,
                                         const MappingCallback& progress_callback) {
  const double spacing = kQuerySpacingMetres / (other.indoor() ? kIndoorScale : 1);
  std::vector<PlaceQuery> queries;
  std::vector<Stamp> stamps;
  for (std::size_t i = 0; i < graph.get_keyframes().size(); ++i) {
    auto [id, motion] = graph.get_keyframes()[i];
    if (i > 0 && motion.path_metres - queries.back().motion.path_metres < 0.9 * spacing) continue;
    motion.T_start_sensor = graph.get_pose(i);
    queries.push_back({id, motion});
    stamps.push_back({std::chrono::seconds(i), motion.T_start_sensor});
  }
  const auto describe = [&](std::size_t i) {
    return other.entry(queries[i].id, reference.model()).description;
  };
  StageProgress progress(progress_callback, "align " + name, queries.size());
  locate_frames(reference, {stamps, reference.model(), describe}, [&](const FrameResult& result) {
    if (!result.description) throw Error(result.error);
    progress.advance();
    PlaceQuery& query = queries[result.index];
    const Match& match = result.matches[0];
    query.may_have_floors = result.description->data().geometry.may_have_floors();
    query.reason = match.reason;
    if (!match.accepted() || !match.best) return;
    const auto& [place, T_match_query, information] = *match.best;
    if (!place.T_world_sensor) {
      query.reason = Reason::kNoCandidates;
      return;
    }
    query.match = {place.id, query.id, T_match_query, information, true};
    query.T_reference_sensor = *place.T_world_sensor * T_match_query;
  });
  return queries;
}

bool do_matches_agree(const PlaceQuery& first, const PlaceQuery& second) {
  const std::optional<PoseGate> gate =
      compute_motion_gate(first.motion, second.motion, kAlignmentDrift);
  const Eigen::Isometry3d& pose = first.T_reference_sensor;
  return gate && is_within_tolerance(
                     compute_pose_error(gate->pose, pose.inverse() * second.T_reference_sensor,
                                        pose.linear().row(2)),
                     gate->tolerance, second.may_have_floors);
}

/// Moves the largest set that agrees with one of `matches` out of them.
QueryList extract_consensus(QueryList& matches) {
  QueryList best;
  for (std::size_t i = 0; i < matches.size(); i += 1 + matches.size() / kMaxAnchorCount) {
    QueryList agreeing;
    for (const PlaceQuery* match : matches) {
      if (do_matches_agree(*matches[i], *match)) agreeing.push_back(match);
    }
    if (agreeing.size() > best.size()) best = std::move(agreeing);
  }
  std::erase_if(matches,
                [&](const PlaceQuery* match) { return std::ranges::binary_search(best, match); });
  return best;
}

/// Counts the queries that the nearest match puts on the reference's path, and that do not fit it.
std::size_t count_conflicts(const Map& reference, std::span<const PlaceQuery> queries,
                            const QueryList& consensus) {
  const double scale = reference.indoor() ? kIndoorScale : 1;
  return std::ranges::count_if(queries, [&](const PlaceQuery& query) {
    if (query.reason != Reason::kLowOverlap && query.reason != Reason::kContradicted) return false;
    const auto get_path_metres = [&](const PlaceQuery* match) {
      return std::abs(match->motion.path_metres - query.motion.path_metres);
    };
    const auto next = std::ranges::lower_bound(consensus, &query);
    const PlaceQuery* const match =
        std::ranges::min(next == consensus.begin() ? *next : next[-1],
                         next == consensus.end() ? next[-1] : *next, {}, get_path_metres);
    if (get_path_metres(match) > kConflictPathMetres / scale) return false;
    const Eigen::Isometry3d predicted = match->T_reference_sensor *
                                        match->motion.T_start_sensor.inverse() *
                                        query.motion.T_start_sensor;
    return std::ranges::any_of(
        MapAccess::get_state(reference).places.find_places_near(predicted.translation(),
                                                                kConflictRadiusMetres / scale),
        [&](const PlaceDatabase::NearbyPlace& place) {
          return std::abs(place.T_world_sensor.translation().z() - predicted.translation().z()) <
                 kMinFloorSeparationMetres;
        });
  });
}

/// Decides on queries whose relative poses are known.
MapAlignment align_segment(const Map& reference, std::span<const PlaceQuery> queries) {
  QueryList matches;
  for (const PlaceQuery& query : queries) {
    if (query.reason == Reason::kAccepted) matches.push_back(&query);
  }
  const QueryList consensus = extract_consensus(matches);
  if (consensus.size() < kMinAgreeingMatchCount) {
    const std::size_t tied_count = std::ranges::count_if(queries, [](const PlaceQuery& query) {
      return query.reason == Reason::kAmbiguous || query.reason == Reason::kUnconstrained;
    });
    if (tied_count >= kMinAgreeingMatchCount && 4 * tied_count >= queries.size()) {
      return {AlignmentStatus::kAmbiguous,
              fmt::format("the overlap is ambiguous: {} of {} sampled places fit several poses",
                          tied_count, queries.size())};
    }
    return {AlignmentStatus::kNoOverlap,
            fmt::format("there is no overlap: {} of {} sampled places match consistently, and {} "
                        "are needed",
                        consensus.size(), queries.size(), kMinAgreeingMatchCount)};
  }
  if (const std::size_t competing_count = extract_consensus(matches).size();
      kMinAlignmentRatio * competing_count > consensus.size()) {
    return {AlignmentStatus::kAmbiguous,
            fmt::format("the overlap is ambiguous: {} matches agree on one alignment, and {} on "
                        "another",
                        consensus.size(), competing_count)};
  }
  if (const std::size_t conflict_count = count_conflicts(reference, queries, consensus);
      conflict_count > consensus.size()) {
    return {AlignmentStatus::kAmbiguous,
            fmt::format("the overlap is ambiguous: {} matches agree on an alignment, and {} places "
                        "beside them contradict it",
                        consensus.size(), conflict_count)};
  }
  const PlaceQuery& middle = *consensus[consensus.size() / 2];
  MapAlignment alignment{
      .status = AlignmentStatus::kAligned,
      .T_reference_other = middle.T_reference_sensor * middle.motion.T_start_sensor.inverse()};
  for (const PlaceQuery* query : consensus) alignment.matches.push_back(query->match);
  return alignment;
}

}  // namespace

MapAlignment align_path_graph(const Map& reference, const Map& other, const PathGraph& graph,
                              const std::string& name, const MappingCallback& progress_callback) {
  if (reference.indoor() != other.indoor()) {
    throw_error("{}: was described {} the indoor option, and the first map was not", name,
                other.indoor() ? "with" : "without");
  }
  const std::vector<PlaceQuery> queries =
      locate_keyframes(reference, other, graph, name, progress_callback);
  std::vector<std::span<const PlaceQuery>> segments;
  for (const auto segment :
       queries | std::views::chunk_by([](const PlaceQuery& first, const PlaceQuery& second) {
         return first.motion.segment == second.motion.segment;
       }))
    segments.emplace_back(segment);
  // The longest segment that aligns gives the transform, or else the longest gives the reason.
  std::ranges::stable_sort(segments, std::greater(), &std::span<const PlaceQuery>::size);
  MapAlignment result = align_segment(reference, segments[0]);
  for (const std::span<const PlaceQuery> segment : std::span(segments).subspan(1)) {
    MapAlignment alignment = align_segment(reference, segment);
    if (result.status == AlignmentStatus::kAligned) {
      result.matches.append_range(alignment.matches);
    } else if (alignment.status == AlignmentStatus::kAligned) {
      result = std::move(alignment);
    }
  }
  return result;
}

MapAlignment align_maps(const Map& reference, const Map& other,
                        const MappingCallback& progress_callback) {
  std::ignore = list_path_keyframes(reference);
  return align_path_graph(reference, other, PathGraph(list_path_keyframes(other), {}),
                          MapAccess::get_state(other).file.string(), progress_callback);
}

}  // namespace polarloc
