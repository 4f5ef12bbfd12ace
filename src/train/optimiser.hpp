#pragma once

#include "train/recipe.hpp"
#include "train/torch_backend.hpp"

namespace polarloc::train {

/// Adam with L2 weight decay, as in the paper. Or Muon, which orthogonalises each matrix's
/// momentum and decays it apart from the gradient, with Adam for the rest; LibTorch has no Muon.
/// The rate warms up linearly, then falls on a cosine or by epochs.
class Optimiser {
 public:
  Optimiser(const TorchNetwork& network, const OptimiserRecipe& recipe);

  /// Applies and clears the gradients. `step` counts from 0.
  void update(int step);

  /// The moments, which a checkpoint must hold.
  [[nodiscard]] std::vector<at::Tensor> list_state_tensors() const;

 private:
  struct ParameterState {
    at::Tensor weight;
    at::Tensor momentum;
    at::Tensor second_moment;
    bool is_matrix;
  };

  OptimiserRecipe recipe_;
  std::vector<ParameterState> parameters_;
};

}  // namespace polarloc::train
