#include "sim/episode.hpp"

#include <algorithm>
#include <optional>

#include "sim/rig_sampling.hpp"

namespace polarloc::sim {
namespace {

constexpr int kMappedScanCount = 40;
constexpr int kQueryScanCount = 25;
/// Metres between the points of a centre line from which passes are sampled.
constexpr float kLineStep = 0.25F;
/// Elevations that differ by more than this are on different floors.
constexpr float kMinFloorSeparation = 2;
/// `polarloc simulate` takes 32-bit seeds.
constexpr std::uint64_t kWorldSeedBit = std::uint64_t{1} << 34;

using Waypoints = std::vector<Waypoint>;

struct PathPair {
  QueryPath query_path;
  Waypoints mapped;
  Waypoints query;
};

struct Spacings {
  float mapped;
  float query;
};

/// A random centre line of `length`, unless it reverses at a dead end.
std::optional<Waypoints> sample_centre_line(const World& world, float length, Random& random) {
  const Road& road = world.roads[random.uniform_index(world.roads.size())];
  const float skipped = random.uniform(0, static_cast<float>(road.centre_line.size()));
  // Rounding the corners shortens a route.
  Waypoints line = plan_route(world, {.seed = random.bits(),
                                      .length = 1.3F * (skipped + length),
                                      .spacing = kLineStep,
                                      .lane = 0,
                                      .start = road.junctions.at(random.uniform_index(2))});
  const auto first = static_cast<std::ptrdiff_t>(skipped / kLineStep);
  const auto last = first + static_cast<std::ptrdiff_t>(length / kLineStep) + 2;
  if (last > std::ssize(line)) return std::nullopt;
  line = Waypoints(line.begin() + first, line.begin() + last);
  const auto reverses = [](const Waypoint& a, const Waypoint& b) {
    return std::cos(a.yaw - b.yaw) < 0;
  };
  if (std::ranges::adjacent_find(line, reverses) != line.end()) return std::nullopt;
  return line;
}

/// `count` waypoints of `line`, `spacing` apart from the arc length `start`.
Waypoints extract_section(const Waypoints& line, float start, float spacing, int count) {
  Waypoints section;
  for (int i = 0; i < count; ++i) {
    const float arc_length = start + spacing * static_cast<float>(i);
    const auto index = static_cast<std::size_t>(arc_length / kLineStep);
    Waypoint waypoint = line.at(index);
    waypoint.position +=
        (arc_length - kLineStep * static_cast<float>(index)) * make_direction(waypoint.yaw);
    section.push_back(waypoint);
  }
  return section;
}

void transform_path(Waypoints& path, const Eigen::Isometry3f& transform) {
  for (Waypoint& waypoint : path) {
    const Eigen::Vector3f point =
        transform *
        Eigen::Vector3f(waypoint.position.x(), waypoint.position.y(), waypoint.elevation);
    waypoint.position = point.head<2>();
    waypoint.elevation = point.z();
    waypoint.yaw += compute_heading(transform.linear().col(0).head<2>());
  }
}

bool is_on_road(const World& world, const Waypoint& waypoint) {
  for (const Road& road : world.roads) {
    for (std::size_t i = 0; i < road.centre_line.size(); ++i) {
      const float elevation = road.elevations.empty() ? 0 : road.elevations[i];
      if ((road.centre_line[i] - waypoint.position).norm() < std::max(road.half_width, 1.5F) &&
          std::abs(elevation - waypoint.elevation) < 0.2F)
        return true;
    }
  }
  return false;
}

bool are_separated(const Waypoints& first, const Waypoints& second, float min_distance) {
  return std::ranges::all_of(first, [&](const Waypoint& a) {
    return std::ranges::all_of(second, [&](const Waypoint& b) {
      return (a.position - b.position).norm() > min_distance ||
             std::abs(a.elevation - b.elevation) > kMinFloorSeparation;
    });
  });
}

QueryPath sample_query_path(const World& world, bool is_revisit, Random& random) {
  if (is_revisit)
    return world.row_spacing > 0 && random.bernoulli(0.6F) ? QueryPath::kNextRow
                                                           : QueryPath::kRevisit;
  if ((world.period > 0 || !world.symmetries.empty()) && random.bernoulli(0.75F))
    return QueryPath::kLookAlike;
  return random.bernoulli(0.5F) ? QueryPath::kOtherRoad : QueryPath::kBeyond;
}

/// One attempt of rejection sampling. The paths are on the centre line.
std::optional<PathPair> try_sample_paths(const World& world, const WorldProfile& profile,
                                         QueryPath query_path, const Spacings& spacings,
                                         Random& random) {
  const float mapped_length = spacings.mapped * (kMappedScanCount - 1);
  const float query_length = spacings.query * (kQueryScanCount - 1);
  float query_start = random.uniform(0, mapped_length - query_length);
  if (query_path == QueryPath::kBeyond)
    query_start = mapped_length + profile.place_radius * random.uniform(2.2F, 6);
  if (query_path == QueryPath::kLookAlike && world.period > 0)
    query_start +=
        world.period * std::ceil((mapped_length + 2 * profile.place_radius) / world.period);

  const float length = std::max(mapped_length, query_start + query_length);
  const std::optional<Waypoints> line = sample_centre_line(world, length, random);
  const std::optional<Waypoints> query_line =
      query_path == QueryPath::kOtherRoad ? sample_centre_line(world, length, random) : line;
  if (!line || !query_line) return std::nullopt;
  PathPair paths{query_path, extract_section(*line, 0, spacings.mapped, kMappedScanCount),
                 extract_section(*query_line, query_start, spacings.query, kQueryScanCount)};
  if (query_path == QueryPath::kRevisit) return paths;

  if (query_path == QueryPath::kNextRow) {
    const float offset = random.bernoulli(0.5F) ? world.row_spacing : -world.row_spacing;
    transform_path(paths.query, Eigen::Isometry3f(Eigen::Translation3f(0, offset, 0)));
  } else if (query_path == QueryPath::kLookAlike && !world.symmetries.empty()) {
    transform_path(paths.query, world.symmetries[random.uniform_index(world.symmetries.size())]);
  }
  if (query_path != QueryPath::kNextRow &&
      !are_separated(paths.mapped, paths.query, 2 * profile.place_radius))
    return std::nullopt;
  if (!std::ranges::all_of(paths.query,
                           [&](const Waypoint& waypoint) { return is_on_road(world, waypoint); }))
    return std::nullopt;
  return paths;
}

PathPair sample_paths(const World& world, const WorldProfile& profile, const Spacings& spacings,
                      Random& random) {
  constexpr int kAttemptCount = 30;
  // A small world may have no room for the requested path, but always has for a revisit.
  for (int round = 0, revisit_round = random.bernoulli(0.5F) ? 0 : 4;; ++round) {
    const QueryPath query_path = sample_query_path(world, round >= revisit_round, random);
    for (int attempt = 0; attempt < kAttemptCount; ++attempt) {
      if (auto paths = try_sample_paths(world, profile, query_path, spacings, random))
        return *std::move(paths);
    }
  }
}

void reverse_path(Waypoints& path) {
  std::ranges::reverse(path);
  for (Waypoint& waypoint : path) {
    waypoint.yaw += kPi;
    waypoint.grade = -waypoint.grade;
  }
}

/// Offsets `path` sideways by a constant plus a slow oscillation, by at most `max_offset` in all.
void apply_lateral_offset(Waypoints& path, float max_offset, Random& random) {
  const float mean = random.uniform_symmetric(0.85F * max_offset);
  float phase = random.uniform_symmetric(kPi);
  for (Waypoint& waypoint : path) {
    phase += 0.25F;
    waypoint.position +=
        (mean + 0.15F * max_offset * std::sin(phase)) * make_direction(waypoint.yaw + kPi / 2);
    waypoint.yaw += random.uniform_symmetric(0.03F);
  }
}

}  // namespace

Episode sample_episode(std::uint64_t seed, std::optional<WorldKind> world_kind) {
  Random random = Random(seed).fork(0);
  const auto kind =
      world_kind.value_or(static_cast<WorldKind>(random.uniform_index(kWorldProfiles.size())));
  const WorldProfile& profile = get_world_profile(kind);
  const bool has_small_blocks = kind == WorldKind::kOffice || kind == WorldKind::kWarehouse;
  const auto world = std::make_shared<const World>(
      make_world(kind, random.bits() | kWorldSeedBit, has_small_blocks ? 3 : 2));

  const float spacing = random.log_uniform(profile.min_spacing, profile.max_spacing);
  const Spacings spacings{spacing, std::clamp(spacing * random.uniform(0.7F, 1.4F),
                                              profile.min_spacing, profile.max_spacing)};
  PathPair paths = sample_paths(*world, profile, spacings, random);
  if (random.bernoulli(0.5F)) reverse_path(paths.query);
  for (Waypoints* path : {&paths.mapped, &paths.query})
    apply_lateral_offset(*path, 1.2F * profile.lane, random);

  const Rig mapped_rig = sample_rig(kind, random);
  const Rig query_rig = random.bernoulli(0.3F) ? sample_rig(kind, random) : mapped_rig;
  // The mapped visit has the contents that all visits share, so `cars_changed` of the query visit
  // is the fraction that differs.
  Visit mapped_visit = sample_visit(random.fork(1));
  mapped_visit.cars_changed = 0;
  Visit query_visit = sample_visit(random.fork(2));
  if (random.bernoulli(0.4F)) {
    query_visit = {.seed = query_visit.seed, .cars_changed = 0, .leaves = mapped_visit.leaves};
  } else if (random.bernoulli(0.25F)) {
    query_visit = {.seed = query_visit.seed,
                   .cars_changed = 1,
                   .leaves = mapped_visit.leaves > 0.5F ? 0.F : 1.F};
  }
  return {kind, paths.query_path, world,
          Sequence(*world, mapped_visit, std::move(paths.mapped),
                   sample_weather(mapped_rig, kind, random), spacings.mapped / profile.speed),
          Sequence(*world, query_visit, std::move(paths.query),
                   sample_weather(query_rig, kind, random), spacings.query / profile.speed)};
}

}  // namespace polarloc::sim
