#include "train/simulated_source.hpp"

#include "core/parallel.hpp"
#include "descriptor/radar_grid.hpp"
#include "sim/radar.hpp"
#include "sim/rig_sampling.hpp"

namespace polarloc::train {
namespace {

/// `polarloc simulate` takes 32-bit seeds; these lie above them.
constexpr std::uint64_t kValidationWorlds = std::uint64_t{1} << 32;
constexpr std::uint64_t kTrainingWorlds = std::uint64_t{1} << 33;

/// A world is replaced after this many scans. Fewer gives more variety, and costs more to build.
constexpr int kScansPerWorld = 768;

/// Repeats are sampled from at most this many batches and scans. More are further apart in
/// training, take more memory, and take longer to simulate again when a run resumes.
constexpr int kMaxRecentBatchCount = 128;
constexpr int kMaxRecentScanCount = 1 << 15;

/// Fraction of the indoor worlds that are scanned with `ScanOptions::indoor`.
constexpr float kEnlargedFraction = 0.25F;
/// The recipe's distances are those of a world with this `place_radius`, in metres.
constexpr float kStreetPlaceRadius = 5;

using enum sim::WorldKind;
/// Built-up worlds are repeated, because their places are harder to tell apart.
constexpr std::array kStreetCycle{kTown,   kSuburb, kCampus, kForest, kOffRoad,
                                  kSuburb, kCampus, kTown,   kSuburb};
/// Its length is prime, so that every slot of a batch goes through all of it.
constexpr std::array kFullCycle{
    kTown,  kOffice, kSuburb, kOrchard, kCampus, kPark,    kGarage,   kForest, kHedgerow, kSuburb,
    kRacks, kTown,   kCanopy, kCampus,  kHall,   kOffRoad, kVineyard, kSuburb, kMixed,    kHighway,
    kTown,  kOffice, kCampus, kOrchard, kTunnel, kSuburb,  kPark,     kCampus, kWarehouse};

bool is_indoor(sim::WorldKind kind) {
  return sim::get_world_profile(kind).setting == sim::Setting::kIndoor;
}

/// `count` viewpoints on one road, within half of `spread` of one point. Between rows of plants,
/// some are moved to the adjacent row.
std::vector<sim::Waypoint> sample_viewpoints(const sim::World& world, int count, float spread,
                                             bool one_way, Random random) {
  const sim::Road& road = world.roads[random.uniform_index(world.roads.size())];
  const int i = random.uniform_index(road.centre_line.size() - 1);
  const Eigen::Vector2f step = road.centre_line[i + 1] - road.centre_line[i];
  const Eigen::Vector2f along = step.normalized();
  std::vector<sim::Waypoint> viewpoints;
  while (std::ssize(viewpoints) < count) {
    const Eigen::Vector2f offset{random.uniform_symmetric(spread / 2),
                                 random.uniform_symmetric(spread / 2)};
    if (offset.norm() > spread / 2 || std::abs(offset.y()) > road.half_width - 0.7F) continue;
    float rotation = random.uniform_symmetric(0.15F);
    if (!one_way)
      rotation += random.bernoulli(0.2F) ? random.uniform_symmetric(kPi)
                                         : kPi * static_cast<float>(random.uniform_index(2));
    sim::Waypoint& viewpoint = viewpoints.emplace_back(
        road.centre_line[i] + offset.x() * along + offset.y() * along.unitOrthogonal(),
        sim::compute_heading(along) + rotation);
    if (!road.elevations.empty())
      viewpoint.elevation =
          std::lerp(road.elevations[i], road.elevations[i + 1], offset.x() / step.norm());
    if (world.row_spacing > 0 && random.bernoulli(0.25F))
      viewpoint.position.y() += world.row_spacing;
  }
  return viewpoints;
}

/// The sensors of one world in one batch. Its places share them, or the rig alone would tell the
/// places apart.
struct SensorSetup {
  std::array<sim::Rig, 2> rigs;  ///< Of each visit.
  ScanOptions options;
};

SensorSetup sample_sensor_setup(sim::WorldKind kind, RigSet rig_set, Random random) {
  if (rig_set == RigSet::kCar) {
    const sim::Rig rig = sim::sample_car_rig(random);
    return {{rig, rig}, {}};
  }
  if (rig_set == RigSet::kSpinning) {
    const sim::Rig rig = sim::sample_spinning_rig(random);
    return {{rig, random.bernoulli(0.4F) ? sim::sample_spinning_rig(random) : rig}, {}};
  }
  const sim::Rig first = sim::sample_rig(kind, random);
  const sim::Rig second = random.bernoulli(0.4F) ? sim::sample_rig(kind, random) : first;
  return {{sim::sample_weather(first, kind, random), sim::sample_weather(second, kind, random)},
          {.indoor = is_indoor(kind) && random.bernoulli(kEnlargedFraction)}};
}

Grid simulate_radar_grid(const GridSpec& spec, const sim::World& world, const sim::Scene& scene,
                         RadarKind kind, const sim::Waypoint& vehicle, Random& random) {
  const sim::Radar radar = sim::sample_radar(kind, random);
  const RadarScan scan = sim::cast_radar(scene, sim::sample_traffic(world, vehicle, random), radar,
                                         sim::compute_sensor_pose(world, radar, vehicle), random);
  return create_radar_grid(spec, scan, extract_detections(scan));
}

/// Gives what the same sensors would see in the world's mirror image.
void mirror_views(std::span<View> views, std::span<float> grids, std::size_t sector_count) {
  for (View& view : views) view.heading = -view.heading;
  for (std::size_t ring = 0; ring < grids.size(); ring += sector_count)
    std::ranges::reverse(grids.subspan(ring, sector_count));
}

}  // namespace

/// A world and its scenes on two visits.
struct SimulatedSource::Environment {
  Environment(std::uint64_t world_seed, sim::WorldKind world_kind)
      : seed(world_seed),
        kind(world_kind),
        world(sim::make_world(kind, seed)),
        scenes{sim::Scene(world, sim::sample_visit(Random(seed).fork(1))),
               sim::Scene(world, sim::sample_visit(Random(seed).fork(2)))} {}

  std::uint64_t seed;
  sim::WorldKind kind;
  sim::World world;
  std::array<sim::Scene, 2> scenes;
};

SimulatedSource::SimulatedSource(Recipe recipe)
    : recipe_(std::move(recipe)), environments_(recipe_.batch.worlds) {}

Batch SimulatedSource::create_batch(int step) {
  if (recipe_.data.repeats == 1) return simulate_training_batch(step);
  const int world_count = recipe_.batch.worlds;
  const int scans_per_world = recipe_.batch.places * recipe_.batch.views;
  const int recent_count =
      std::clamp(kMaxRecentScanCount / (world_count * scans_per_world), 1, kMaxRecentBatchCount);
  const int newest = step / recipe_.data.repeats;
  const int oldest = std::max(0, newest + 1 - recent_count);
  recent_batches_.erase(recent_batches_.begin(), recent_batches_.lower_bound(oldest));
  for (int index = oldest; index <= newest; ++index) {
    if (!recent_batches_.contains(index))
      recent_batches_.emplace(index, simulate_training_batch(index));
  }

  const std::size_t values_per_world = std::size_t{1} * scans_per_world * recipe_.grid.size();
  Batch batch{.views = recent_batches_.at(newest).views,
              .grids = std::vector<float>(world_count * values_per_world)};
  for_each_parallel(world_count, [&](std::size_t world) {
    Random random = Random(recipe_.seed).fork(2).fork(step).fork(world);
    const Batch& sampled = recent_batches_.at(oldest + random.uniform_index(newest + 1 - oldest));
    const std::span views(&batch.views[world * scans_per_world], scans_per_world);
    const std::span grids(&batch.grids[world * values_per_world], values_per_world);
    std::copy_n(&sampled.views[world * scans_per_world], views.size(), views.begin());
    std::copy_n(&sampled.grids[world * values_per_world], grids.size(), grids.begin());
    if (random.bernoulli(0.5F)) mirror_views(views, grids, recipe_.grid.sectors);
  });
  return batch;
}

SimulatedSource::Environments SimulatedSource::build_environments(int batch_index) const {
  const BatchRecipe& size = recipe_.batch;
  const int lifetime = std::max(1, kScansPerWorld / (size.places * size.views));
  const auto cycle =
      recipe_.data.all_worlds ? std::span<const sim::WorldKind>(kFullCycle) : kStreetCycle;
  Environments environments = environments_;
  for_each_parallel(size.worlds, [&](int slot) {
    // Slots are replaced at staggered times, so that the mix of worlds changes gradually.
    const int index = (batch_index + slot * lifetime / size.worlds) / lifetime * size.worlds + slot;
    const std::uint64_t seed = Random(recipe_.seed).fork(0).fork(index).bits() | kTrainingWorlds;
    if (!environments[slot] || environments[slot]->seed != seed)
      environments[slot] = std::make_shared<Environment>(seed, cycle[index % cycle.size()]);
  });
  return environments;
}

Batch SimulatedSource::simulate_training_batch(int batch_index) {
  environments_ = build_environments(batch_index);
  const std::uint64_t seed = Random(recipe_.seed).fork(1).fork(batch_index).bits();
  Batch batch;
  Environments next_environments;
  // Building a world is mostly serial, so the next batch's worlds are built alongside.
  for_each_parallel(2, [&](std::size_t task) {
    if (task == 0) {
      next_environments = build_environments(batch_index + 1);
    } else {
      batch = simulate_batch(environments_, recipe_.batch.places, recipe_.batch.views, seed,
                             recipe_.radar.simultaneous);
    }
  });
  environments_ = std::move(next_environments);
  return batch;
}

Batch SimulatedSource::create_validation_set(int place_count) const {
  Environments environments(recipe_.data.all_worlds ? sim::kWorldProfiles.size()
                                                    : sim::kStreetKindCount);
  for_each_parallel(environments.size(), [&](std::size_t kind) {
    environments[kind] =
        std::make_shared<Environment>(kValidationWorlds + kind, static_cast<sim::WorldKind>(kind));
  });
  return simulate_batch(environments,
                        std::max(1, place_count / static_cast<int>(environments.size())),
                        recipe_.radar.count_validation_views(), kValidationWorlds, false);
}

Batch SimulatedSource::simulate_batch(const Environments& environments, int place_count,
                                      int view_count, std::uint64_t seed, bool simultaneous) const {
  const RadarRecipe& radar = recipe_.radar;
  const int count = static_cast<int>(environments.size()) * place_count * view_count;
  const std::ptrdiff_t grid_size = recipe_.grid.size();
  Batch batch{.views = std::vector<View>(count), .grids = std::vector<float>(count * grid_size)};
  for_each_parallel(count, [&](int i) {
    const int world_index = i / (place_count * view_count);
    const int place_index = i / view_count;
    const int view_index = i % view_count;
    const int visit = radar.is_query(view_index) && !simultaneous ? 1 : 0;
    const Environment& environment = *environments[world_index];
    const sim::World& world = environment.world;
    const auto [rigs, options] =
        sample_sensor_setup(environment.kind, recipe_.data.rigs, Random(seed).fork(world_index));
    // Two limited fields of view that face apart have no overlap to train on, and RLPR is not
    // invariant to heading.
    const bool one_way = (rigs[0].blind_width > kPi && rigs[1].blind_width > kPi) ||
                         recipe_.grid.kind == GridKind::kCounts;
    const float place_radius = sim::get_world_profile(environment.kind).place_radius;
    const float spread = recipe_.batch.positive_metres * place_radius / kStreetPlaceRadius;
    Random random = Random(~seed).fork(place_index);
    const sim::Waypoint vehicle = sample_viewpoints(world, view_count, spread, one_way,
                                                    random)[simultaneous ? 0 : view_index];
    random = random.fork(i);

    // Positions are scaled so that the recipe's distances suit the world, and the adjacent row is
    // a positive.
    const float scale = kStreetPlaceRadius / std::max(place_radius, world.row_spacing + 1);
    View& view = batch.views[i];
    view = {.world = world_index,
            .position = (scale * vehicle.position).cast<double>(),
            .heading = vehicle.yaw,
            .is_query = radar.is_query(view_index),
            .is_radar =
                radar.is_radar(view_index) &&
                !(radar.trained_branches == RadarRecipe::kJointly && is_indoor(environment.kind))};
    const sim::Scene& scene = environment.scenes.at(visit);
    if (view.is_radar) {
      const std::size_t kind_index =
          radar.has_alignment() ? view_index - 1 + place_index : world_index;
      const RadarKind kind = radar.kinds[kind_index % radar.kinds.size()];
      std::ranges::copy(simulate_radar_grid(recipe_.grid, world, scene, kind, vehicle, random),
                        &batch.grids[i * grid_size]);
      return;
    }
    const sim::SimulatedScan simulated =
        sim::simulate_scan(world, scene, rigs.at(visit), vehicle, random);
    const PreprocessedScan prepared = preprocess_scan(recipe_.grid, simulated.scan, options);
    std::ranges::copy(prepared.grid, &batch.grids[i * grid_size]);
    view.heading = compute_grid_heading(simulated.T_world_sensor.linear(), prepared.geometry);
  });
  return batch;
}

}  // namespace polarloc::train
