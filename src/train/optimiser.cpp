#include "train/optimiser.hpp"

#include <torch/types.h>

#include <numbers>

namespace polarloc::train {
namespace {

constexpr double kBeta1 = 0.9;
constexpr double kBeta2 = 0.999;
/// For the decay of a run that counts steps.
constexpr int kDefaultEpochCount = 10;

/// Brings all singular values near 1 by five quintic Newton-Schulz steps, then scales the result to
/// the size of a typical Adam update, so that one learning rate serves both.
at::Tensor orthogonalise(const at::Tensor& update) {
  at::Tensor x = update.reshape({update.size(0), -1});
  const bool is_tall = x.size(0) > x.size(1);
  x = (is_tall ? x.t() : x) / (x.norm() + 1e-12);
  for (int i = 0; i < 5; ++i) {
    const at::Tensor gram = x.mm(x.t());
    x = at::addmm(x, at::addmm(gram, gram, gram, -4.7750, 2.0315), x, 3.4445);
  }
  x *= 0.2 * std::sqrt(static_cast<double>(x.size(1)));
  return (is_tall ? x.t() : x).reshape(update.sizes());
}

}  // namespace

Optimiser::Optimiser(const TorchNetwork& network, const OptimiserRecipe& recipe) : recipe_(recipe) {
  for (std::size_t i = 0; i < network.tensors().size(); ++i) {
    const at::Tensor& weight = network.tensors()[i];
    if (!weight.requires_grad()) continue;
    parameters_.push_back(
        {.weight = weight,
         .momentum = at::zeros_like(weight),
         .second_moment = at::zeros_like(weight),
         .is_matrix = network.graph().weights()[i].role == network::Role::kMatrix});
  }
}

void Optimiser::update(int step) {
  const at::NoGradGuard no_gradients;
  const double progress = static_cast<double>(step) / recipe_.steps;
  const double decay_factor =
      recipe_.decay > 0
          ? std::pow(
                recipe_.decay,
                std::floor(progress * (recipe_.epochs > 0 ? recipe_.epochs : kDefaultEpochCount)))
          : (1 + std::cos(std::numbers::pi * progress)) / 2;
  const double rate =
      recipe_.learning_rate * std::min(1.0, (step + 1.0) / (recipe_.warmup + 1)) * decay_factor;
  for (const ParameterState& parameter : parameters_) {
    at::Tensor gradient = std::exchange(parameter.weight.mutable_grad(), {});
    if (!gradient.defined()) continue;
    if (!recipe_.muon) gradient.add_(parameter.weight, recipe_.weight_decay);
    parameter.momentum.lerp_(gradient, 1 - kBeta1);
    if (recipe_.muon && parameter.is_matrix) {
      parameter.weight.mul_(1 - rate * recipe_.weight_decay);
      parameter.weight.sub_(orthogonalise(gradient.lerp(parameter.momentum, kBeta1)), rate);
    } else {
      parameter.second_moment.lerp_(gradient.square(), 1 - kBeta2);
      const at::Tensor denominator =
          (parameter.second_moment / (1 - std::pow(kBeta2, step + 1))).sqrt_().add_(1e-8);
      parameter.weight.addcdiv_(parameter.momentum, denominator,
                                -rate / (1 - std::pow(kBeta1, step + 1)));
    }
  }
}

std::vector<at::Tensor> Optimiser::list_state_tensors() const {
  std::vector<at::Tensor> tensors;
  for (const ParameterState& parameter : parameters_)
    tensors.insert(tensors.end(), {parameter.momentum, parameter.second_moment});
  return tensors;
}

}  // namespace polarloc::train
