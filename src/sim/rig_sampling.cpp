#include "sim/rig_sampling.hpp"

#include <algorithm>
#include <array>

namespace polarloc::sim {
namespace {

struct Optics {
  int beams;
  float lowest_degrees;
  float highest_degrees;
};

constexpr std::array<Optics, 5> kCommonOptics{
    {{16, -15, 15}, {32, -30, 11}, {32, -25, 15}, {64, -25, 3}, {48, -22, 22}}};

constexpr int kMaxRayCount = 30'000;

Companion sample_companion(Setting setting, Random& random) {
  if (!random.bernoulli(0.15F)) return Companion::kNone;
  if (setting != Setting::kRoad || random.bernoulli(0.2F)) return Companion::kPerson;
  return random.bernoulli(0.6F) ? Companion::kTruck : Companion::kDeck;
}

}  // namespace

Rig sample_spinning_rig(Random& random) {
  const Optics optics =
      random.bernoulli(0.7F)
          ? kCommonOptics.at(random.uniform_index(kCommonOptics.size()))
          : Optics{16 + random.uniform_index(40), random.uniform(-35, -7), random.uniform(2, 52)};
  const bool wedge = random.bernoulli(0.04F);
  const float blocked = random.bernoulli(0.25F) ? random.uniform(20, 110) : 0;
  // Above about 800 columns a scan fills no more voxels nearby; 150 is a heavily thinned scan.
  return {.lidar = {.beams = optics.beams,
                    .columns = static_cast<int>(random.log_uniform(150, 800)),
                    .lowest = optics.lowest_degrees * kDegree,
                    .highest = optics.highest_degrees * kDegree,
                    .range = random.uniform(60, 130),
                    .noise = random.uniform(0.01F, 0.06F),
                    .dropout = random.log_uniform(0.02F, 0.5F),
                    .sees_ground = !random.bernoulli(0.15F),
                    .height = random.uniform(0.4F, 2.4F)},
          .crop = random.bernoulli(0.3F) ? random.uniform(20, 45) : 200,
          .sway = kDegree * (random.bernoulli(0.25F) ? random.uniform(5, 28) : 1.5F),
          .blind_from = wedge ? kPi : random.uniform_symmetric(kPi),
          .blind_width = (wedge ? random.uniform(230, 290) : blocked) * kDegree,
          .skew = random.bernoulli(0.4F) ? 1.F : 0.F};
}

Rig sample_car_rig(Random& random) {
  Lidar lidar = sample_spinning_rig(random).lidar;
  lidar.lowest = std::min(lidar.lowest, -20 * kDegree);
  lidar.sees_ground = true;
  lidar.height = random.uniform(1.6F, 2.1F);
  return {.lidar = lidar, .sway = kDegree};
}

Lidar make_mid360_lidar() {
  return {.beams = 40,
          .columns = 500,
          .lowest = -7 * kDegree,
          .highest = 52 * kDegree,
          .pattern = ScanPattern::kScattered,
          .range = 70};
}

Lidar make_tilting_lidar(int step_count) {
  return {.beams = step_count,
          .columns = 2 * step_count,
          .lowest = -60 * kDegree,
          .highest = 89 * kDegree,
          .field = 270 * kDegree,
          .pattern = ScanPattern::kTilting,
          .range = 30};
}

Rig sample_rig(WorldKind kind, Random& random) {
  const WorldProfile& profile = get_world_profile(kind);
  const bool on_road = profile.setting == Setting::kRoad;
  Rig rig = sample_spinning_rig(random);
  float keyframe_probability = 0.2F;
  if (random.bernoulli(on_road ? 0.12F : 0.35F)) {
    rig.lidar = make_mid360_lidar();
    rig.lidar.range = random.uniform(35, 70);
    keyframe_probability = 0.5F;
  } else if (random.bernoulli(on_road ? 0.02F : 0.15F)) {
    rig = {.lidar = make_tilting_lidar(120), .sway = 3 * kDegree};
  }
  rig.lidar.columns = std::min(rig.lidar.columns, kMaxRayCount / rig.lidar.beams);
  rig.lidar.height = random.uniform(0.4F, profile.max_height);
  rig.skew *= std::min(1.F, profile.speed / 8);
  if (random.bernoulli(keyframe_probability)) {
    rig.voxel_size = random.uniform(0.2F, on_road ? 0.8F : 0.5F);
    rig.max_points = static_cast<std::size_t>(random.log_uniform(1500, 5000));
  }
  rig.shuffled = random.bernoulli(0.2F);
  rig.companion = sample_companion(profile.setting, random);
  if (rig.companion == Companion::kDeck)
    rig.lidar.height = random.uniform(1.8F, profile.max_height);
  return rig;
}

Rig sample_weather(Rig rig, WorldKind kind, Random& random) {
  const bool on_road = get_world_profile(kind).setting == Setting::kRoad;
  if (random.bernoulli(0.2F)) rig.lidar.dust = random.log_uniform(0.001F, 0.05F);
  if (random.bernoulli(on_road ? 0.15F : 0.05F))
    rig.lidar.wetness = random.log_uniform(0.02F, 0.5F);
  return rig;
}

Visit sample_visit(Random random) {
  return {.seed = random.bits(),
          .cars_changed = random.uniform(),
          .leaves = random.bernoulli(0.75F) ? 1 : random.uniform()};
}

}  // namespace polarloc::sim
