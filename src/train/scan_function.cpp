#include "train/scan_function.hpp"

#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/types.h>

#include "descriptor/selective_scan.hpp"

namespace polarloc::train {
namespace {

using torch::autograd::AutogradContext;
using Tensors = std::vector<at::Tensor>;

constexpr std::size_t kRatesIndex = 2;

/// Calls `work(sizes, i)` for each sequence of the batch, on all threads.
template <typename Work>
void for_each_sequence(const Tensors& in, const Work& work) {
  const auto get_size = [&](std::size_t operand, int axis) {
    return static_cast<std::size_t>(in[operand].size(axis));
  };
  at::parallel_for(0, in[0].size(0), 1, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i)
      work(ScanSizes{get_size(0, 1), get_size(0, 2), get_size(kRatesIndex, 1)}, i);
  });
}

float* get_row(const at::Tensor& tensor, std::int64_t i) {
  return tensor.data_ptr<float>() + i * tensor.stride(0);
}

template <typename T>
ScanOperands<T> get_operand_rows(const Tensors& operands, std::int64_t i) {
  return {get_row(operands[0], i), get_row(operands[1], i), get_row(operands[2], i),
          get_row(operands[3], i), get_row(operands[4], i)};
}

struct SelectiveScanFunction : torch::autograd::Function<SelectiveScanFunction> {
  static at::Tensor forward(AutogradContext* context, at::TensorList operands) {
    const Tensors in = operands.vec();
    context->save_for_backward(in);
    at::Tensor outputs = at::empty_like(in[0]);
    for_each_sequence(in, [&](const ScanSizes& sizes, std::int64_t i) {
      polarloc::selective_scan(sizes, get_operand_rows<const float>(in, i), get_row(outputs, i));
    });
    return outputs;
  }

  static Tensors backward(AutogradContext* context, const Tensors& output_gradients) {
    const Tensors in = context->get_saved_variables();
    const at::Tensor output_gradient = output_gradients[0].contiguous();
    Tensors gradients;
    for (const at::Tensor& operand : in) gradients.push_back(at::zeros_like(operand));
    for_each_sequence(in, [&](const ScanSizes& sizes, std::int64_t i) {
      selective_scan_gradients(sizes, get_operand_rows<const float>(in, i),
                               get_row(output_gradient, i), get_operand_rows<float>(gradients, i));
    });
    return gradients;
  }
};

}  // namespace

at::Tensor apply_selective_scan(const std::vector<at::Tensor>& operands) {
  Tensors dense = operands;
  dense[kRatesIndex] = dense[kRatesIndex].expand({operands[0].size(0), -1, -1});
  for (at::Tensor& operand : dense) operand = operand.to(at::kCPU, at::kFloat).contiguous();
  return SelectiveScanFunction::apply(at::TensorList(dense)).to(operands[0].device());
}

}  // namespace polarloc::train
