#include "sim/world.hpp"

#include <utility>

#include "sim/indoors.hpp"
#include "sim/linear_worlds.hpp"
#include "sim/roads.hpp"
#include "sim/scenery.hpp"
#include "sim/vegetation.hpp"
#include "sim/wide_span_buildings.hpp"

namespace polarloc::sim {
namespace {

/// Land beyond the outer roads, so that no scan sees the world's edge.
constexpr float kMargin = 100;

struct Landscape {
  float hills;      ///< Maximum gradient of a long wave.
  float roughness;  ///< The same for the short ones.
  float winding;    ///< How strongly the street lattice is bent.
  float half_width;
  float traffic;
};

constexpr std::array<Landscape, kStreetKindCount> kLandscapes{{
    {.hills = 0.03F, .roughness = 0.008F, .winding = 0.10F, .half_width = 4.5F, .traffic = 4},
    {.hills = 0.04F, .roughness = 0.012F, .winding = 0.16F, .half_width = 3.4F, .traffic = 1.5F},
    {.hills = 0.05F, .roughness = 0.030F, .winding = 0.24F, .half_width = 3.0F, .traffic = 4},
    {.hills = 0.06F, .roughness = 0.035F, .winding = 0.28F, .half_width = 2.8F, .traffic = 0.2F},
    {.hills = 0.09F, .roughness = 0.050F, .winding = 0.28F, .half_width = 3.0F, .traffic = 0.2F},
}};

World make_street_world(WorldKind kind, int blocks, Random& random) {
  const Landscape& landscape = kLandscapes.at(std::to_underlying(kind));
  World world = make_terrain(kind, random);
  add_bent_lattice(world,
                   {.margin = kMargin,
                    .min_step = 65,
                    .max_step = 135,
                    .winding = landscape.winding,
                    .half_width = landscape.half_width},
                   blocks, random);
  add_scenery(world, kind, random);
  return world;
}

}  // namespace

void Waves::add(Random& random, float wavelength, float slope) {
  const float frequency = kTwoPi / wavelength;
  waves_.push_back({.frequency = frequency * make_direction(random.uniform_symmetric(kPi)),
                    .phase = random.uniform_symmetric(kPi),
                    .amplitude = slope / frequency});
}

float Waves::at(const Eigen::Vector2f& position) const {
  float sum = 0;
  for (const Wave& wave : waves_) {
    sum += wave.amplitude * std::sin(wave.frequency.dot(position) + wave.phase);
  }
  return sum;
}

World make_terrain(WorldKind kind, Random& random) {
  const Landscape& landscape = kLandscapes.at(std::to_underlying(kind));
  World world;
  world.seed = random.bits();
  world.traffic = landscape.traffic;
  world.occupancy = random.uniform(0.3F, 0.9F);
  const float hilliness = random.uniform(0.1F, 1);
  for (int i = 0; i < 3; ++i) {
    world.height_field.add(random, random.uniform(120, 500), hilliness * landscape.hills);
    world.height_field.add(random, random.uniform(18, 70), hilliness * landscape.roughness);
  }
  return world;
}

World make_world(WorldKind kind, std::uint64_t seed, int blocks) {
  Random random = Random(seed).fork(std::to_underlying(kind));
  switch (kind) {
    case WorldKind::kOffice:
    case WorldKind::kWarehouse:
      return make_building(kind == WorldKind::kWarehouse, random, blocks);
    case WorldKind::kCanopy:
      return make_canopy_forest(blocks, random);
    case WorldKind::kPark:
      return make_park(blocks, random);
    case WorldKind::kOrchard:
    case WorldKind::kVineyard:
      return make_plantation(kind == WorldKind::kVineyard, blocks, random);
    case WorldKind::kHedgerow:
      return make_hedgerow_road(blocks, random);
    case WorldKind::kHighway:
      return make_highway(blocks, random);
    case WorldKind::kTunnel:
      return make_tunnel(blocks, random);
    case WorldKind::kGarage:
      return make_garage(blocks, random);
    case WorldKind::kRacks:
      return make_rack_aisles(blocks, random);
    case WorldKind::kHall:
      return make_hall(blocks, random);
    case WorldKind::kMixed:
      return make_mixed_world(blocks, random);
    default:
      return make_street_world(kind, blocks, random);
  }
}

}  // namespace polarloc::sim
