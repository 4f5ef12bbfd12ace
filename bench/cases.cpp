#include "cases.hpp"

#include <fmt/format.h>

#include "sim/rig_sampling.hpp"

namespace polarloc::bench {
namespace {

using enum sim::WorldKind;

void set_beams(Pass& pass, int beams, float lowest_degrees, float highest_degrees) {
  pass.rig.lidar.beams = beams;
  pass.rig.lidar.lowest = lowest_degrees * kDegree;
  pass.rig.lidar.highest = highest_degrees * kDegree;
}

/// A second of a forward-looking sensor whose pattern never repeats.
void set_wedge(Pass& pass) {
  set_beams(pass, 64, -35, 35);
  pass.rig.lidar.field = 70 * kDegree;
  pass.rig.lidar.pattern = sim::ScanPattern::kScattered;
  pass.rig.lidar.range = 150;
}

class CaseList {
 public:
  /// Adds the default case, for the caller to modify: reversed, in the other lane, on another
  /// visit.
  Case& add(std::string name) {
    return all.emplace_back(Case{.name = std::move(name),
                                 .worlds = {kTown, kSuburb, kCampus, kForest, kOffRoad},
                                 .map = make_default_pass(),
                                 .query = make_default_pass(),
                                 .visit = {.seed = 1, .cars_changed = 0.3F}});
  }

  /// The same, with `modify` applied to both passes.
  template <typename Modify>
  Case& add(std::string name, const Modify& modify) {
    Case& added = add(std::move(name));
    modify(added.map);
    modify(added.query);
    return added;
  }

  /// Three worlds of `kind`, with its typical spacing and lane, and `rig` on both passes.
  Case& add(std::string name, sim::WorldKind kind, const sim::Rig& rig) {
    const sim::WorldProfile& profile = sim::get_world_profile(kind);
    Case& added = add(std::move(name), [&](Pass& pass) {
      pass.rig = rig;
      pass.lane = 0.8F * profile.lane;
    });
    added.worlds = {kind, kind, kind};
    added.spacing = (profile.min_spacing + profile.max_spacing) / 2;
    added.length = 230 * added.spacing;
    added.revisit_metres = profile.place_radius;
    return added;
  }

  std::vector<Case> all;
};

void add_viewpoints(CaseList& cases) {
  cases.add("Reverse, 64 beams");
  Case& blocked = cases.add("Reverse, 3.5 m aside, rear 60° blocked");
  for (Pass* pass : {&blocked.map, &blocked.query}) {
    pass->lane = 1.75F;
    pass->rig.blind_from = kPi;
    pass->rig.blind_width = 60 * kDegree;
  }
  const Case base = blocked;
  for (const float offset : {0.F, 2.F, 4.F, 8.F}) {
    Case& shifted = cases.all.emplace_back(base);
    shifted.name = fmt::format("The same, {} m aside", offset);
    shifted.map.lane = shifted.query.lane = offset / 2;
    shifted.revisit_metres = std::max(5.F, offset + 2);
  }
  cases.add("Map from 1.8 m up, query from 0.4 m").query.rig.lidar.height = 0.4F;
  Pass& handheld = cases.add("Handheld, 32 beams, tilted up to 30°").query;
  set_beams(handheld, 32, -22.5F, 22.5F);
  handheld.rig.sway = 25 * kDegree;
  cases.add("Hills").worlds = {kOffRoad, kForest, kOffRoad, kOffRoad, kOffRoad};
  Pass& inverted = cases.add("z down, given as --up").query;
  inverted.rig.T_sensor_output = Eigen::AngleAxisf(kPi, Eigen::Vector3f::UnitX());
  inverted.options.up = {0, 0, -1};
}

void add_sensors(CaseList& cases) {
  set_beams(cases.add("Map from 64 beams, query from 16").query, 16, -15, 15);
  Case& dense = cases.add("Map from 128 beams, query from 32");
  set_beams(dense.map, 128, -25, 15);
  set_beams(dense.query, 32, -30, 11);
  cases.add("Thinned to 3,000 points", [](Pass& pass) { pass.rig.max_points = 3000; });
  cases.add("Skewed by up to 1 m and 3° in a turn", [](Pass& pass) { pass.rig.skew = 1; });
  cases.add("Ground removed", [](Pass& pass) { pass.rig.lidar.sees_ground = false; });
  cases.add("Range cut to 25 m", [](Pass& pass) { pass.rig.crop = 25; });
  cases.add("Mid-360 pattern, -7° to 52°, 20,000 rays",
            [](Pass& pass) { pass.rig.lidar = sim::make_mid360_lidar(); });
  Case& wedges = cases.add("70° wedge, same direction", set_wedge);
  wedges.reversed = false;
  set_wedge(cases.add("70° wedge, reverse, in a 360° map").query);
}

void add_scenes(CaseList& cases) {
  cases.add("Most cars changed, leaves fallen").visit = {
      .seed = 1, .cars_changed = 0.9F, .leaves = 0};
  for (const auto& [name, kind] :
       {std::pair("Office", kOffice), std::pair("Warehouse", kWarehouse)}) {
    Case& indoors = cases.add(fmt::format("{}, 32 beams, --indoor", name));
    indoors.worlds = {kind, kind, kind};
    indoors.length = 160;
    indoors.spacing = 0.7F;
    indoors.revisit_metres = 1.5F;
    for (Pass* pass : {&indoors.map, &indoors.query}) {
      set_beams(*pass, 32, -22.5F, 22.5F);
      pass->rig.lidar.height = 0.8F;
      pass->rig.traffic = false;
      pass->lane = 0.25F;
      pass->options.indoor = true;
    }
    Case automatic = indoors;
    automatic.name = fmt::format("{}, without --indoor", name);
    automatic.map.options = automatic.query.options = {};
    cases.all.push_back(automatic);
  }
}

void add_outliers(CaseList& cases) {
  for (const float percent : {0.5F, 5.F})
    cases.add(fmt::format("Dust or flakes in {} % of rays", percent)).query.rig.lidar.dust =
        percent / 100;
  cases.add("Wet road, 30 % of the ground mirrored").query.rig.lidar.wetness = 0.3F;
  cases.add("Points in random order").query.rig.shuffled = true;
  cases.add("Keyframes of 2,000 voxel centroids", [](Pass& pass) {
    pass.rig.voxel_size = 0.5F;
    pass.rig.max_points = 2000;
  });
  for (const auto& [name, companion] : {std::pair("Truck alongside", sim::Companion::kTruck),
                                        std::pair("Deck below the sensor", sim::Companion::kDeck),
                                        std::pair("Person following", sim::Companion::kPerson)}) {
    Case& added = cases.add(name);
    added.map.rig.companion = added.query.rig.companion = companion;
    added.reversed = false;
  }
}

void add_vegetation(CaseList& cases) {
  sim::Rig tilting{.lidar = sim::make_tilting_lidar(250), .sway = 3 * kDegree, .voxel_size = 0.05F};
  tilting.lidar.height = 0.6F;
  sim::Rig keyframes{.lidar = sim::make_mid360_lidar(),
                     .sway = 2 * kDegree,
                     .voxel_size = 0.4F,
                     .max_points = 2000};
  keyframes.lidar.height = 0.8F;
  cases.add("Closed canopy, 32 beams", kCanopy, make_robot_rig());
  cases.add("Closed canopy, Mid-360 keyframes", kCanopy, keyframes);
  cases.add("Park, tilting scanner, leaves fallen", kPark, tilting).visit.leaves = 0;
  cases.add("Orchard, Mid-360 keyframes", kOrchard, keyframes);
  for (const auto& [name, kind] :
       {std::pair("Orchard", kOrchard), std::pair("Vineyard", kVineyard)}) {
    Case& next_row =
        cases.add(fmt::format("{}, Mid-360 keyframes, from the next row", name), kind, keyframes);
    next_row.from_next_row = true;
    next_row.length = 600;
    next_row.revisit_metres = 5.5F;
  }
}

void add_repeated_structure(CaseList& cases) {
  const sim::Rig car = make_default_pass().rig;
  sim::Rig cropped = car;
  cropped.crop = 25;
  cases.add("Hedge-lined bends, range cut to 25 m", kHedgerow, cropped);
  cases.add("Highway with identical overpasses", kHighway, car).length = 1200;
  cases.add("Garage floors, 30 % of cars changed", kGarage, car).length = 700;
  cases.add("Racks, 30 % of pallets changed", kRacks, make_robot_rig()).length = 400;
  cases.add("Symmetric hall", kHall, make_robot_rig());
  cases.add("Tunnel", kTunnel, car);
  cases.add("Mixed route through buildings, without --indoor", kMixed, make_robot_rig()).length =
      500;
}

}  // namespace

sim::Rig make_robot_rig() {
  return {.lidar = {.beams = 32,
                    .lowest = -22.5F * kDegree,
                    .highest = 22.5F * kDegree,
                    .height = 0.8F},
          .sway = kDegree,
          .traffic = false};
}

Pass make_default_pass() {
  return {.rig = {.lidar = {.lowest = -24 * kDegree, .highest = 8 * kDegree}, .sway = kDegree},
          .lane = 1.25F,
          .options = {}};
}

std::vector<Case> list_robustness_cases() {
  CaseList cases;
  add_viewpoints(cases);
  add_sensors(cases);
  add_scenes(cases);
  add_outliers(cases);
  add_vegetation(cases);
  add_repeated_structure(cases);
  return cases.all;
}

}  // namespace polarloc::bench
