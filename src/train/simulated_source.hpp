#pragma once

#include <map>
#include <memory>

#include "train/batch.hpp"
#include "train/recipe.hpp"

namespace polarloc::train {

/// Simulates batches in an endless series of worlds, none of which a `polarloc simulate` seed
/// gives. With `data.repeats`, each step samples from the most recent batches, and mirrors half of
/// them.
class SimulatedSource : public BatchSource {
 public:
  explicit SimulatedSource(Recipe recipe);

  Batch create_batch(int step) override;
  /// Pairs of views, divided evenly among one world of each kind.
  [[nodiscard]] Batch create_validation_set(int place_count) const override;
  [[nodiscard]] std::size_t count_scans() const override { return 0; }
  [[nodiscard]] std::string get_key() const override { return ""; }

 private:
  struct Environment;
  using Environments = std::vector<std::shared_ptr<const Environment>>;

  /// The worlds of a batch. Those that `environments_` already holds are reused.
  [[nodiscard]] Environments build_environments(int batch_index) const;
  Batch simulate_training_batch(int batch_index);
  [[nodiscard]] Batch simulate_batch(const Environments& environments, int place_count,
                                     int view_count, std::uint64_t seed, bool simultaneous) const;

  Recipe recipe_;
  Environments environments_;
  std::map<int, Batch> recent_batches_;  ///< By their index among the simulated batches.
};

}  // namespace polarloc::train
