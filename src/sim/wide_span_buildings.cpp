#include "sim/wide_span_buildings.hpp"

#include <algorithm>

#include "sim/roads.hpp"

namespace polarloc::sim {
namespace {

/// From the world's edge to the building's walls.
constexpr float kBuildingMargin = 3;

void add_closed_box(World& world, const Eigen::Vector3f& base, const Eigen::Vector3f& size) {
  world.boxes.push_back({.base = base, .size = size, .has_bottom = base.z() > 0});
}

/// A flat world with the walls and ceiling of one room of `size`, whose corner is at
/// `kBuildingMargin`.
World make_shell(const Eigen::Vector3f& size, Random& random) {
  World world;
  world.seed = random.bits();
  world.size = size.x() + 3 * kBuildingMargin;
  world.aspect_ratio = (size.y() + 3 * kBuildingMargin) / world.size;
  world.occupancy = random.uniform(0.4F, 0.95F);
  add_closed_box(world, {kBuildingMargin + size.x() / 2, kBuildingMargin + size.y() / 2, 0}, size);
  return world;
}

std::vector<float> make_even_lines(float first, float spacing, int count) {
  std::vector<float> lines(count);
  for (int i = 0; i < count; ++i) lines[i] = first + spacing * static_cast<float>(i);
  return lines;
}

/// Adds the translations by `translation` and by its negative.
void add_translation_symmetry(World& world, const Eigen::Vector3f& translation) {
  world.symmetries.emplace_back(Eigen::Translation3f(translation));
  world.symmetries.emplace_back(Eigen::Translation3f(-translation));
}

/// Adds and returns the rotation by 180° about the centre of the shell of `size`.
Eigen::Isometry3f add_rotation_symmetry(World& world, const Eigen::Vector3f& size) {
  return world.symmetries.emplace_back(
      Eigen::Translation3f(size.x() + 2 * kBuildingMargin, size.y() + 2 * kBuildingMargin, 0) *
      Eigen::AngleAxisf(kPi, Eigen::Vector3f::UnitZ()));
}

/// Aisles run along x between two cross aisles. The ramps are beyond the second cross aisle.
struct GarageLayout {
  static constexpr float kAislePitch = 16.5F;
  static constexpr float kAisleHalfWidth = 3.2F;
  static constexpr float kRampWidth = 8;
  static constexpr float kSlabThickness = 0.3F;

  Lattice lines;
  int bay_count;
  float bay_width;
  int bays_per_column;
  float floor_height;
  float beam_depth;
};

/// The columns, beams, parking spaces and stairwell of the floor at `elevation`.
void add_garage_floor(World& world, const GarageLayout& layout, float elevation) {
  const float ceiling = layout.floor_height - GarageLayout::kSlabThickness;
  for (const float aisle : layout.lines[1]) {
    for (int bay = 0; bay <= layout.bay_count; ++bay) {
      const float x = layout.lines[0][0] + 5 + layout.bay_width * static_cast<float>(bay);
      const bool has_column = bay % layout.bays_per_column == 0;
      if (has_column)
        add_closed_box(world, {x, aisle, elevation + ceiling - layout.beam_depth},
                       {0.4F, GarageLayout::kAislePitch, layout.beam_depth});
      for (const float side : {-1.F, 1.F}) {
        if (has_column)
          add_closed_box(world, {x, aisle + side * 4.2F, elevation}, {0.4F, 0.6F, ceiling});
        if (bay < layout.bay_count)
          world.parking.push_back(
              {{x + layout.bay_width / 2, aisle + side * 5.8F}, kPi / 2, elevation, 2.05F});
      }
    }
  }
  add_closed_box(world, {layout.lines[0][0], layout.lines[1][0] - 6, elevation},
                 {6, 4.5F, ceiling});
}

/// The ramp from `floor` to the next, its upper landings, and its road.
void add_garage_ramp(World& world, const GarageLayout& layout, int floor) {
  constexpr float kHalfLanding = GarageLayout::kAislePitch / 2;
  const float lower = layout.floor_height * static_cast<float>(floor);
  const float upper = lower + layout.floor_height;
  const float aisle_x = layout.lines[0][1];
  const float x = aisle_x + GarageLayout::kAisleHalfWidth + GarageLayout::kRampWidth / 2;
  const float entry = layout.lines[1][0];
  const float exit = layout.lines[1][2];
  const float run = exit - entry - 2 * kHalfLanding;
  const auto add_slab = [&](float from, float to, float elevation, float slope) {
    world.boxes.push_back(
        {.base = {x, (from + to) / 2, elevation - GarageLayout::kSlabThickness},
         .size = {to - from, GarageLayout::kRampWidth, GarageLayout::kSlabThickness},
         .yaw = kPi / 2,
         .slope = slope,
         .has_bottom = true,
         .is_floor = true});
  };
  add_slab(entry + kHalfLanding, exit - kHalfLanding, (lower + upper) / 2,
           layout.floor_height / run);
  add_slab(entry - kHalfLanding, entry + kHalfLanding, upper, 0);
  add_slab(exit - kHalfLanding, layout.lines[1].back() + kHalfLanding, upper, 0);
  const std::array<Eigen::Vector3f, 6> vertices{{{aisle_x, entry, lower},
                                                 {x, entry, lower},
                                                 {x, entry + kHalfLanding, lower},
                                                 {x, exit - kHalfLanding, upper},
                                                 {x, exit, upper},
                                                 {aisle_x, exit, upper}}};
  const int junctions_per_floor = 2 * static_cast<int>(layout.lines[1].size());
  world.roads.push_back(make_polyline_road(vertices, floor * junctions_per_floor + 1,
                                           (floor + 1) * junctions_per_floor + 5, 2.5F));
}

struct RackLayout {
  static constexpr float kDepth = 1.1F;
  static constexpr float kBayWidth = 2.8F;

  int bay_count;
  int level_count;
  float level_height;
};

/// Uprights, beams and pallet slots along +x from `start`, which is on the rack's centre line.
void add_rack(World& world, const RackLayout& layout, const Eigen::Vector2f& start) {
  constexpr float kBayWidth = RackLayout::kBayWidth;
  const float length = kBayWidth * static_cast<float>(layout.bay_count);
  for (const float y : {start.y() - RackLayout::kDepth / 2, start.y() + RackLayout::kDepth / 2}) {
    for (const float x : make_even_lines(start.x(), kBayWidth, layout.bay_count + 1))
      add_closed_box(world, {x, y, 0},
                     {0.1F, 0.08F, layout.level_height * static_cast<float>(layout.level_count)});
    for (const float z :
         make_even_lines(layout.level_height, layout.level_height, layout.level_count - 1))
      add_closed_box(world, {start.x() + length / 2, y, z - 0.12F}, {length, 0.06F, 0.12F});
  }
  for (const float x :
       make_even_lines(start.x() + kBayWidth / 4, kBayWidth / 2, 2 * layout.bay_count)) {
    for (const float z : make_even_lines(0, layout.level_height, layout.level_count))
      world.pallet_slots.push_back({.base = {x, start.y(), z},
                                    .size = {1.2F, 1.2F, layout.level_height - 0.25F},
                                    .has_bottom = z > 0});
  }
}

/// A kiosk, machine or crate of random size, clear of the roads, which run mid-way between the
/// lines of `columns`.
Box sample_hall_object(const Lattice& columns, float pitch, Random& random) {
  const float max_extent = pitch / 2 - 2.2F;
  const Eigen::Vector3f size{random.uniform(0.5F, max_extent), random.uniform(0.5F, max_extent),
                             random.uniform(0.8F, 3.5F)};
  Eigen::Vector3f base = Eigen::Vector3f::Zero();
  for (const int axis : {0, 1}) {
    base[axis] = columns.at(axis)[random.uniform_index(columns.at(axis).size())];
    base[axis] += random.uniform_symmetric(max_extent - size[axis] / 2);
  }
  return {.base = base, .size = size};
}

}  // namespace

World make_garage(int blocks, Random& random) {
  constexpr int kFloorCount = 4;
  constexpr float kPitch = GarageLayout::kAislePitch;
  GarageLayout layout{.lines = {},
                      .bay_count = 6 + 3 * blocks + random.uniform_index(8),
                      .bay_width = random.uniform(2.5F, 2.8F),
                      .bays_per_column = 2 + random.uniform_index(2),
                      .floor_height = random.uniform(2.9F, 3.5F),
                      .beam_depth = random.uniform(0.05F, 0.45F)};
  const int aisle_count = 3 + blocks / 4;
  const float aisle_length = layout.bay_width * static_cast<float>(layout.bay_count) + 10;
  layout.lines = {make_even_lines(kBuildingMargin + GarageLayout::kAisleHalfWidth, aisle_length, 2),
                  make_even_lines(kBuildingMargin + kPitch / 2, kPitch, aisle_count)};
  const Eigen::Vector2f slab(aisle_length + 2 * GarageLayout::kAisleHalfWidth,
                             kPitch * static_cast<float>(aisle_count));
  World world = make_shell(
      {slab.x() + GarageLayout::kRampWidth, slab.y(), kFloorCount * layout.floor_height}, random);
  for (int floor = 0; floor < kFloorCount; ++floor) {
    const float elevation = layout.floor_height * static_cast<float>(floor);
    add_lattice_roads(world, layout.lines, GarageLayout::kAisleHalfWidth, elevation,
                      2 * aisle_count * floor);
    add_garage_floor(world, layout, elevation);
    world.boxes.push_back({.base = {kBuildingMargin + slab.x() / 2, kBuildingMargin + slab.y() / 2,
                                    elevation + layout.floor_height - GarageLayout::kSlabThickness},
                           .size = {slab.x(), slab.y(), GarageLayout::kSlabThickness},
                           .has_bottom = true,
                           .is_floor = true});
    if (floor + 1 < kFloorCount) add_garage_ramp(world, layout, floor);
  }
  add_translation_symmetry(world, {0, 0, layout.floor_height});
  add_translation_symmetry(world, {0, kPitch, 0});
  return world;
}

World make_rack_aisles(int blocks, Random& random) {
  constexpr float kCrossAisleHalfWidth = 3.5F;
  const RackLayout layout{.bay_count = 6 + 3 * blocks + random.uniform_index(6),
                          .level_count = 3 + random.uniform_index(3),
                          .level_height = random.uniform(1.4F, 2)};
  const float half_width = random.uniform(1.3F, 1.9F);
  const float pitch = 2 * (half_width + RackLayout::kDepth + 0.15F);
  const int aisle_count = 3 + 2 * blocks;
  const float aisle_length =
      RackLayout::kBayWidth * static_cast<float>(layout.bay_count) + 2 * kCrossAisleHalfWidth;
  const Eigen::Vector3f size(
      aisle_length + 2 * kCrossAisleHalfWidth, pitch * static_cast<float>(aisle_count),
      layout.level_height * static_cast<float>(layout.level_count) + random.uniform(1, 3));
  World world = make_shell(size, random);
  const Lattice lines{make_even_lines(kBuildingMargin + kCrossAisleHalfWidth, aisle_length, 2),
                      make_even_lines(kBuildingMargin + pitch / 2, pitch, aisle_count)};
  add_lattice_roads(world, lines, half_width);
  for (const float aisle : lines[1]) {
    for (const float side : {-1.F, 1.F})
      add_rack(world, layout,
               {lines[0][0] + kCrossAisleHalfWidth,
                aisle + side * (half_width + RackLayout::kDepth / 2)});
  }
  add_translation_symmetry(world, {0, pitch, 0});
  add_translation_symmetry(world, {0, 2 * pitch, 0});
  add_rotation_symmetry(world, size);
  return world;
}

World make_hall(int blocks, Random& random) {
  const float pitch = random.uniform(8, 15);
  const std::array span_counts{2 + blocks + random.uniform_index(4),
                               2 + blocks / 2 + random.uniform_index(2)};
  const Eigen::Vector3f size(pitch * static_cast<float>(span_counts[0]),
                             pitch * static_cast<float>(span_counts[1]), random.uniform(5, 16));
  World world = make_shell(size, random);
  add_lattice_roads(world,
                    {make_even_lines(kBuildingMargin + pitch / 2, pitch, span_counts[0]),
                     make_even_lines(kBuildingMargin + pitch / 2, pitch, span_counts[1])},
                    2);
  const Lattice columns{make_even_lines(kBuildingMargin, pitch, span_counts[0] + 1),
                        make_even_lines(kBuildingMargin, pitch, span_counts[1] + 1)};
  const bool has_inner_columns = random.bernoulli(0.7F);
  const float column_width = random.uniform(0.4F, 1.1F);
  for (const float x : columns[0]) {
    add_closed_box(world, {x, kBuildingMargin + size.y() / 2, size.z() - 1.2F},
                   {0.4F, size.y(), 1.2F});
    for (const float y : columns[1]) {
      if (has_inner_columns || y == columns[1].front() || y == columns[1].back())
        add_closed_box(world, {x, y, 0}, {column_width, column_width, size.z()});
    }
  }
  const Eigen::Isometry3f rotation = add_rotation_symmetry(world, size);
  world.symmetries.push_back(rotation);  // As likely as the two translations together.
  add_translation_symmetry(world, {0, pitch, 0});
  const auto sample_count = [&](float max_per_span) {
    return static_cast<int>(random.uniform(0, max_per_span) *
                            static_cast<float>(span_counts[0] * span_counts[1]));
  };
  for (int count = sample_count(0.8F); count > 0; --count) {
    const Box object = sample_hall_object(columns, pitch, random);
    add_closed_box(world, object.base, object.size);
    add_closed_box(world, rotation * object.base, object.size);
  }
  // Only these objects break the symmetry.
  for (int count = sample_count(0.6F); count > 0; --count)
    world.boxes.push_back(sample_hall_object(columns, pitch, random));
  for (int count = sample_count(0.6F); count > 0; --count)
    world.pallet_slots.push_back(sample_hall_object(columns, pitch, random));
  return world;
}

}  // namespace polarloc::sim
