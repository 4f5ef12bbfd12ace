#include "map/map_query.hpp"
#include "sim/episode.hpp"
#include "train/score_queries.hpp"
#include "verification/lidar_statistics.hpp"

namespace polarloc::train {
namespace {

constexpr std::size_t kAccumulatedScanCount = 6;
/// The samples of one episode are correlated, so few queries of many episodes teach the most.
constexpr std::array<std::size_t, 4> kQueryIndices{1, 8, 16, 23};

/// As a map of format 1 stores it.
Description remove_detail(const Description& description) {
  auto data = std::make_shared<Description::Data>(description.data());
  data->geometry.detail.clear();
  return Description(data);
}

/// Buildings are built to the same plan, but vegetation never grows the same twice.
bool can_have_twin(sim::WorldKind kind) {
  using enum sim::WorldKind;
  return !std::ranges::contains(
      std::array{kForest, kOffRoad, kCanopy, kPark, kOrchard, kVineyard, kHedgerow}, kind);
}

/// Maps the first pass. So that look-alike places compete, it may also map a twin of that pass with
/// other cars and pallets, or part of the query pass.
void build_map(const ScanSimulator& simulator, const sim::Episode& episode,
               std::vector<PosedScan> scans, std::size_t stride, Random& random,
               PlaceDatabase& places) {
  if (episode.is_revisit() && can_have_twin(episode.kind) && random.bernoulli(0.25F)) {
    const std::uint64_t visit_seed = random.bits();
    const sim::Sequence twin =
        episode.mapped.repeat_pass(visit_seed, random.bernoulli(0.3F) ? 0 : 1);
    for (const auto& [description, pose] : simulator.describe_scans(twin, 1, SIZE_MAX, stride))
      scans.push_back({description, Eigen::Translation3d(0, 1000, 0) * pose});
  } else if (!episode.is_revisit() && random.bernoulli(0.2F)) {
    scans.append_range(simulator.describe_scans(episode.query, 0, SIZE_MAX, 3));
  }
  const bool has_format_1 = random.bernoulli(0.12F);
  std::vector<Map::Entry> entries;
  entries.reserve(scans.size());
  for (const auto& [description, pose] : scans) {
    entries.push_back(
        {{.id = std::ssize(entries), .T_world_sensor = pose * draw_pose_noise(0.02F, random)},
         has_format_1 ? remove_detail(description) : description});
  }
  places.add(entries);
}

}  // namespace

std::vector<ScoreSample> simulate_score_samples(const Model& model, std::uint64_t episode_seed) {
  const sim::Episode episode = sim::sample_episode(episode_seed);
  Random random = Random(episode_seed).fork(1);
  const bool is_indoors = sim::get_world_profile(episode.kind).setting == sim::Setting::kIndoor;
  const ScanSimulator simulator{model, {.indoor = is_indoors && random.bernoulli(0.2F)}};
  PlaceDatabase places(std::make_unique<Store>(std::nullopt, model.onnx()), model);
  const std::size_t stride = 2 + random.uniform_index(3);
  const std::vector<PosedScan> mapped =
      simulator.describe_scans(episode.mapped, 0, SIZE_MAX, stride);
  build_map(simulator, episode, mapped, stride, random, places);

  std::vector<ScoreSample> samples;
  add_step_samples(
      std::span(mapped).first(std::min<std::size_t>(mapped.size(), 2 + random.uniform_index(8))),
      random, samples);
  for (const std::size_t index : kQueryIndices) {
    const std::size_t first =
        index - (random.bernoulli(0.25F) ? std::min(index, kAccumulatedScanCount) : 0);
    const std::vector<PosedScan> scans = simulator.describe_scans(episode.query, first, index + 1);
    if (!scans.empty()) add_query_samples(places, scans, random, samples);
    add_step_samples(scans, random, samples);
  }
  for (ScoreSample& sample : samples) {
    sample.weight = get_world_weight(episode.kind);
    // An unmapped exact twin cannot be decided, and would only teach distrust of perfect fits.
    if (!sample.is_correct && std::ranges::all_of(sample.features, is_exact_and_unique))
      sample.weight = 0;
  }
  return samples;
}

}  // namespace polarloc::train
