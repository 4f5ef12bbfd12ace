#include "tracking.hpp"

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

constexpr int kStartCount = 20;
/// Each start has this many scans, over 5 m.
constexpr int kScanCountPerStart = 8;
constexpr float kQuerySpacingMetres = 5.F / (kScanCountPerStart - 1);
constexpr double kFalseMetres = 1;

struct PosedScan {
  Description description;
  Eigen::Isometry3d T_world_sensor;
};

struct TrackingCounts {
  int localised_start_count = 0;
  int false_count = 0;
  int max_kidnapping_scan_count = 0;
  std::vector<double> metres = {};
  std::vector<double> degrees = {};
  std::vector<double> chi_squares = {};
};

std::vector<PosedScan> describe_scans(const Model& model, const sim::Sequence& sequence) {
  std::vector<PosedScan> scans;
  const auto describe = [&](std::size_t i) -> std::optional<PosedScan> {
    try {
      return PosedScan{model.describe(sequence.scan(i)), sequence.pose(i).cast<double>()};
    } catch (const Error&) {
      return std::nullopt;  // The sensor is inside an object.
    }
  };
  for_each_ordered(sequence.size(), describe,
                   [&](std::size_t /*i*/, const std::optional<PosedScan>& scan) {
                     if (scan) scans.push_back(*scan);
                   });
  return scans;
}

/// Returns the error in metres, or infinity without a pose.
double add_estimate(const PoseEstimate& estimate, const PosedScan& scan, TrackingCounts& counts) {
  if (!estimate.T_world_sensor) return INFINITY;
  const se3::Twist error = se3::log(estimate.T_world_sensor->inverse() * scan.T_world_sensor);
  if (estimate.state == TrackingState::kTracking) {
    counts.false_count += static_cast<int>(error.head<3>().norm() > kFalseMetres);
    counts.metres.push_back(error.head<3>().norm());
    counts.degrees.push_back(error.tail<3>().norm() / kDegree);
    counts.chi_squares.push_back(error.dot(estimate.covariance.ldlt().solve(error)));
  }
  return error.head<3>().norm();
}

/// One localizer is kidnapped from each start to the next, and a new one begins at each.
TrackingCounts run_starts(const Map& map, const std::vector<std::vector<PosedScan>>& starts) {
  TrackingCounts counts;
  TrackingCounts kidnapped_counts;
  Localizer kidnapped(map);
  Stamp stamp{};
  for (const std::vector<PosedScan>& scans : starts) {
    Localizer localizer(map);
    bool is_localised = false;
    int wrong_count = 0;
    for (const PosedScan& scan : scans) {
      stamp.time += std::chrono::milliseconds(100);
      const PoseEstimate estimate = localizer.update(stamp, scan.description);
      is_localised |= add_estimate(estimate, scan, counts) <= kFalseMetres &&
                      estimate.state == TrackingState::kTracking;
      const double error =
          add_estimate(kidnapped.update(stamp, scan.description), scan, kidnapped_counts);
      wrong_count += static_cast<int>(std::isfinite(error) && error > 3 * kFalseMetres);
    }
    counts.localised_start_count += static_cast<int>(is_localised);
    counts.max_kidnapping_scan_count = std::max(counts.max_kidnapping_scan_count, wrong_count + 1);
  }
  counts.false_count += kidnapped_counts.false_count;
  return counts;
}

TrackingCounts run_world(const Model& model, sim::WorldKind kind, std::uint64_t seed) {
  const sim::WorldProfile& profile = sim::get_world_profile(kind);
  const sim::World world = sim::make_world(kind, seed);
  const sim::Rig rig =
      profile.setting == sim::Setting::kRoad ? make_default_pass().rig : make_robot_rig();
  const float spacing = (profile.min_spacing + profile.max_spacing) / 2;
  sim::Route route{seed, 160 * spacing, spacing, 0};
  Map map = Map::in_memory(model);
  for (const auto& [description, pose] :
       describe_scans(model, {world, {}, sim::plan_route(world, route), rig, 1}))
    map.add({.id = std::ssize(map), .T_world_sensor = pose}, description);

  Random random(seed);
  route.spacing = kQuerySpacingMetres;
  std::vector<std::vector<PosedScan>> starts;
  for (int i = 0; i < kStartCount; ++i) {
    route.lane = random.uniform_symmetric(1.5F * profile.lane);
    route.reversed = random.bernoulli(0.5F);
    const std::vector<sim::Waypoint> waypoints = sim::plan_route(world, route);
    const auto first =
        waypoints.begin() + random.uniform_index(waypoints.size() - kScanCountPerStart);
    starts.push_back(describe_scans(
        model,
        {world, {.seed = 1, .cars_changed = 0.3F}, {first, first + kScanCountPerStart}, rig, 0.1}));
  }
  return run_starts(map, starts);
}

}  // namespace

void measure_tracking(const Model& model, const RobustnessOptions& options) {
  fmt::print(
      "| World | Starts localised | Scans to notice a kidnapping | False | Metres | Degrees | χ² "
      "|\n"
      "|---|--:|--:|--:|--:|--:|--:|\n");
  using enum sim::WorldKind;
  for (const sim::WorldKind kind :
       {kTown, kSuburb, kForest, kCanopy, kOrchard, kOffice, kWarehouse, kGarage, kMixed}) {
    const std::string_view name = sim::get_world_profile(kind).name;
    if (!name.contains(options.only)) continue;
    TrackingCounts counts = run_world(model, kind, options.seed);
    const auto format_median = [](std::vector<double>& values) {
      return values.empty() ? "" : fmt::format("{:.3g}", median(values));
    };
    fmt::print("| {} | {} of {} | {} | {} | {} | {} | {} |\n", name, counts.localised_start_count,
               kStartCount, counts.max_kidnapping_scan_count, counts.false_count,
               format_median(counts.metres), format_median(counts.degrees),
               format_median(counts.chi_squares));
    std::fflush(stdout);
  }
}

}  // namespace polarloc::bench
