#include "radar.hpp"

#include <fmt/format.h>

#include "cases.hpp"
#include "core/lie_group.hpp"
#include "core/median.hpp"
#include "core/parallel.hpp"
#include "polarloc/error.hpp"
#include "polarloc/localizer.hpp"
#include "sim/sequence.hpp"

namespace polarloc::bench {
namespace {

constexpr float kMappedRouteMetres = 1100;
constexpr float kMappedSpacingMetres = 3;
constexpr double kWorldSpacingMetres = 10'000;
constexpr std::size_t kStartCountPerWorld = 12;
/// Each start has this many scans, over 20 m.
constexpr std::size_t kRadarScanCountPerStart = 11;
constexpr float kRadarScanSpacingMetres = 2;
constexpr double kFalseRadarMetres = 2;
constexpr sim::Visit kQueryVisit{.seed = 1, .cars_changed = 0.3F};

struct RadarCase {
  std::string name;
  std::function<sim::Radar(Random&)> sample_radar;  ///< For each start.
};

/// Coarser and noisier than any radar in training.
sim::Radar make_unfamiliar(sim::Radar radar) {
  radar.beam *= 1.8F;
  radar.range_resolution *= 2;
  radar.gain -= 9;
  radar.false_alarms *= 3;
  radar.azimuths = 240;
  radar.noise_floor = 50;
  return radar;
}

std::vector<RadarCase> list_radar_cases() {
  std::vector<RadarCase> cases;
  for (const auto& [name, kind] :
       {std::pair<std::string, RadarKind>("Scanning", RadarKind::kScanning),
        {"4D", RadarKind::k4d},
        {"Single-chip", RadarKind::kChip}}) {
    const sim::Radar typical = sim::make_typical_radar(kind);
    cases.push_back({name + ", heavy snow", [=](Random&) { return sim::apply_snow(typical, 1); }});
    cases.push_back({name + ", unfamiliar", [=](Random&) { return make_unfamiliar(typical); }});
    cases.push_back({name + ", a random one for each start",
                     [=](Random& random) { return sim::sample_radar(typical.kind, random); }});
  }
  return cases;
}

sim::World make_street_world(std::uint64_t seed, std::size_t index) {
  return sim::make_world(static_cast<sim::WorldKind>(index % sim::kStreetKindCount), seed + index);
}

Eigen::Isometry3d to_map_frame(std::size_t world_index, const Eigen::Isometry3f& T_world_sensor) {
  return Eigen::Translation3d(kWorldSpacingMetres * static_cast<double>(world_index), 0, 0) *
         T_world_sensor.cast<double>();
}

/// The first five worlds are mapped, and the next five are not. Further worlds fill the map, and
/// are scanned with a cheaper LiDAR.
Map build_radar_map(const Model& model, std::uint64_t seed, std::size_t place_count) {
  Map map = Map::in_memory(model);
  for (std::size_t index = 0; index < sim::kStreetKindCount || map.size() < place_count; ++index) {
    if (index / sim::kStreetKindCount == 1) continue;
    const bool is_queried = index < sim::kStreetKindCount;
    const sim::World world = make_street_world(seed, index);
    const sim::Lidar filler{
        .beams = 16, .columns = 450, .lowest = -15 * kDegree, .highest = 15 * kDegree};
    const sim::Sequence pass(world, {}, {1, kMappedRouteMetres, kMappedSpacingMetres},
                             is_queried ? make_default_pass().rig.lidar : filler);
    for_each_ordered(
        pass.size(), [&](std::size_t i) { return model.describe(pass.scan(i)); },
        [&](std::size_t i, const Description& description) {
          map.add({.id = std::ssize(map), .T_world_sensor = to_map_frame(index, pass.pose(i))},
                  description);
        });
  }
  return map;
}

struct RadarCounts {
  int localised_count = 0;
  int false_count = 0;
  std::vector<double> metres = {};
  std::vector<double> chi_squares = {};

  void add_counts(const RadarCounts& other) {
    localised_count += other.localised_count;
    false_count += other.false_count;
    metres.append_range(other.metres);
    chi_squares.append_range(other.chi_squares);
  }
};

/// A new localizer, with no odometry, from the scan `first` on.
RadarCounts run_radar_start(const Map& map, const RadarModel& model, const sim::Sequence& pass,
                            std::size_t world_index, std::size_t first, const sim::Radar& radar) {
  constexpr std::array kPlanarAxes{0, 1, 5};
  RadarCounts counts;
  Localizer localizer(map);
  for (std::size_t i = first; i < first + kRadarScanCountPerStart; ++i) {
    const Stamp stamp{std::chrono::round<Time>(std::chrono::duration<double>(pass.time(i)))};
    const PoseEstimate estimate = localizer.update(stamp, model.describe(pass.scan(i, radar)));
    if (estimate.state != TrackingState::kTracking || !estimate.T_world_sensor) continue;
    const Eigen::Vector3d error =
        se3::log(estimate.T_world_sensor->inverse() *
                 to_map_frame(world_index, pass.pose(i, radar)))(kPlanarAxes);
    if (error.head<2>().norm() > kFalseRadarMetres) {
      ++counts.false_count;
      continue;
    }
    counts.localised_count = 1;
    counts.metres.push_back(error.head<2>().norm());
    counts.chi_squares.push_back(error.dot(
        Eigen::Matrix3d(estimate.covariance(kPlanarAxes, kPlanarAxes)).inverse() * error));
  }
  return counts;
}

RadarCounts run_radar_case(const Map& map, const RadarModel& model, const RadarCase& radar_case,
                           std::uint64_t seed) {
  RadarCounts counts;
  for (std::size_t index = 0; index < 2 * sim::kStreetKindCount; ++index) {
    const sim::World world = make_street_world(seed, index);
    const bool is_mapped = index < sim::kStreetKindCount;
    for (const bool is_reversed : {false, true}) {
      if (is_reversed && !is_mapped) break;
      const sim::Sequence pass(world, kQueryVisit,
                               {.seed = 1,
                                .length = kMappedRouteMetres,
                                .spacing = kRadarScanSpacingMetres,
                                .reversed = is_reversed},
                               {});
      const auto run_start = [&](std::size_t start) {
        Random random = Random(seed).fork(index).fork(2 * start + (is_reversed ? 1 : 0));
        const std::size_t first = random.uniform_index(pass.size() - kRadarScanCountPerStart);
        return run_radar_start(map, model, pass, index, first, radar_case.sample_radar(random));
      };
      for_each_ordered(
          kStartCountPerWorld / (is_mapped ? 2 : 4), run_start,
          [&](std::size_t /*start*/, const RadarCounts& start) { counts.add_counts(start); });
    }
  }
  return counts;
}

}  // namespace

void measure_radar(const RadarModel& model, const RobustnessOptions& options,
                   std::size_t place_count) {
  const Map map = build_radar_map(model.lidar(), options.seed, place_count);
  fmt::print(
      "{} places, {} starts in the map and {} outside it\n\n"
      "| Radar | Within 20 m | False | Metres | χ² |\n|---|--:|--:|--:|--:|\n",
      map.size(), kStartCountPerWorld * sim::kStreetKindCount,
      kStartCountPerWorld / 4 * sim::kStreetKindCount);
  for (const RadarCase& radar_case : list_radar_cases()) {
    if (!radar_case.name.contains(options.only)) continue;
    const RadarCounts counts = run_radar_case(map, model, radar_case, options.seed);
    const auto compute_median = [](const std::vector<double>& values) {
      return values.empty() ? NAN : median(values);
    };
    fmt::print("| {} | {} | {} | {:.2f} | {:.1f} |\n", radar_case.name, counts.localised_count,
               counts.false_count, compute_median(counts.metres),
               compute_median(counts.chi_squares));
    std::fflush(stdout);
  }
}

}  // namespace polarloc::bench
