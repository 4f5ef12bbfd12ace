#include "train/score_training.hpp"

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/parallel.hpp"

namespace polarloc::train {

std::array<ScoreValidation, 2> train_score_model(bool is_radar, std::size_t episode_count,
                                                 const std::filesystem::path& file,
                                                 const ProgressCallback& on_progress) {
  std::vector<std::vector<ScoreSample>> episodes;
  if (is_radar) {
    episodes = simulate_radar_score_samples(RadarModel::shipped(), episode_count, on_progress);
  } else {
    const Model model = Model::shipped();
    for_each_ordered(
        episode_count, [&](std::size_t seed) { return simulate_score_samples(model, seed); },
        [&](std::size_t seed, const std::vector<ScoreSample>& samples) {
          episodes.push_back(samples);
          on_progress(seed + 1);
        });
  }
  std::vector<ScoreSample> training;
  std::vector<ScoreSample> held_out;
  for (std::size_t i = 0; i < episodes.size(); ++i)
    (i % 10 == 9 ? held_out : training).append_range(episodes[i]);

  std::array<ScoreValidation, 2> validations;
  std::string bytes;
  for (const ScoreScope scope : {ScoreScope::kGlobal, ScoreScope::kLocal}) {
    if (!std::ranges::contains(training, scope, &ScoreSample::scope))
      throw_error("{} episodes gave no hypothesis; simulate more", episode_count);
    const ScoreModel score_model = fit_score_model(training, scope);
    bytes.append(reinterpret_cast<const char*>(&score_model), kScoreModelBytes);
    ScoreValidation& validation = validations.at(std::to_underlying(scope));
    for (const ScoreSample& sample : held_out) {
      if (sample.scope != scope) continue;
      ++(sample.is_correct ? validation.correct_count : validation.incorrect_count);
      if (compute_sample_log_odds(score_model, sample) >= 0)
        ++(sample.is_correct ? validation.true_positive_count : validation.false_positive_count);
    }
  }
  write_file(file, bytes);
  return validations;
}

}  // namespace polarloc::train
