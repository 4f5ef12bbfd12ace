#include "robustness.hpp"

#include <fmt/format.h>

#include "cases.hpp"
#include "core/parallel.hpp"
#include "eval/protocols.hpp"
#include "eval/scores.hpp"
#include "polarloc/error.hpp"
#include "sim/sequence.hpp"

namespace polarloc::bench {
namespace {

/// Queries are this many map spacings apart, so that they fall everywhere between places.
constexpr float kQuerySpacing = 2.3F;

/// Simulates and describes the scans of a pass.
eval::DescribedScans describe_pass(const Model& model, const sim::World& world,
                                   const sim::Visit& visit, const Pass& pass,
                                   const std::vector<sim::Waypoint>& waypoints) {
  const sim::Scene scene(world, visit);
  eval::DescribedScans described;
  using PosedScan = std::optional<std::pair<Eigen::Isometry3d, Description>>;
  const auto describe_scan = [&](std::size_t i) -> PosedScan {
    Random random = Random(world.seed).fork(visit.seed).fork(i);
    const sim::SimulatedScan simulated =
        sim::simulate_scan(world, scene, pass.rig, waypoints[i], random);
    try {
      return std::pair(simulated.T_world_sensor.cast<double>(),
                       model.describe(simulated.scan, pass.options));
    } catch (const Error&) {
      return std::nullopt;  // Far to the side of the road, it can be inside a van or a boulder.
    }
  };
  for_each_ordered(waypoints.size(), describe_scan,
                   [&](std::size_t /*i*/, const PosedScan& simulated) {
                     if (!simulated) return;
                     described.poses.push_back(simulated->first);
                     described.descriptions.push_back(simulated->second);
                   });
  return described;
}

std::vector<eval::Outcome> run_case(const Model& model, const Case& test_case,
                                    const RobustnessOptions& options) {
  std::vector<eval::Outcome> outcomes;
  std::uint64_t seed = options.seed;
  for (const sim::WorldKind kind : test_case.worlds) {
    const sim::World world = sim::make_world(kind, ++seed);
    std::vector<sim::Waypoint> mapped =
        sim::plan_route(world, {seed, test_case.length, test_case.spacing, test_case.map.lane});
    mapped.resize(mapped.size() / 2);
    std::vector<sim::Waypoint> queried =
        sim::plan_route(world, {seed, test_case.length, kQuerySpacing * test_case.spacing,
                                test_case.query.lane, test_case.reversed});
    if (test_case.from_next_row) {
      for (sim::Waypoint& waypoint : queried) waypoint.position.y() += world.row_spacing;
    }
    outcomes.append_range(eval::evaluate_localisation(
        eval::create_reference_sequence(model,
                                        describe_pass(model, world, {}, test_case.map, mapped)),
        eval::create_reference_sequence(
            model, describe_pass(model, world, test_case.visit, test_case.query, queried)),
        {.radius = test_case.revisit_metres}));
  }
  return outcomes;
}

/// One sequence through 80 worlds, for 250 m in each: too short to get round a block.
std::vector<eval::Outcome> run_without_loops(const Model& model, const RobustnessOptions& options) {
  constexpr int kWorldCount = 80;
  constexpr double kWorldSpacingMetres = 10'000;
  eval::DescribedScans sequence;
  Pass pass = make_default_pass();
  pass.rig.lidar.beams = 32;
  for (int i = 0; i < kWorldCount; ++i) {
    const std::uint64_t seed = options.seed + 100 + i;
    const sim::World world = sim::make_world(static_cast<sim::WorldKind>(i % 5), seed, 2);
    const eval::DescribedScans world_scans =
        describe_pass(model, world, {}, pass, sim::plan_route(world, {seed, 250, 5}));
    for (const Eigen::Isometry3d& pose : world_scans.poses)
      sequence.poses.push_back(Eigen::Translation3d(i * kWorldSpacingMetres, 0, 0) * pose);
    sequence.descriptions.append_range(world_scans.descriptions);
  }
  return eval::evaluate_loops(eval::create_reference_sequence(model, std::move(sequence)));
}

void print_row(const std::string& name, const eval::Scores& scores) {
  const auto format_field = [](std::optional<double> value, int decimals) {
    return value ? fmt::format("{:.{}f}", *value, decimals) : "";
  };
  const auto recall = [&](double value) {
    return scores.revisit_count > 0 ? format_field(value, 3) : "";
  };
  fmt::print("| {} | {} | {} | {} | {} | {} | {:.2f} | {} | {} | {} |\n", name, scores.query_count,
             scores.revisit_count, recall(scores.descriptor_recall.at(1)), recall(scores.recall),
             scores.false_match_count, scores.highest_false_score,
             format_field(scores.median_metres, 3), format_field(scores.median_degrees, 2),
             format_field(scores.median_chi_square, 1));
  std::fflush(stdout);
}

}  // namespace

void measure_robustness(const Model& model, const RobustnessOptions& options) {
  fmt::print(
      "| Case | Queries | Revisits | Recall@1 | Recall | False | Top false score | Metres | "
      "Degrees | χ² |\n"
      "|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n");
  const auto is_selected = [&](const std::string& name) { return name.contains(options.only); };
  for (const Case& test_case : list_robustness_cases()) {
    if (is_selected(test_case.name))
      print_row(test_case.name, eval::compute_scores(run_case(model, test_case, options)));
  }
  if (const std::string name = "20 km with no loop"; is_selected(name))
    print_row(name, eval::compute_scores(run_without_loops(model, options)));
}

}  // namespace polarloc::bench
