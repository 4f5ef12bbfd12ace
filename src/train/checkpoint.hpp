#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <string>
#include <vector>

namespace polarloc::train {

struct TrainingState {
  int steps_done = 0;
  double first_recall = 0;
  double best_recall = -1;
  std::string curve = "step,loss,recall\n";
};

/// What a run may not change when it resumes.
struct RunKey {
  std::string recipe;
  std::string data;
};

/// Replaces `file` atomically.
void save_checkpoint(const std::filesystem::path& file, const RunKey& run,
                     const TrainingState& training_state, const std::vector<at::Tensor>& tensors);

/// Fills `tensors` in place. Throws if the checkpoint belongs to another run.
TrainingState load_checkpoint(const std::filesystem::path& file, const RunKey& run,
                              const std::vector<at::Tensor>& tensors);

}  // namespace polarloc::train
