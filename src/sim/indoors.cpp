#include "sim/indoors.hpp"

#include <algorithm>

#include "sim/roads.hpp"
#include "sim/scenery.hpp"

namespace polarloc::sim {
namespace {

using Area = Eigen::AlignedBox2f;

void add_box(World& world, const Area& area, float bottom, float top) {
  world.boxes.push_back({.base = {area.center().x(), area.center().y(), bottom},
                         .size = {area.sizes().x(), area.sizes().y(), top - bottom}});
}

/// A strip of `area` along one of its four sides, reaching `depth` inwards; negative is outwards.
Area make_strip(const Area& area, int side, float from, float to, float depth) {
  const int along = side % 2;
  const float edge = side < 2 ? area.min()[1 - along] : area.max()[1 - along];
  Eigen::Vector2f a;
  Eigen::Vector2f b;
  a[along] = area.min()[along] + from;
  b[along] = std::min(area.min()[along] + to, area.max()[along]);
  a[1 - along] = edge;
  b[1 - along] = edge + (side < 2 ? depth : -depth);
  return Area(a).extend(b);
}

/// Rooms along every side, with doors open or shut, and objects in the corridor.
void add_offices(World& world, const Area& block, float ceiling, Random& random) {
  for (int side = 0; side < 4; ++side) {
    float at = 0;
    while (at < block.sizes()[side % 2]) {
      const float width = random.uniform(2.8F, 7);
      const float door = at + random.uniform(0.3F, width - 1.3F);
      add_box(world, make_strip(block, side, at, at + 0.12F, 4.5F), 0, ceiling);
      if (random.bernoulli(0.8F)) {
        add_box(world, make_strip(block, side, at, door, 0.15F), 0, ceiling);
        add_box(world, make_strip(block, side, door, door + 1, 0.15F),
                random.bernoulli(0.5F) ? 2.05F : 0, ceiling);
        add_box(world, make_strip(block, side, door + 1, at + width, 0.15F), 0, ceiling);
      }
      if (random.bernoulli(0.4F)) {
        const float end = door + 1.1F + random.uniform(0.3F, 1.5F);
        add_box(world, make_strip(block, side, door + 1.1F, end, -0.4F), 0,
                random.uniform(0.7F, 2));
      }
      at += width;
    }
  }
  for (auto count = static_cast<int>(block.volume() / 7); count > 0; --count) {
    const Eigen::Array2f fraction{random.uniform(), random.uniform()};
    const Eigen::Vector2f corner = block.min().array() + fraction * (block.sizes().array() - 1.8F);
    const Eigen::Vector2f size{random.uniform(0.4F, 1.8F), random.uniform(0.4F, 1.8F)};
    add_box(world, Area(corner, corner + size), 0, random.bernoulli(0.7F) ? 0.75F : 1.9F);
  }
}

/// Racks along every side. The uprights repeat exactly; only the goods tell bays apart.
void add_racks(World& world, const Area& block, Random& random) {
  constexpr float kBay = 1.4F;
  constexpr float kShelf = 1.7F;
  for (int side = 0; side < 4; ++side) {
    const float full = random.uniform(0.3F, 0.9F);
    for (int bay = 0; bay < static_cast<int>(block.sizes()[side % 2] / kBay); ++bay) {
      const float at = static_cast<float>(bay) * kBay;
      if (bay % 2 == 0) add_box(world, make_strip(block, side, at, at + 0.1F, 0.1F), 0, 3 * kShelf);
      for (const float shelf : {0.F, kShelf, 2 * kShelf}) {
        if (!random.bernoulli(full)) continue;
        add_box(world, make_strip(block, side, at + 0.2F, at + 1.3F, 1.2F), shelf,
                shelf + random.uniform(0.5F, 1.5F));
      }
    }
  }
}

/// An office building on `footprint`, with two corridors that cross at `crossing` and are open at
/// both ends.
void add_corridor_building(World& world, const Area& footprint, const Eigen::Vector2f& crossing,
                           float half_width, Random& random) {
  const float ceiling = random.uniform(2.6F, 3.6F);
  for (const auto corner : {Area::BottomLeft, Area::BottomRight, Area::TopLeft, Area::TopRight}) {
    const Eigen::Vector2f outer = footprint.corner(corner);
    const Eigen::Array2f sign = (outer - crossing).array().sign();
    const Area quadrant = Area(outer).extend(crossing + half_width * sign.matrix());
    add_offices(world, quadrant, ceiling, random);
    for (const int side : {sign.y() < 0 ? 0 : 2, sign.x() < 0 ? 1 : 3})
      add_box(world, make_strip(quadrant, side, 0, INFINITY, -0.3F), 0, ceiling);
  }
  add_box(world, footprint, ceiling, ceiling + random.uniform(0.5F, 10));
  world.boxes.back().has_bottom = true;
}

}  // namespace

World make_mixed_world(int blocks, Random& random) {
  constexpr float kMargin = 70;
  constexpr float kStreetHalfWidth = 3.2F;
  constexpr float kCorridorHalfWidth = 1.6F;
  constexpr float kSetback = 11;
  World world;
  world.seed = random.bits();
  world.occupancy = random.uniform(0.3F, 0.9F);
  // Even lines are streets. Odd lines are corridors, in the blocks that have a building.
  const Lattice lines = make_lattice(2 * blocks, kMargin, 28, 42, random);
  world.size = std::max(lines[0].back(), lines[1].back()) + kMargin;
  const int side = 2 * blocks + 1;
  std::vector<Lot> reserved_lots;
  for (int junction = 0; junction < side * side; ++junction) {
    const int row = junction / side;
    const int column = junction % side;
    if (row % 2 == 0 && column + 1 < side)
      world.roads.push_back(make_straight_road(lines, junction, junction + 1, kStreetHalfWidth));
    if (column % 2 == 0 && row + 1 < side)
      world.roads.push_back(make_straight_road(lines, junction, junction + side, kStreetHalfWidth));
    if (row % 2 == 0 || column % 2 == 0 || (row / 2 % 2 == 1 && column / 2 % 2 == 1)) continue;
    for (const int step : {-side, -1, 1, side})
      world.roads.push_back(
          make_straight_road(lines, junction, junction + step, kCorridorHalfWidth));
    const Area footprint(
        Eigen::Vector2f(lines[0][column - 1] + kSetback, lines[1][row - 1] + kSetback),
        Eigen::Vector2f(lines[0][column + 1] - kSetback, lines[1][row + 1] - kSetback));
    add_corridor_building(world, footprint, {lines[0][column], lines[1][row]}, kCorridorHalfWidth,
                          random);
    reserved_lots.push_back({footprint.center(), 0, footprint.sizes().array() + 6});
  }
  add_scenery(world, WorldKind::kSuburb, random, reserved_lots);
  return world;
}

World make_building(bool warehouse, Random random, int blocks) {
  constexpr float kOuterRooms = 12;
  const float half_width = warehouse ? 2.2F : 1.6F;
  const float ceiling = warehouse ? 7 : 2.8F;
  World world;
  world.seed = random.bits();
  const Lattice lines = make_lattice(blocks, kOuterRooms, 11, 22, random);
  world.size = std::max(lines[0].back(), lines[1].back()) + kOuterRooms;

  add_lattice_roads(world, lines, half_width);
  const auto edge = [&](int axis, int i) {
    if (i < 0) return 0.F;
    return i > blocks ? world.size : lines.at(axis)[i];
  };
  for (int row = -1; row <= blocks; ++row) {
    for (int column = -1; column <= blocks; ++column) {
      const Area block(
          Eigen::Vector2f(edge(0, column) + half_width, edge(1, row) + half_width),
          Eigen::Vector2f(edge(0, column + 1) - half_width, edge(1, row + 1) - half_width));
      if (warehouse) {
        add_racks(world, block, random);
      } else {
        add_offices(world, block, ceiling, random);
      }
    }
  }
  // The shell, seen from within.
  add_box(world, Area(Eigen::Vector2f::Zero(), Eigen::Vector2f::Constant(world.size)), 0, ceiling);
  return world;
}

}  // namespace polarloc::sim
