#include "train/branches.hpp"

#include <torch/types.h>

#include "train/onnx_backend.hpp"

namespace polarloc::train {
namespace {

/// Inference keeps every node's value, so it takes a few scans at a time.
constexpr std::int64_t kInferenceBatchSize = 16;

at::Tensor list_view_indices(const Batch& batch, bool radar) {
  std::vector<std::int64_t> indices;
  for (std::int64_t i = 0; i < std::ssize(batch.views); ++i) {
    if (batch.views[i].is_radar == radar) indices.push_back(i);
  }
  return at::tensor(indices);
}

}  // namespace

at::Tensor select_grids(const Batch& batch, const GridSpec& grid, bool radar, at::Device device) {
  // `from_blob` avoids a copy. It needs a mutable pointer, through which nothing is written.
  return at::from_blob(const_cast<float*>(batch.grids.data()), std::ssize(batch.grids))
      .to(device)
      .view({-1, grid.get_channel_count(), grid.rings, grid.sectors})
      .index_select(0, list_view_indices(batch, radar).to(device));
}

Branches::Branches(Recipe recipe, const std::string& initial_model, int steps, at::Device device)
    : recipe_(std::move(recipe)), device_(device) {
  const network::Graph graph = create_network_graph(recipe_);
  OptimiserRecipe schedule = recipe_.optimiser;
  schedule.steps = steps;
  const auto add_branch = [&](const std::string& file, bool is_trainable) {
    const TorchNetwork network(graph,
                               file.empty()
                                   ? graph.create_initial_weights(recipe_.seed + branches_.size())
                                   : read_onnx(file).weights,
                               device);
    branches_.push_back({network, Optimiser(network, schedule), is_trainable});
  };
  const RadarRecipe& radar = recipe_.radar;
  const std::string embedded_lidar =
      initial_model.empty() ? "" : read_onnx(initial_model).lidar_branch;
  const std::string& lidar = embedded_lidar.empty() ? initial_model : embedded_lidar;
  add_branch(lidar, !radar.has_alignment() || radar.trained_branches != RadarRecipe::kRadar);
  if (!radar.kinds.empty())
    add_branch(initial_model, radar.trained_branches != RadarRecipe::kLidar);
  if (!branches_[0].is_trainable) frozen_lidar_ = lidar;
}

std::map<std::string, at::Tensor> Branches::forward(const Batch& batch, Mode mode) {
  std::map<std::string, std::vector<at::Tensor>> chunk_outputs;
  std::vector<at::Tensor> order;
  for (Branch& branch : branches_) {
    const bool radar = &branch != branches_.data();
    const Mode branch_mode = branch.is_trainable ? mode : Mode::kInference;
    const at::Tensor grids = select_grids(batch, recipe_.grid, radar, device_);
    if (grids.size(0) == 0) continue;
    for (const at::Tensor& chunk :
         grids.split(branch_mode == Mode::kInference ? kInferenceBatchSize : grids.size(0))) {
      for (const auto& [name, value] : branch.network.forward(chunk, branch_mode))
        chunk_outputs[name].push_back(value);
    }
    order.push_back(list_view_indices(batch, radar));
  }
  const at::Tensor inverse_order = at::cat(order).argsort().to(device_);
  std::map<std::string, at::Tensor> outputs;
  for (const auto& [name, values] : chunk_outputs)
    outputs[name] = at::cat(values).index_select(0, inverse_order);
  return outputs;
}

void Branches::update(int step) {
  for (Branch& branch : branches_) branch.optimiser.update(step);
}

std::vector<at::Tensor> Branches::list_state_tensors() const {
  std::vector<at::Tensor> tensors;
  for (const Branch& branch : branches_) {
    std::ranges::copy(branch.optimiser.list_state_tensors(), std::back_inserter(tensors));
    std::ranges::copy(branch.network.tensors(), std::back_inserter(tensors));
  }
  return tensors;
}

std::string Branches::to_onnx() const {
  const bool is_joint = recipe_.radar.trained_branches == RadarRecipe::kJointly;
  std::string lidar = frozen_lidar_.empty()
                          ? write_onnx(is_joint ? remove_radar_branch(recipe_) : recipe_,
                                       branches_[0].network.export_weights())
                          : frozen_lidar_;
  return branches_.size() == 1
             ? lidar
             : write_onnx(recipe_, branches_[1].network.export_weights(), {}, lidar);
}

}  // namespace polarloc::train
