#include "train/validation.hpp"

#include <torch/types.h>

#include "core/digest.hpp"
#include "train/losses.hpp"
#include "train/onnx_backend.hpp"

namespace polarloc::train {
namespace {

constexpr std::int64_t kCalibrationScanCount = 64;

/// Of every node: the mean of each scan's extremes, which leaves out rare peaks.
std::vector<ValueRange> calibrate_ranges(TorchNetwork& network, const at::Tensor& grids) {
  const std::int64_t count = std::min(kCalibrationScanCount, grids.size(0));
  std::vector<ValueRange> ranges(network.graph().nodes().size());
  for (std::int64_t scan = 0; scan < count; ++scan) {
    const std::vector<at::Tensor> values =
        network.evaluate_nodes(grids.narrow(0, scan * grids.size(0) / count, 1), Mode::kInference);
    for (std::size_t i = 0; i < values.size(); ++i) {
      ranges[i].min += values[i].min().item<float>() / static_cast<float>(count);
      ranges[i].max += values[i].max().item<float>() / static_cast<float>(count);
    }
  }
  return ranges;
}

}  // namespace

double compute_recall_at_one(Branches& branches, const Batch& validation_set,
                             const Recipe& recipe) {
  const at::Tensor descriptors =
      branches.forward(validation_set, Mode::kInference).at("descriptor").cpu();
  std::vector<int> flags;
  flags.reserve(validation_set.views.size());
  for (const View& view : validation_set.views) flags.push_back(view.is_query ? 1 : 0);
  const at::Tensor is_query = at::tensor(flags).to(at::kBool);
  const Relations relations = compute_relations(validation_set.views, recipe, at::kCPU);
  const at::Tensor nearest = descriptors.mm(descriptors.t())
                                 .masked_fill(is_query | ~relations.compared, -2)
                                 .argmax(1, true);
  const at::Tensor is_incorrect = relations.negative.gather(1, nearest);
  return 1 - is_incorrect.squeeze(1).masked_select(is_query).to(at::kDouble).mean().item<double>();
}

std::string quantise_model(const std::string& model, const Batch& validation_set,
                           at::Device device) {
  const auto [recipe, weights, lidar_branch, is_int8] = read_onnx(model);
  if (is_int8) return model;
  TorchNetwork network(create_network_graph(recipe), weights, device);
  const at::Tensor grids = select_grids(validation_set, recipe.grid, !lidar_branch.empty(), device);
  return write_onnx(
      recipe, weights, Quantisation{calibrate_ranges(network, grids), compute_digest(model)},
      lidar_branch.empty() ? "" : quantise_model(lidar_branch, validation_set, device));
}

}  // namespace polarloc::train
