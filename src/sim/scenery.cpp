#include "sim/scenery.hpp"

#include <utility>

namespace polarloc::sim {
namespace {

struct Span {
  float low = 0;
  float high = 0;

  float sample(Random& random) const { return random.uniform(low, high); }
};

/// Single numbers up to `avenue` are the chance that a roadside has the object. The last four are
/// counts for a hectare.
struct Style {
  float built = 0;
  Span frontage, depth, height, setback, gap;
  float gabled = 0;
  float fenced = 0;
  float parking = 0;
  float poles = 0;
  float avenue = 0;
  float buildings = 0;
  float trees = 0;
  float bushes = 0;
  float boulders = 0;
};

// clang-format off
constexpr std::array<Style, kStreetKindCount> kStyles{{
    {.built = 0.92F, .frontage = {9, 32}, .depth = {10, 20}, .height = {6, 22}, .setback = {2.5F, 7},
     .gap = {1.2F, 7}, .gabled = 0.4F, .fenced = 0.25F, .parking = 0.7F, .poles = 0.9F,
     .avenue = 0.35F, .buildings = 8, .trees = 16, .bushes = 20, .boulders = 0},
    {.built = 0.9F, .frontage = {7, 16}, .depth = {7, 13}, .height = {3, 8}, .setback = {3.5F, 11},
     .gap = {2, 12}, .gabled = 0.8F, .fenced = 0.75F, .parking = 0.55F, .poles = 0.7F,
     .avenue = 0.25F, .buildings = 8, .trees = 40, .bushes = 80, .boulders = 0},
    {.built = 0.6F, .frontage = {18, 65}, .depth = {14, 35}, .height = {5, 20}, .setback = {4, 26},
     .gap = {8, 40}, .gabled = 0.1F, .fenced = 0.15F, .parking = 0.15F, .poles = 0.8F,
     .avenue = 0.4F, .buildings = 1.5F, .trees = 45, .bushes = 35, .boulders = 1},
    {.built = 0.03F, .frontage = {5, 12}, .depth = {4, 9}, .height = {2.5F, 5}, .setback = {4, 15},
     .gap = {30, 90}, .gabled = 0.9F, .fenced = 0.04F, .parking = 0.02F, .poles = 0.08F,
     .avenue = 0.15F, .buildings = 0, .trees = 170, .bushes = 110, .boulders = 8},
    {.built = 0.08F, .frontage = {5, 25}, .depth = {4, 14}, .height = {2.5F, 7}, .setback = {5, 30},
     .gap = {30, 90}, .gabled = 0.7F, .fenced = 0.1F, .parking = 0.02F, .poles = 0.2F,
     .avenue = 0.1F, .buildings = 0.1F, .trees = 22, .bushes = 55, .boulders = 22},
}};
// clang-format on

/// Some streets repeat one house, which is what makes places hard to tell apart.
void add_buildings(Site& site, const Roadside& roadside, const Style& style, Random& random) {
  const bool alike = random.bernoulli(0.3F);
  const Random street(random.bits());
  const float setback = style.setback.sample(random);
  roadside.for_each_station(random, [&](float along) {
    Random plan = alike ? street : Random(random.bits());
    const Eigen::Vector2f size{style.frontage.sample(plan), style.depth.sample(plan)};
    Lot lot = roadside.make_lot(along, setback * plan.uniform(0.8F, 1.4F), size);
    if (plan.bernoulli(0.15F)) lot.yaw += plan.uniform_symmetric(0.5F);
    const float height = style.height.sample(plan);
    if (random.bernoulli(0.1F)) {
      site.add_car_park(lot);
    } else {
      site.add_building(lot, height, plan.bernoulli(style.gabled));
    }
    const float gap = style.gap.sample(plan);
    const Lot drive =
        roadside.make_lot(along + size.x(), setback * plan.uniform(0.4F, 1), {gap, 4});
    if (gap > 3.5F && random.bernoulli(0.5F))
      site.add_parking_space(drive.centre, drive.yaw + kPi / 2);
    return size.x() + gap;
  });
}

void add_fences(Site& site, const Roadside& roadside, Random& random) {
  const float setback = random.uniform(0.8F, 3.5F);
  roadside.for_each_station(random, [&](float along) {
    const float length = random.uniform(3, 16);
    const float height = random.uniform(0.7F, 2.4F);
    const auto fence = random.bernoulli(0.5F) ? &Site::add_hedge : &Site::add_block;
    (site.*fence)(roadside.make_lot(along, setback, {length, 0.2F}), height);
    if (random.bernoulli(0.4F)) {
      const float depth = random.uniform(4, 18);
      const Lot border = roadside.make_lot(along, setback, {0.2F, depth});
      (site.*fence)({border.centre, border.yaw + kPi / 2, {depth, 0.2F}}, height);
    }
    return length + (random.bernoulli(0.5F) ? 0 : random.uniform(1, 9));
  });
}

void add_kerbside(Site& site, const Roadside& roadside, const Style& style, Random& random) {
  if (random.bernoulli(style.parking)) {
    roadside.for_each_station(random, [&](float along) {
      const Lot lot = roadside.make_lot(along, random.uniform(-0.4F, 0), {4.5F, 1.8F});
      site.add_parking_space(lot.centre, lot.yaw);
      return random.uniform(5.3F, 7.5F);
    });
  }
  if (random.bernoulli(style.poles)) {
    const float spacing = random.uniform(18, 40);
    const float height = random.uniform(3.5F, 9);
    roadside.for_each_station(random, [&](float along) {
      site.add_block(roadside.make_lot(along, 1, {0.18F, 0.18F}), height);
      return spacing;
    });
    roadside.for_each_station(random, [&](float along) {
      const Eigen::Vector2f size{random.log_uniform(0.1F, 3), random.log_uniform(0.1F, 1.5F)};
      const Lot lot = roadside.make_lot(along, random.uniform(0.6F, 6), size);
      site.add_block(lot, random.uniform(0.8F, 2.8F));
      return random.uniform(3, 35);
    });
  }
  if (random.bernoulli(style.avenue)) {
    const float spacing = random.uniform(7, 18);
    const float height = random.uniform(5, 16);
    const float setback = random.uniform(1, 4);
    roadside.for_each_station(random, [&](float along) {
      const Lot lot = roadside.make_lot(along, setback, {0.5F, 0.5F});
      if (random.bernoulli(0.85F))
        site.add_tree(lot.centre, height * random.uniform(0.75F, 1.25F), false);
      return spacing * random.uniform(0.9F, 1.1F);
    });
  }
}

}  // namespace

void add_scenery(World& world, WorldKind kind, Random& random, std::span<const Lot> reserved_lots) {
  const Style& style = kStyles.at(std::to_underlying(kind));
  Site site(world, random);
  for (const Lot& lot : reserved_lots) site.reserve(lot);
  std::vector<Roadside> roadsides;
  for (const Road& road : world.roads) {
    for (const float side : {-1.F, 1.F}) roadsides.push_back({&road, side});
  }
  for (const Roadside& roadside : roadsides) {
    if (random.bernoulli(style.built)) add_buildings(site, roadside, style, random);
  }
  scatter_objects(world, style.buildings, random, [&](const Eigen::Vector2f& position) {
    const Lot lot{position,
                  random.uniform_symmetric(0.3F),
                  {style.frontage.sample(random), style.depth.sample(random)}};
    const float height = style.height.sample(random);
    site.add_building(lot, height, random.bernoulli(style.gabled));
  });
  for (const Roadside& roadside : roadsides) {
    if (random.bernoulli(style.fenced)) add_fences(site, roadside, random);
    add_kerbside(site, roadside, style, random);
  }
  const float conifers = random.uniform(0, 0.6F);
  const float tallest = random.uniform(9, 22);
  scatter_objects(world, style.trees, random, [&](const Eigen::Vector2f& position) {
    const float height = random.uniform(3.5F, tallest);
    site.add_tree(position, height, random.bernoulli(conifers));
  });
  scatter_objects(world, style.bushes, random, [&](const Eigen::Vector2f& position) {
    site.add_bush(position, random.log_uniform(0.5F, 2.2F));
  });
  scatter_objects(world, style.boulders, random, [&](const Eigen::Vector2f& position) {
    site.add_boulder(position, random.log_uniform(0.5F, 4));
  });
}

}  // namespace polarloc::sim
