#include "eval/ground_truth.hpp"

#include <algorithm>

#include "core/angles.hpp"
#include "core/parallel.hpp"
#include "core/timing.hpp"
#include "eval/scan_context.hpp"
#include "eval/scores.hpp"
#include "polarloc/error.hpp"

namespace polarloc::eval {
namespace {

/// How far the heights of real reference poses may drift under open sky, as a fraction of the path
/// between two scans. More would hide a wrong floor whose ceiling the sensor misses.
constexpr double kHeightDriftRatio = 0.006;

/// The direction of travel in the sensor's frame, since sensors are mounted at any angle. It is +x
/// if the poses are too far apart to tell.
Eigen::Vector3d estimate_forward_direction(std::span<const Eigen::Isometry3d> poses) {
  constexpr double kMaxStepMetres = 10;
  Eigen::Vector3d displacement = 1e-6 * Eigen::Vector3d::UnitX();
  for (std::size_t i = 1; i < poses.size(); ++i) {
    const Eigen::Vector3d step = (poses[i - 1].inverse() * poses[i]).translation();
    if (step.norm() < kMaxStepMetres) displacement += step;
  }
  return displacement.normalized();
}

double compute_height_difference(const Eigen::Isometry3d& a, const Eigen::Isometry3d& b) {
  return std::abs(a.translation().z() - b.translation().z());
}

double compute_planar_distance(const Eigen::Isometry3d& a, const Eigen::Isometry3d& b) {
  return (a.translation() - b.translation()).head<2>().norm();
}

}  // namespace

std::vector<double> compute_path_lengths(std::span<const Eigen::Isometry3d> poses) {
  std::vector<double> lengths(poses.size());
  for (std::size_t i = 1; i < poses.size(); ++i)
    lengths[i] = lengths[i - 1] + compute_planar_distance(poses[i - 1], poses[i]);
  return lengths;
}

GroundTruth::GroundTruth(const ReferenceSequence& map, const ReferenceSequence& queries,
                         const Protocol& protocol)
    : map_(&map),
      queries_(&queries),
      protocol_(&protocol),
      map_forward_(estimate_forward_direction(map.poses)),
      query_forward_(estimate_forward_direction(queries.poses)),
      map_path_metres_(compute_path_lengths(map.poses)),
      query_path_metres_(compute_path_lengths(queries.poses)) {}

void GroundTruth::add_place(std::size_t place_index, std::span<const float> descriptor) {
  place_indices_.push_back(place_index);
  if (protocol_->search == Search::kEuclidean || protocol_->search == Search::kScanContext) {
    descriptors_.append_range(descriptor);
    return;
  }
  if (!index_) index_.emplace(descriptor.size());
  index_->add(descriptor);
}

void GroundTruth::build_search_graph() {
  if (index_ && protocol_->search == Search::kHnsw) index_->build_graph();
}

std::vector<GroundTruth::Neighbour> GroundTruth::search(std::span<const float> query,
                                                        std::size_t eligible_count) const {
  const std::size_t count =
      std::min(eligible_count, std::max<std::size_t>(kMaxK, compute_one_percent_k(eligible_count)));
  if (index_) return index_->search(query, count, eligible_count);
  std::optional<ScanContextMatcher> matcher;
  if (protocol_->search == Search::kScanContext) matcher.emplace(query);
  const auto as_vector = [&](const float* values) {
    return Eigen::VectorXf::Map(values, std::ssize(query));
  };
  constexpr std::size_t kChunkSize = 256;
  std::vector<Neighbour> neighbours(eligible_count);
  for_each_parallel((eligible_count + kChunkSize - 1) / kChunkSize, [&](std::size_t chunk) {
    const std::size_t end = std::min(eligible_count, (chunk + 1) * kChunkSize);
    for (std::size_t i = chunk * kChunkSize; i < end; ++i) {
      const float* const place = &descriptors_[i * query.size()];
      neighbours[i] = {matcher ? matcher->compute_similarity({place, query.size()})
                               : -(as_vector(place) - as_vector(query.data())).norm(),
                       i};
    }
  });
  std::ranges::partial_sort(neighbours, neighbours.begin() + static_cast<std::ptrdiff_t>(count),
                            std::greater(), &Neighbour::similarity);
  neighbours.resize(count);
  return neighbours;
}

double GroundTruth::compute_heading_degrees(std::size_t place, std::size_t query) const {
  const Eigen::Vector2d a = (map_->poses[place].linear() * map_forward_).head<2>();
  const Eigen::Vector2d b = (queries_->poses[query].linear() * query_forward_).head<2>();
  return std::abs(std::atan2(a.x() * b.y() - a.y() * b.x(), a.dot(b))) / kDegree;
}

double GroundTruth::compute_lateral_offset(std::size_t place, std::size_t query) const {
  const auto get_position = [&](std::size_t i) -> Eigen::Vector2d {
    return map_->poses[std::min(i, map_->poses.size() - 1)].translation().head<2>();
  };
  const Eigen::Vector2d tangent =
      (get_position(place + 1) - get_position(std::max<std::size_t>(place, 1) - 1)).normalized();
  const Eigen::Vector2d offset =
      queries_->poses[query].translation().head<2>() - get_position(place);
  return (offset - offset.dot(tangent) * tangent).norm();
}

bool GroundTruth::has_ceiling(const ReferenceSequence& sequence, std::size_t index) {
  if (!sequence.has_ceiling) return true;
  const auto [entry, is_new] = ceiling_cache_.try_emplace({&sequence, index}, false);
  try {
    if (is_new) entry->second = sequence.has_ceiling(index);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): descriptor files need no readable scan
  }
  return entry->second;
}

double GroundTruth::get_height_tolerance(std::size_t place, std::size_t query,
                                         double height_metres) {
  // Nothing says where two sequences were tied together, so all of both may lie in between.
  const double path_metres = map_ == queries_
                                 ? std::abs(query_path_metres_[query] - map_path_metres_[place])
                                 : map_path_metres_.back() + query_path_metres_.back();
  const double min_metres = protocol_->min_height_tolerance_metres;
  const double drift_metres = std::min(kHeightDriftRatio * path_metres, kMaxHeightErrorMetres);
  if (height_metres <= min_metres || height_metres > drift_metres) return min_metres;
  return has_ceiling(*map_, place) || has_ceiling(*queries_, query) ? min_metres : drift_metres;
}

bool GroundTruth::is_close(std::size_t place, std::size_t query) {
  const Eigen::Isometry3d& T_world_place = map_->poses[place];
  const Eigen::Isometry3d& T_world_query = queries_->poses[query];
  const double height_metres = compute_height_difference(T_world_place, T_world_query);
  return compute_planar_distance(T_world_place, T_world_query) < protocol_->radius &&
         height_metres <= get_height_tolerance(place, query, height_metres);
}

void GroundTruth::add_match(const FrameResult& query, std::size_t place_limit, Outcome& outcome) {
  outcome.match = query.matches[0];
  if (!outcome.match.best) return;
  const auto place = static_cast<std::size_t>(outcome.match.best->place.id);
  outcome.T_world_match = map_->poses[place];
  outcome.T_world_query = queries_->poses[query.index];
  const Eigen::Isometry3d estimate = outcome.T_world_match * outcome.match.best->T_match_query;
  if (compute_planar_distance(estimate, outcome.T_world_query) <= kFalseMetres) {
    outcome.max_height_error_metres = get_height_tolerance(
        place, query.index, compute_height_difference(estimate, outcome.T_world_query));
  }
  outcome.is_candidate_close = is_close(place, query.index);
  outcome.is_candidate_eligible = place < place_limit;
}

Outcome GroundTruth::evaluate_query(const FrameResult& query, std::span<const float> descriptor,
                                    std::size_t place_limit) {
  const std::span eligible_places(place_indices_.begin(),
                                  std::ranges::lower_bound(place_indices_, place_limit));
  Outcome outcome{.query_index = query.index,
                  .eligible_count = eligible_places.size(),
                  .milliseconds = {query.read_milliseconds, query.describe_milliseconds, 0,
                                   query.match_milliseconds}};
  const auto is_correct_place = [&](std::size_t place) {
    return is_close(place, query.index) &&
           (protocol_->max_heading_degrees >= 180 ||
            compute_heading_degrees(place, query.index) <= protocol_->max_heading_degrees);
  };
  double min_distance = INFINITY;
  for (const std::size_t place : eligible_places) {
    const double distance =
        compute_planar_distance(map_->poses[place], queries_->poses[query.index]);
    if (distance >= min_distance || !is_correct_place(place)) continue;
    min_distance = distance;
    outcome.is_revisit = true;
    outcome.heading_degrees = compute_heading_degrees(place, query.index);
    outcome.lateral_offset_metres = compute_lateral_offset(place, query.index);
  }
  const std::vector<Neighbour> neighbours = measure_milliseconds(
      outcome.milliseconds[kSearch], [&] { return search(descriptor, outcome.eligible_count); });
  if (!neighbours.empty())
    outcome.nearest = {place_indices_[neighbours[0].index], neighbours[0].similarity};
  const auto first_correct = std::ranges::find_if(neighbours, [&](const Neighbour& neighbour) {
    return is_correct_place(place_indices_[neighbour.index]);
  });
  outcome.rank = first_correct == neighbours.end() ? SIZE_MAX : first_correct - neighbours.begin();
  if (!query.matches.empty()) add_match(query, place_limit, outcome);
  return outcome;
}

}  // namespace polarloc::eval
