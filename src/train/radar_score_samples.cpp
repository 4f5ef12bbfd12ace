#include "core/parallel.hpp"
#include "sim/episode.hpp"
#include "train/score_queries.hpp"

namespace polarloc::train {
namespace {

using enum sim::WorldKind;
/// Its length shares no factor with the number of radar kinds, or with the held-out tenth.
constexpr std::array kRadarWorldCycle{kTown,   kSuburb, kCampus,  kForest,  kHedgerow,
                                      kSuburb, kTown,   kHighway, kOffRoad, kCampus,
                                      kSuburb, kPark,   kTunnel};
constexpr double kEpisodeSpacingMetres = 10'000;
/// Above every seed of a LiDAR episode.
constexpr std::uint64_t kFirstRadarSeed = std::uint64_t{1} << 32;
constexpr std::array<std::size_t, 4> kRadarQueryIndices{0, 9, 17, 24};
constexpr std::size_t kMaxAccumulatedSweepCount = 7;

/// A false match weighs this much more, since users' maps offer more false candidates than this
/// one.
constexpr float kLargeMapWeight = 2;

struct RadarEpisode {
  sim::WorldKind kind;
  std::vector<PosedScan> mapped;
  std::vector<std::vector<PosedScan>> queries;  ///< Each ends with the scan that is verified.
};

RadarEpisode simulate_radar_episode(const RadarModel& model, std::size_t index) {
  const sim::Episode episode = sim::sample_episode(
      kFirstRadarSeed + index, kRadarWorldCycle[index % kRadarWorldCycle.size()]);
  Random random = Random(index).fork(2);
  const Eigen::Translation3d T_map_world(kEpisodeSpacingMetres * static_cast<double>(index), 0, 0);
  RadarEpisode result{episode.kind,
                      ScanSimulator{model.lidar(), {}}.describe_scans(episode.mapped, 0, SIZE_MAX,
                                                                      2 + random.uniform_index(2)),
                      {}};
  for (PosedScan& scan : result.mapped) scan.T_world_sensor = T_map_world * scan.T_world_sensor;

  sim::Radar radar = sim::sample_radar(static_cast<RadarKind>(index % 3), random);
  // A short range is the likeliest cause of a false match, since little is seen.
  if (radar.kind != RadarKind::kScanning && random.bernoulli(0.25F))
    radar.range = random.uniform(10, 30);
  sim::Radar level_radar = radar;
  level_radar.pitch = 0;
  for (const std::size_t last : kRadarQueryIndices) {
    const std::size_t earlier_count =
        random.bernoulli(0.5F) ? 0 : 1 + random.uniform_index(kMaxAccumulatedSweepCount);
    std::vector<PosedScan> scans;
    try {
      for (std::size_t i = last - std::min(last, earlier_count); i <= last; ++i) {
        scans.push_back({model.describe(episode.query.scan(i, radar)),
                         T_map_world * episode.query.pose(i, level_radar).cast<double>()});
      }
      result.queries.push_back(std::move(scans));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a radar can detect nothing
    }
  }
  return result;
}

}  // namespace

std::vector<std::vector<ScoreSample>> simulate_radar_score_samples(
    const RadarModel& model, std::size_t episode_count, const ProgressCallback& on_progress) {
  PlaceDatabase places(std::make_unique<Store>(std::nullopt, model.lidar().onnx()), model.lidar());
  std::vector<RadarEpisode> episodes;
  std::int64_t next_id = 0;
  Random pose_random(1);
  for_each_ordered(
      episode_count, [&](std::size_t index) { return simulate_radar_episode(model, index); },
      [&](std::size_t index, const RadarEpisode& episode) {
        std::vector<Map::Entry> entries;
        entries.reserve(episode.mapped.size());
        for (const auto& [description, pose] : episode.mapped)
          entries.push_back(
              {{.id = next_id++, .T_world_sensor = pose * draw_pose_noise(0.02F, pose_random)},
               description});
        places.add(entries);
        episodes.push_back({episode.kind, {}, episode.queries});
        on_progress((index + 1) / 2);
      });

  std::vector<std::vector<ScoreSample>> samples;
  const auto verify_episode = [&](std::size_t index) {
    Random random = Random(index).fork(3);
    std::vector<ScoreSample> episode_samples;
    for (const std::vector<PosedScan>& scans : episodes[index].queries) {
      // A small map has weaker competitors, which must not make a false match look distinct.
      QueryOptions retrieval{.radius = kEpisodeSpacingMetres * random.log_uniform(0.5F, 30)};
      if (random.bernoulli(0.4F))
        retrieval.near = scans.back().T_world_sensor.translation().head<2>();
      add_query_samples(places, scans, random, episode_samples, retrieval);
      add_step_samples(scans, random, episode_samples);
    }
    for (ScoreSample& sample : episode_samples) {
      sample.local_weight = sample.is_correct ? 1 : kLargeMapWeight;
      sample.weight = sample.local_weight * get_world_weight(episodes[index].kind);
    }
    return episode_samples;
  };
  for_each_ordered(episode_count, verify_episode,
                   [&](std::size_t index, const std::vector<ScoreSample>& episode_samples) {
                     samples.push_back(episode_samples);
                     on_progress((episode_count + index + 1) / 2);
                   });
  return samples;
}

}  // namespace polarloc::train
