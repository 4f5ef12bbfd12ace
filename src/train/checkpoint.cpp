#include "train/checkpoint.hpp"

#include <torch/serialize/archive.h>

#include <regex>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "train/recipe.hpp"

namespace polarloc::train {
namespace {

/// The epoch count is unused in simulation, so it is not compared there.
bool is_same_run(const Recipe& stored, const RunKey& run) {
  const std::regex epochs(run.data.empty() ? "epochs = \\d+" : "^$");
  return std::regex_replace(stored.toml, epochs, "") == std::regex_replace(run.recipe, epochs, "");
}

}  // namespace

void save_checkpoint(const std::filesystem::path& file, const RunKey& run,
                     const TrainingState& training_state, const std::vector<at::Tensor>& tensors) {
  torch::serialize::OutputArchive archive;
  archive.write("recipe", c10::IValue(run.recipe));
  archive.write("data", c10::IValue(run.data));
  archive.write("first_recall", c10::IValue(training_state.first_recall));
  archive.write("steps_done", c10::IValue(training_state.steps_done));
  archive.write("best_recall", c10::IValue(training_state.best_recall));
  archive.write("curve", c10::IValue(training_state.curve));
  archive.write("tensors", c10::IValue(tensors));
  const AtomicFile atomic_file(file);
  archive.save_to(atomic_file.path().string());
  atomic_file.commit();
}

TrainingState load_checkpoint(const std::filesystem::path& file, const RunKey& run,
                              const std::vector<at::Tensor>& tensors) try {
  torch::serialize::InputArchive archive;
  archive.load_from(file.string(), at::kCPU);
  const auto read_value = [&](const char* key, c10::IValue value = {}) {
    archive.try_read(key, value);
    return value;
  };
  if (!is_same_run(parse_recipe(read_value("recipe").toStringRef()), run)) {
    throw_error("{}: belongs to another recipe; train into another directory", file.string());
  }
  if (read_value("data", "").toStringRef() != run.data) {
    throw_error("{}: was trained on other data; train into another directory", file.string());
  }
  const at::NoGradGuard no_gradients;
  const std::vector<at::Tensor> stored = read_value("tensors").toTensorVector();
  for (std::size_t i = 0; i < tensors.size(); ++i) tensors[i].copy_(stored.at(i));
  return {.steps_done = static_cast<int>(read_value("steps_done").toInt()),
          .first_recall = read_value("first_recall", 0.0).toDouble(),
          .best_recall = read_value("best_recall").toDouble(),
          .curve = read_value("curve").toStringRef()};
} catch (const c10::Error& error) {
  throw_error("{}: is not a checkpoint: {}", file.string(), error.what_without_backtrace());
}

}  // namespace polarloc::train
