#include "sim/vegetation.hpp"

#include <algorithm>

#include "sim/roads.hpp"
#include "sim/site.hpp"

namespace polarloc::sim {
namespace {

constexpr float kVegetationMargin = 50;

struct Crown {
  float bottom;  ///< Height above the ground.
  float top;
  float radius;
};

/// A trunk, straight branches, and deciduous foliage in small clumps that fill a dome.
void add_spreading_tree(World& world, Site& site, const Eigen::Vector2f& position,
                        const Crown& crown, Random& random) {
  if (!site.is_free(position, 0.5F)) return;
  const float diameter = random.uniform(0.04F, 0.11F) * crown.radius + 0.05F;
  site.extrude({position, random.uniform_symmetric(kPi), {diameter, diameter}},
               (crown.bottom + crown.top) / 2);
  for (int i = 0; i < 4; ++i) {
    const float yaw = random.uniform_symmetric(kPi);
    const float length = crown.radius * random.uniform(0.5F, 0.9F);
    const float slope = random.uniform(0.2F, 1.2F);
    world.boxes.push_back(
        {.base = world.project_to_ground(position + length / 2 * make_direction(yaw),
                                         crown.bottom + slope * length / 2),
         .size = {length, diameter / 3, diameter / 2},
         .yaw = yaw,
         .slope = slope,
         .has_bottom = true});
  }
  const float opacity = random.uniform(0.3F, 0.7F);
  for (int i = 0; i < 16; ++i) {
    const float radius = crown.radius * random.uniform(0.18F, 0.34F);
    const float radial_fraction = std::sqrt(random.uniform());
    const float height =
        crown.bottom + radius +
        (crown.top - crown.bottom) * (1 - radial_fraction * radial_fraction) * random.uniform();
    const Eigen::Vector2f offset =
        crown.radius * radial_fraction * make_direction(random.uniform_symmetric(kPi));
    world.spheres.push_back(
        {world.project_to_ground(position + offset, height), radius, opacity, true});
  }
}

/// An open shelter: a gabled roof on four posts.
void add_shelter(World& world, Site& site, const Lot& lot) {
  constexpr float kEaveHeight = 2.6F;
  if (!site.is_free(lot)) return;
  for (const float x : {-0.45F, 0.45F}) {
    for (const float y : {-0.45F, 0.45F})
      site.extrude({lot.at(x * lot.size.x(), y * lot.size.y()), lot.yaw, {0.18F, 0.18F}},
                   kEaveHeight);
  }
  world.boxes.push_back({.base = world.project_to_ground(lot.centre, kEaveHeight),
                         .size = {lot.size.x(), lot.size.y(), 1.2F},
                         .yaw = lot.yaw,
                         .taper = 0});
  site.reserve(lot);
}

/// The dimensions that all rows of a plantation share.
struct RowStyle {
  float plant_spacing;
  float height;
  float trunk_height;
  float clump_radius;
  float post_spacing;
  float net_opacity;  ///< 0 without nets.
};

RowStyle sample_row_style(bool is_vineyard, Random& random) {
  if (is_vineyard) {
    return {.plant_spacing = random.uniform(0.9F, 1.6F),
            .height = random.uniform(1.6F, 2.2F),
            .trunk_height = 0.7F,
            .clump_radius = random.uniform(0.25F, 0.35F),
            .post_spacing = random.uniform(5, 7),
            .net_opacity = random.bernoulli(0.15F) ? random.uniform(0.03F, 0.2F) : 0};
  }
  return {.plant_spacing = random.log_uniform(1, 4),
          .height = random.uniform(2.4F, 4),
          .trunk_height = random.uniform(0.4F, 0.9F),
          .clump_radius = random.uniform(0.3F, 0.55F),
          .post_spacing = random.uniform(7, 11),
          .net_opacity = random.bernoulli(0.5F) ? random.uniform(0.05F, 0.4F) : 0};
}

void add_row_plant(World& world, Site& site, const Eigen::Vector2f& position, const RowStyle& style,
                   Random& random) {
  const float height = style.height * random.uniform(0.85F, 1.1F);
  site.extrude({position, random.uniform_symmetric(kPi), {0.08F, 0.08F}}, 0.8F * height);
  const auto clump_count =
      2 + static_cast<int>(0.5F * style.plant_spacing * height / style.clump_radius);
  for (int i = 0; i < clump_count; ++i) {
    const float radius = style.clump_radius * random.uniform(0.6F, 1.2F);
    const Eigen::Vector2f offset{random.uniform_symmetric(0.4F * style.plant_spacing),
                                 random.uniform_symmetric(0.7F * style.clump_radius)};
    const float z = random.uniform(style.trunk_height + radius / 2, height - radius / 2);
    world.spheres.push_back({world.project_to_ground(position + offset, z), radius,
                             random.uniform(0.35F, 0.75F), true});
  }
}

/// Plants, posts and nets along +x from `start`.
void add_row(World& world, Site& site, const Eigen::Vector2f& start, float length,
             const RowStyle& style, Random& random) {
  for (int i = 0; i <= static_cast<int>(length / style.plant_spacing); ++i) {
    const Eigen::Vector2f offset{
        static_cast<float>(i) * style.plant_spacing + random.uniform_symmetric(0.1F),
        random.uniform_symmetric(0.06F)};
    if (random.bernoulli(0.97F)) add_row_plant(world, site, start + offset, style, random);
  }
  const float post_height = 1.1F * style.height + (style.net_opacity > 0 ? 0.7F : 0);
  const auto span_count = static_cast<int>(std::round(length / style.post_spacing));
  const Eigen::Vector2f span(length / static_cast<float>(span_count), 0);
  for (int i = 0; i <= span_count; ++i) {
    const Eigen::Vector2f post = start + span * i;
    site.extrude({post, 0, {0.1F, 0.1F}}, post_height);
    if (style.net_opacity == 0 || i == span_count) continue;
    world.boxes.push_back(
        {.base = world.project_to_ground(post + span / 2, post_height - 0.5F),
         .size = {span.x(), world.row_spacing, 0.5F},
         .taper = 0,
         .slope = (world.height_field.at(post + span) - world.height_field.at(post)) / span.x(),
         .opacity = style.net_opacity});
  }
}

}  // namespace

World make_canopy_forest(int blocks, Random& random) {
  World world = make_terrain(WorldKind::kForest, random);
  world.traffic = 0;
  add_bent_lattice(world,
                   {.margin = kVegetationMargin,
                    .min_step = 30,
                    .max_step = 55,
                    .winding = 0.28F,
                    .half_width = 1.3F},
                   blocks, random);
  Site site(world, random);
  const float conifer_fraction = random.bernoulli(0.3F) ? 0.9F : 0.1F;
  const float max_height = random.uniform(12, 24);
  scatter_objects(world, 330, random, [&](const Eigen::Vector2f& position) {
    const float height = max_height * random.uniform(0.6F, 1);
    site.add_tree(position, height, random.bernoulli(conifer_fraction));
  });
  scatter_objects(world, 260, random, [&](const Eigen::Vector2f& position) {
    const float bottom = random.uniform(2.2F, 4);
    add_spreading_tree(world, site, position,
                       {bottom, bottom + random.uniform(1, 4), random.uniform(1.5F, 3.5F)}, random);
  });
  scatter_objects(world, 500, random, [&](const Eigen::Vector2f& position) {
    site.add_bush(position, random.log_uniform(0.25F, 1.1F));
  });
  return world;
}

World make_park(int blocks, Random& random) {
  World world = make_terrain(WorldKind::kSuburb, random);
  world.traffic = 0;
  add_bent_lattice(world,
                   {.margin = kVegetationMargin,
                    .min_step = 25,
                    .max_step = 50,
                    .winding = 0.28F,
                    .half_width = 1.5F},
                   blocks, random);
  Site site(world, random);
  scatter_objects(world, 5, random, [&](const Eigen::Vector2f& position) {
    add_shelter(
        world, site,
        {position, random.uniform_symmetric(kPi), {random.uniform(3, 9), random.uniform(3, 6)}});
  });
  for (const Road& road : world.roads) {
    const Roadside roadside{&road, random.bernoulli(0.5F) ? 1.F : -1.F};
    roadside.for_each_station(random, [&](float along) {
      const bool is_bench = random.bernoulli(0.6F);
      site.add_block(
          roadside.make_lot(along, 0.8F, {is_bench ? 1.8F : 0.14F, is_bench ? 0.5F : 0.14F}),
          is_bench ? 0.85F : 4);
      return random.uniform(8, 25);
    });
    if (random.bernoulli(0.25F))
      site.add_hedge(roadside.make_lot(random.uniform(0, 15), 2.5F, {random.uniform(5, 15), 0.2F}),
                     random.uniform(0.8F, 2));
  }
  scatter_objects(world, 220, random, [&](const Eigen::Vector2f& position) {
    const float bottom = random.uniform(2.1F, 3.2F);
    add_spreading_tree(world, site, position,
                       {bottom, bottom + random.uniform(2, 8), random.uniform(3, 6.5F)}, random);
  });
  scatter_objects(world, 50, random, [&](const Eigen::Vector2f& position) {
    site.add_bush(position, random.log_uniform(0.4F, 1.6F));
  });
  return world;
}

World make_plantation(bool is_vineyard, int blocks, Random& random) {
  constexpr float kHeadland = 5;
  // Rows on each side that the route does not reach, so that its first row looks like the others.
  constexpr int kOuterRowCount = 3;
  World world = make_terrain(WorldKind::kTown, random);
  world.traffic = 0;
  world.row_spacing = is_vineyard ? random.uniform(2.5F, 3) : random.uniform(2.8F, 5);
  const float length = (40 + 20 * static_cast<float>(blocks)) * random.uniform(0.8F, 1.2F);
  const int alley_count = 4 + 3 * blocks;
  const int row_count = alley_count + 1 + 2 * kOuterRowCount;
  const float width = world.row_spacing * static_cast<float>(row_count - 1);
  world.size = length + 2 * kVegetationMargin;
  world.aspect_ratio = (width + 2 * kVegetationMargin) / world.size;
  for (int alley = 0; alley < alley_count; ++alley) {
    const float y =
        kVegetationMargin + world.row_spacing * (static_cast<float>(alley + kOuterRowCount) + 0.5F);
    std::array x{kVegetationMargin - kHeadland, kVegetationMargin + length + kHeadland};
    if (alley % 2 == 1) std::swap(x[0], x[1]);
    const std::array<Eigen::Vector3f, 3> vertices{
        {{x[0], y, 0}, {x[1], y, 0}, {x[1], y + world.row_spacing, 0}}};
    world.roads.push_back(
        make_polyline_road(vertices, alley, alley + 1, world.row_spacing / 2 - 0.3F));
  }
  for (const float rows : {-4.F, -3.F, 3.F, 4.F})
    world.symmetries.emplace_back(Eigen::Translation3f(0, rows * world.row_spacing, 0));

  Site site(world, random);
  const RowStyle style = sample_row_style(is_vineyard, random);
  for (int row = 0; row < row_count; ++row)
    add_row(world, site,
            {kVegetationMargin, kVegetationMargin + world.row_spacing * static_cast<float>(row)},
            length, style, random);
  site.reserve({{kVegetationMargin + length / 2, kVegetationMargin + width / 2},
                0,
                {length + 5 * kHeadland, width + 2 * kHeadland}});
  scatter_objects(world, 0.7F, random, [&](const Eigen::Vector2f& position) {
    site.add_building({position, 0, {random.uniform(5, 18), random.uniform(4, 9)}}, 4, true);
  });
  scatter_objects(world, 15, random, [&](const Eigen::Vector2f& position) {
    site.add_tree(position, random.uniform(4, 14), false);
  });
  return world;
}

}  // namespace polarloc::sim
