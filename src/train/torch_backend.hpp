#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>
#include <vector>

#include "network/graph.hpp"

namespace polarloc::train {

/// Training normalises by the batch, updates the running statistics, and records gradients.
enum class Mode : std::uint8_t { kInference, kTraining, kTrainingInBfloat16 };

/// Runs a graph on LibTorch tensors, with autograd.
class TorchNetwork {
 public:
  TorchNetwork(network::Graph graph, const network::Weights& weights, at::Device device);

  /// The graph's outputs for a batch.
  std::map<std::string, at::Tensor> forward(const at::Tensor& input, Mode mode);
  /// The value of every node.
  std::vector<at::Tensor> evaluate_nodes(const at::Tensor& input, Mode mode);

  [[nodiscard]] const network::Graph& graph() const { return graph_; }
  /// In the order of `graph().weights()`.
  [[nodiscard]] const std::vector<at::Tensor>& tensors() const { return tensors_; }
  [[nodiscard]] network::Weights export_weights() const;

 private:
  network::Graph graph_;
  std::vector<at::Tensor> tensors_;
};

}  // namespace polarloc::train
