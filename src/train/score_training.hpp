#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <vector>

#include "polarloc/radar.hpp"
#include "verification/score_model.hpp"

namespace polarloc::train {

/// One hypothesis of a simulated query.
struct ScoreSample {
  ScoreScope scope;
  bool is_correct;
  std::vector<ScoreFeatures> features;  ///< One for each competitor.
  float weight = 1;                     ///< In the fit of the global model.
  float local_weight = 1;
};

/// Maps the first pass of a simulated episode, and verifies the scans of its second.
std::vector<ScoreSample> simulate_score_samples(const Model& model, std::uint64_t episode_seed);

/// Gets the number of finished episodes.
using ProgressCallback = std::function<void(std::size_t)>;

/// The samples of each episode, with radar queries. All episodes share one map, since a radar
/// query has many candidates, and the best false one grows stronger with the map's size.
std::vector<std::vector<ScoreSample>> simulate_radar_score_samples(
    const RadarModel& model, std::size_t episode_count, const ProgressCallback& on_progress);

/// The log-odds against the strongest competitor.
float compute_sample_log_odds(const ScoreModel& model, const ScoreSample& sample);

/// Minimises a cost-weighted logistic loss with Adam. Deterministic.
ScoreModel fit_score_model(std::span<const ScoreSample> all_samples, ScoreScope scope);

/// The numbers of episodes that the built-in models were fitted to.
inline constexpr std::size_t kDefaultEpisodeCount = 2400;
inline constexpr std::size_t kDefaultRadarEpisodeCount = 1200;

/// Counts of hypotheses, and of those that a model accepts at the default threshold.
struct ScoreValidation {
  std::size_t correct_count = 0;
  std::size_t true_positive_count = 0;
  std::size_t incorrect_count = 0;
  std::size_t false_positive_count = 0;
};

/// Simulates episodes on all threads, fits a model for each scope to nine in ten of them, and
/// writes those to `file`. Returns their results on the others.
std::array<ScoreValidation, 2> train_score_model(bool is_radar, std::size_t episode_count,
                                                 const std::filesystem::path& file,
                                                 const ProgressCallback& on_progress);

}  // namespace polarloc::train
