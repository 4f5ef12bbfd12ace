#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "train/batch.hpp"
#include "train/recipe.hpp"

namespace polarloc::train {

struct StepReport {
  int steps_done = 0;
  std::optional<double> loss;    ///< Of the last step.
  std::optional<double> recall;  ///< Held-out Recall@1, if it was just measured.
};

struct Run {
  Recipe recipe;
  /// Gets model.onnx (the best so far), checkpoint.pt, curve.csv, and at the end model-int8.onnx.
  /// Training resumes from a checkpoint that is already there.
  std::filesystem::path output_directory;
  /// The bytes of a model file to start from; or empty, for random weights. A LiDAR model starts
  /// both branches of a radar model.
  std::string initial_model;
  std::string device = "cpu";
  bool bfloat16 = false;
  int threads = 1;
  int checkpoint_every = 250;
  int validation_places = 1000;
};

/// Held-out Recall@1 of the starting weights, and of the model that was kept.
struct RecallChange {
  double before;
  double after;
};

/// Whether this processor multiplies in bfloat16. On any other it is slower than float32.
bool has_native_bfloat16();

/// An epoch draws as many scans as the source has.
int count_steps(const Recipe& recipe, const BatchSource& source);

/// Calls `report` before the first step and after each. Throws if the loss diverges or the
/// descriptor collapses.
RecallChange train_model(const Run& run, BatchSource& source,
                         const std::function<void(const StepReport&)>& report);

}  // namespace polarloc::train
