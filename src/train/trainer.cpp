#include "train/trainer.hpp"

#include <ATen/Parallel.h>
#include <hwy/targets.h>
#include <torch/cuda.h>
#include <torch/types.h>

#include <deque>
#include <future>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "train/checkpoint.hpp"
#include "train/losses.hpp"
#include "train/onnx_backend.hpp"
#include "train/validation.hpp"

namespace polarloc::train {
namespace {

/// A descriptor has collapsed if different places are this close, in cosine distance, for this many
/// steps in a row. Batch-hard mining often passes through a short near-collapse and recovers.
constexpr double kCollapsedDistance = 1e-5;
constexpr int kCollapsedStepCount = 50;
/// As many as `data.repeats` can be, so that each group has a new batch to simulate.
constexpr int kPrefetchBatchCount = 32;

at::Device select_device(const Run& run) {
  const at::Device device(run.device);
  if (device.is_cuda() && !torch::cuda::is_available()) {
    throw_error("this LibTorch sees no CUDA device; use --device cpu");
  }
  return device;
}

/// The batches of steps `first` to `end`, in order. Beside a GPU they are made asynchronously, many
/// at a time since their cost is uneven. On a CPU, simulation and training alternate on all
/// threads.
class BatchPrefetcher {
 public:
  BatchPrefetcher(BatchSource& source, int first, int end, bool is_asynchronous)
      : source_(&source), step_(first), end_(end), is_asynchronous_(is_asynchronous) {
    prefetch();
  }

  Batch pop_batch() {
    if (ready_.empty()) {
      ready_ = pending_.get();
      prefetch();
    }
    Batch batch = std::move(ready_.front());
    ready_.pop_front();
    return batch;
  }

 private:
  void prefetch() {
    const int first =
        std::exchange(step_, std::min(end_, step_ + (is_asynchronous_ ? kPrefetchBatchCount : 1)));
    pending_ = std::async(is_asynchronous_ ? std::launch::async : std::launch::deferred,
                          [source = source_, first, end = step_] {
                            std::deque<Batch> batches;
                            for (int step = first; step < end; ++step)
                              batches.push_back(source->create_batch(step));
                            return batches;
                          });
  }

  BatchSource* source_;
  int step_;
  int end_;
  bool is_asynchronous_;
  std::deque<Batch> ready_;
  std::future<std::deque<Batch>> pending_;
};

/// A network, its optimiser, and the directory that holds their checkpoint.
class Trainer {
 public:
  Trainer(const Run& run, const BatchSource& source)
      : run_(&run),
        key_{run.recipe.toml, source.get_key()},
        device_(select_device(run)),
        branches_(run.recipe, run.initial_model, count_steps(run.recipe, source), device_),
        state_(branches_.list_state_tensors()),
        validation_set_(source.create_validation_set(run.validation_places)) {
    if (exists(get_checkpoint_file())) {
      training_state_ = load_checkpoint(get_checkpoint_file(), key_, state_);
    } else {
      for (const char* name :
           {"model.onnx", "model-int8.onnx", "lidar.onnx", "lidar-int8.onnx", "curve.csv"}) {
        if (!exists(run.output_directory / name)) continue;
        throw_error("{}: exists already, without a checkpoint; train into another directory",
                    (run.output_directory / name).string());
      }
      create_directories(run.output_directory);
      save_checkpoint(get_checkpoint_file(), key_, training_state_, state_);
    }
  }

  [[nodiscard]] const TrainingState& training_state() const { return training_state_; }
  double compute_recall() {
    return compute_recall_at_one(branches_, validation_set_, run_->recipe);
  }

  /// Returns the loss.
  double train_step(const Batch& batch, int step) {
    const Recipe& recipe = run_->recipe;
    const LossRecipe& settings = recipe.loss;
    const auto outputs =
        branches_.forward(batch, run_->bfloat16 ? Mode::kTrainingInBfloat16 : Mode::kTraining);
    const Relations relations = compute_relations(batch.views, recipe, device_);
    const at::Tensor& descriptors = outputs.at("descriptor");
    at::Tensor loss = settings.triplet
                          ? compute_triplet_loss(descriptors, relations, settings.margin)
                          : compute_contrastive_loss(descriptors, relations, settings.temperature);
    if (settings.azimuth_weight > 0) {
      loss = loss + settings.azimuth_weight * compute_azimuth_loss(outputs.at("azimuth"), relations,
                                                                   settings.temperature);
    }
    const auto value = loss.item<double>();
    if (!std::isfinite(value))
      throw_error("the loss diverged at step {}; lower the learning rate", step);
    check_for_collapse(descriptors.detach(), step);
    loss.backward();
    branches_.update(step);
    return value;
  }

  /// Validates, keeps the model if it is the best so far, and saves a checkpoint.
  double validate_and_checkpoint(int steps_done, std::optional<double> loss) {
    const double current_recall = compute_recall();
    if (current_recall >= training_state_.best_recall)
      write_file(get_model_file(), branches_.to_onnx());
    if (steps_done == 0) training_state_.first_recall = current_recall;
    training_state_.steps_done = steps_done;
    training_state_.best_recall = std::max(current_recall, training_state_.best_recall);
    training_state_.curve += fmt::format("{},{},{:.4f}\n", steps_done,
                                         loss ? fmt::format("{:.4f}", *loss) : "", current_recall);
    write_file(run_->output_directory / "curve.csv", training_state_.curve);
    save_checkpoint(get_checkpoint_file(), key_, training_state_, state_);
    return current_recall;
  }

  void write_int8() const {
    const std::string best = with_path_context(
        get_model_file(), [&] { return read_file(get_model_file(), kMaxModelBytes); });
    const std::string quantised = quantise_model(best, validation_set_, device_);
    write_file(run_->output_directory / "model-int8.onnx", quantised);
    if (run_->recipe.radar.trained_branches != RadarRecipe::kJointly) return;
    write_file(run_->output_directory / "lidar.onnx", read_onnx(best).lidar_branch);
    write_file(run_->output_directory / "lidar-int8.onnx", read_onnx(quantised).lidar_branch);
  }

 private:
  [[nodiscard]] std::filesystem::path get_checkpoint_file() const {
    return run_->output_directory / "checkpoint.pt";
  }
  [[nodiscard]] std::filesystem::path get_model_file() const {
    return run_->output_directory / "model.onnx";
  }

  void check_for_collapse(const at::Tensor& descriptors, int step) {
    // For unit vectors, the summed variance is the mean cosine distance between two of them.
    const bool collapsed = descriptors.var(0).sum().item<double>() < kCollapsedDistance;
    collapsed_step_count_ = collapsed ? collapsed_step_count_ + 1 : 0;
    if (collapsed_step_count_ == kCollapsedStepCount) {
      throw_error(
          "the descriptor has collapsed by step {}: it is the same for every scan. Check that the "
          "scans differ and fit their poses, or lower the learning rate",
          step);
    }
  }

  const Run* run_;
  RunKey key_;
  at::Device device_;
  Branches branches_;
  std::vector<at::Tensor> state_;
  Batch validation_set_;
  TrainingState training_state_;
  int collapsed_step_count_ = 0;
};

}  // namespace

bool has_native_bfloat16() {
  return (hwy::SupportedTargets() & (HWY_AVX3_ZEN4 | HWY_AVX3_SPR)) != 0;
}

int count_steps(const Recipe& recipe, const BatchSource& source) {
  const std::size_t scan_count = source.count_scans() * recipe.optimiser.epochs;
  const int batch_size = recipe.batch.worlds * recipe.batch.places * recipe.batch.views;
  return scan_count == 0 ? recipe.optimiser.steps
                         : static_cast<int>((scan_count + batch_size - 1) / batch_size);
}

RecallChange train_model(const Run& run, BatchSource& source,
                         const std::function<void(const StepReport&)>& report) {
  // Beside a GPU, only RLPR's selective scan computes on the processor.
  at::set_num_threads(select_device(run).is_cuda() && !run.recipe.network.rlpr ? 1 : run.threads);
  Trainer trainer(run, source);
  const TrainingState& training_state = trainer.training_state();
  const double recall = training_state.best_recall < 0 ? trainer.validate_and_checkpoint(0, {})
                                                       : trainer.compute_recall();
  report({training_state.steps_done, {}, recall});
  const int steps = count_steps(run.recipe, source);
  BatchPrefetcher prefetcher(source, training_state.steps_done, steps,
                             select_device(run).is_cuda());
  double loss_sum = 0;
  for (int done = training_state.steps_done + 1; done <= steps; ++done) {
    const double loss = trainer.train_step(prefetcher.pop_batch(), done - 1);
    loss_sum += loss;
    if (done % run.checkpoint_every != 0 && done != steps) {
      report({done, loss, {}});
    } else {
      const double mean = std::exchange(loss_sum, 0) / (done - training_state.steps_done);
      report({done, mean, trainer.validate_and_checkpoint(done, mean)});
    }
  }
  trainer.write_int8();
  return {training_state.first_recall, training_state.best_recall};
}

}  // namespace polarloc::train
