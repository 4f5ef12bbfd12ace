#include "sim/linear_worlds.hpp"

#include "sim/roads.hpp"
#include "sim/site.hpp"

namespace polarloc::sim {
namespace {

/// Continuous barriers and walls consist of straight segments of this length.
constexpr float kSegmentLength = 4;

float compute_road_length(int blocks) { return 200 + 300 * static_cast<float>(blocks); }

/// A box relative to the world's only road. `size.x()` is along the road.
struct Fixture {
  float left;    ///< Of its centre from the centre line.
  float bottom;  ///< Above the terrain.
  Eigen::Vector3f size;
};

Lot locate_fixture(const World& world, float along, const Fixture& fixture) {
  const Road& road = world.roads.front();
  const float setback = fixture.left - road.half_width - fixture.size.y() / 2;
  return Roadside{&road, 1}.make_lot(along - fixture.size.x() / 2, setback, fixture.size.head<2>());
}

void add_fixture(World& world, float along, const Fixture& fixture) {
  const Lot lot = locate_fixture(world, along, fixture);
  const Eigen::Vector2f step = make_direction(lot.yaw) / 2;
  world.boxes.push_back(
      {.base = world.project_to_ground(lot.centre, fixture.bottom),
       .size = fixture.size,
       .yaw = lot.yaw,
       .slope = world.height_field.at(lot.centre + step) - world.height_field.at(lot.centre - step),
       .has_bottom = fixture.bottom > 0});
}

/// Repeats `fixture` along the whole road, at the arc lengths `first + i * spacing`.
void repeat_fixture(World& world, float first, float spacing, const Fixture& fixture) {
  const auto length = static_cast<float>(world.roads.front().centre_line.size() - 2);
  for (int i = 0; first + static_cast<float>(i) * spacing < length; ++i)
    add_fixture(world, first + static_cast<float>(i) * spacing, fixture);
}

/// A continuous barrier, wall or ceiling with the cross-section `width` by `height`.
void add_continuous_fixture(World& world, float left, float bottom, float width, float height) {
  repeat_fixture(world, kSegmentLength / 2, kSegmentLength,
                 {left, bottom, {1.05F * kSegmentLength, width, height}});
}

/// A hedge or wall along the whole roadside, with a few gates and trees.
void add_hedgerow(World& world, Site& site, const Roadside& roadside, Random& random) {
  const float setback = random.uniform(0.8F, 2.5F);
  const float mean_height = random.uniform(1.6F, 3.8F);
  const bool is_wall = random.bernoulli(0.2F);
  const float tree_probability = random.log_uniform(0.01F, 0.3F);
  Waves height_variation;
  height_variation.add(random, random.uniform(40, 150), 0.015F);
  roadside.for_each_station(random, [&](float along) {
    const Lot lot = roadside.make_lot(along, setback, {kSegmentLength + 0.8F, 0.4F});
    const float height = mean_height + height_variation.at(lot.centre);
    if (random.bernoulli(0.025F)) return kSegmentLength;
    if (is_wall) {
      site.extrude(lot, 0.6F * height);
    } else {
      site.add_hedge(lot, height + random.uniform_symmetric(0.15F));
      // The woody core, which no ray passes.
      world.boxes.push_back({.base = world.project_to_ground(lot.centre, -0.5F),
                             .size = {lot.size.x(), 0.4F, height},
                             .yaw = lot.yaw});
    }
    if (random.bernoulli(tree_probability))
      site.add_tree(roadside.make_lot(along, setback + 1, {1, 1}).centre, random.uniform(6, 16),
                    false);
    return kSegmentLength;
  });
}

/// Identical overpasses, one every `world.period`, over the road between `right` and `left`.
void add_overpasses(World& world, float right, float median, float left, Random& random) {
  const float first = random.uniform(20, world.period);
  const float width = random.uniform(7, 14);
  const float clearance = random.uniform(4.8F, 6);
  repeat_fixture(world, first, world.period, {median, clearance, {width, left - right + 50, 1.6F}});
  for (const float abutment : {right - 17, left + 17})
    repeat_fixture(world, first, world.period, {abutment, -2, {width + 2, 26, clearance + 2}});
  for (const float pier : {right - 1, median, left + 1}) {
    for (const float offset : {-0.3F * width, 0.3F * width})
      repeat_fixture(world, first + offset, world.period, {pier, -1, {0.9F, 0.9F, clearance + 1}});
  }
  // A sign gantry lies half-way between overpasses.
  const float gantry = first + world.period / 2;
  repeat_fixture(world, gantry, world.period, {0, 5.5F, {0.4F, median - right, 2}});
  for (const float post : {right, median})
    repeat_fixture(world, gantry, world.period, {post, -1, {0.4F, 0.4F, 8}});
}

/// Protruding rock along the walls and ceiling of a mine.
void add_rock_lining(World& world, float half_width, float height, Random& random) {
  for (std::size_t along = 1; along + 2 < world.roads.front().centre_line.size(); ++along) {
    for (const float side : {-1.F, 0.F, 1.F}) {
      const float radius = random.uniform(0.5F, 1.3F);
      const float depth = radius * random.uniform(0.5F, 0.9F);
      const float left =
          side == 0 ? random.uniform_symmetric(half_width) : side * (half_width + depth);
      const float z = side == 0 ? height + depth : random.uniform(0, height);
      const Lot lot = locate_fixture(world, static_cast<float>(along), {left, 0, {1, 1, 1}});
      world.spheres.push_back({world.project_to_ground(lot.centre, z), radius, 1, false});
    }
  }
}

/// Lights, ribs, fans and cabinets, which all repeat after `world.period`.
void add_tunnel_equipment(World& world, float half_width, float height, Random& random) {
  const float light_spacing = random.uniform(6, 12);
  world.period = light_spacing * static_cast<float>(6 + random.uniform_index(8));
  repeat_fixture(world, 2, light_spacing, {0, height - 0.3F, {1.4F, 0.4F, 0.3F}});
  repeat_fixture(world, 20, world.period, {half_width / 2, height - 1.2F, {3, 1, 1}});
  repeat_fixture(world, 9, world.period / 2, {0.3F - half_width, 0, {1.5F, 0.6F, 2.1F}});
  const bool has_ribs = random.bernoulli(0.5F);
  for (const float side : {-1.F, 1.F}) {
    add_continuous_fixture(world, side * (half_width - 0.4F), 0, 0.8F, 0.25F);
    add_continuous_fixture(world, side * (half_width - 0.4F), height - 0.8F, 0.8F, 0.8F);
    if (has_ribs)
      repeat_fixture(world, 4, light_spacing, {side * half_width, 0, {0.4F, 0.6F, height}});
  }
}

}  // namespace

World make_hedgerow_road(int blocks, Random& random) {
  World world = make_terrain(WorldKind::kSuburb, random);
  world.traffic = 0.3F;
  add_curved_road(world,
                  {.length = compute_road_length(blocks),
                   .margin = 70,
                   .max_heading = random.uniform(0.05F, 1.1F),
                   .wavelength = random.uniform(220, 500),
                   .half_width = random.uniform(2.4F, 3.5F)},
                  random);
  Site site(world, random);
  for (const float side : {-1.F, 1.F}) {
    const Roadside roadside{&world.roads.front(), side};
    roadside.for_each_station(random, [&](float along) {
      if (random.bernoulli(0.25F))
        site.add_building(roadside.make_lot(along, random.uniform(7, 25), {12, 9}), 5, true);
      return random.uniform(30, 120);
    });
    add_hedgerow(world, site, roadside, random);
  }
  scatter_objects(world, random.log_uniform(1, 25), random, [&](const Eigen::Vector2f& position) {
    site.add_tree(position, random.uniform(5, 18), false);
  });
  return world;
}

World make_highway(int blocks, Random& random) {
  World world;
  world.seed = random.bits();
  world.traffic = random.uniform(0.5F, 3);
  world.height_field.add(random, random.uniform(500, 900), random.uniform(0, 0.02F));
  const float half_width = random.uniform(4.5F, 6.5F);
  add_curved_road(world,
                  {.length = compute_road_length(blocks),
                   .margin = 90,
                   .max_heading = random.uniform(0, 0.2F),
                   .wavelength = random.uniform(700, 1400),
                   .half_width = half_width},
                  random);
  // The route follows one carriageway. The other is on its left, beyond the median.
  const float right = -half_width - 2;
  const float median = half_width + 1;
  const float left = 2 * median - right;
  const float lamp_spacing = random.uniform(30, 50);
  world.period = lamp_spacing * static_cast<float>(4 + random.uniform_index(2));
  add_continuous_fixture(world, median, 0, 0.6F, random.uniform(0.8F, 1.2F));
  repeat_fixture(world, 5, lamp_spacing, {median, 0, {0.25F, 0.25F, 11}});
  repeat_fixture(world, 5, lamp_spacing, {median, 11, {0.3F, 4, 0.2F}});
  for (const float edge : {right, left}) {
    add_continuous_fixture(world, edge, 0.45F, 0.1F, 0.35F);
    repeat_fixture(world, 1, lamp_spacing / 10, {edge, 0, {0.12F, 0.2F, 0.7F}});
    if (!random.bernoulli(0.35F)) continue;
    const float noise_barrier = edge + std::copysign(2.5F, edge);
    const float height = random.uniform(2.5F, 5);
    add_continuous_fixture(world, noise_barrier, 0, 0.15F, height);
    repeat_fixture(world, 1, lamp_spacing / 8, {noise_barrier, 0, {0.25F, 0.45F, height}});
  }
  add_overpasses(world, right, median, left, random);

  Site site(world, random);
  for (int along = 5; along < static_cast<int>(compute_road_length(blocks)); along += 10)
    site.reserve(
        locate_fixture(world, static_cast<float>(along), {median, 0, {11, left - right + 10, 0}}));
  const float density = random.log_uniform(0.5F, 40);
  scatter_objects(world, density, random, [&](const Eigen::Vector2f& position) {
    site.add_tree(position, random.uniform(4, 16), false);
  });
  scatter_objects(world, density, random, [&](const Eigen::Vector2f& position) {
    site.add_bush(position, random.log_uniform(0.5F, 2));
  });
  return world;
}

World make_tunnel(int blocks, Random& random) {
  World world;
  world.seed = random.bits();
  const bool is_mine = random.bernoulli(0.35F);
  const float half_width = is_mine ? random.uniform(2.4F, 3.5F) : random.uniform(3.5F, 6);
  const float height = is_mine ? random.uniform(3.2F, 5) : random.uniform(4.8F, 7);
  const float length = compute_road_length(blocks);
  add_curved_road(world,
                  {.length = length,
                   .margin = 20,
                   .max_heading = random.uniform(0, 0.4F),
                   .wavelength = random.uniform(300, 900),
                   .half_width = half_width - 1},
                  random);
  add_continuous_fixture(world, 0, height, 2 * half_width + 1, 0.5F);
  for (const float side : {-1.F, 1.F})
    add_continuous_fixture(world, side * (half_width + 0.25F), 0, 0.5F, height);
  if (is_mine) {
    add_rock_lining(world, half_width, height, random);
  } else {
    add_tunnel_equipment(world, half_width, height, random);
  }
  // Signs and boxes at irregular positions are all that tells periods apart.
  for (auto count = static_cast<int>(length / random.log_uniform(6, 60)); count > 0; --count) {
    const Fixture fixture{
        random.bernoulli(0.5F) ? half_width : -half_width,
        random.uniform(0, 2),
        {random.uniform(0.3F, 2.5F), random.uniform(0.4F, 1.6F), random.uniform(0.5F, 1.5F)}};
    add_fixture(world, random.uniform(2, length - 2), fixture);
  }
  return world;
}

}  // namespace polarloc::sim
