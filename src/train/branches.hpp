#pragma once

#include "train/batch.hpp"
#include "train/optimiser.hpp"

namespace polarloc::train {

/// A model in training: its LiDAR network, and its radar network if it has one.
class Branches {
 public:
  /// `initial_model` is as for `Run::initial_model`.
  Branches(Recipe recipe, const std::string& initial_model, int steps, at::Device device);

  /// The outputs for each view, by its own branch. A frozen branch always runs as in inference, so
  /// its batch-norm statistics are frozen too.
  std::map<std::string, at::Tensor> forward(const Batch& batch, Mode mode);
  void update(int step);

  /// What a checkpoint must hold.
  [[nodiscard]] std::vector<at::Tensor> list_state_tensors() const;
  [[nodiscard]] std::string to_onnx() const;

 private:
  struct Branch {
    TorchNetwork network;
    Optimiser optimiser;
    bool is_trainable;
  };

  Recipe recipe_;
  at::Device device_;
  std::vector<Branch> branches_;  ///< LiDAR first.
  std::string frozen_lidar_;      ///< Kept byte for byte, so that its maps stay usable as they are.
};

/// Of the views from one kind of sensor: [views, channels, rings, sectors].
at::Tensor select_grids(const Batch& batch, const GridSpec& grid, bool radar,
                        at::Device device = at::kCPU);

}  // namespace polarloc::train
