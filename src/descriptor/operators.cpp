#include "descriptor/operators.hpp"

#include <onnxruntime_lite_custom_op.h>

#include <cstdint>

#include "descriptor/selective_scan.hpp"
#include "descriptor/transformer_kernels.hpp"

namespace polarloc {
namespace {

using Tensor = Ort::Custom::Tensor<float>;
using Shape = std::vector<std::int64_t>;

std::span<const float> get_values(const Tensor& tensor) {
  return {tensor.Data(), static_cast<std::size_t>(tensor.NumberOfElement())};
}

// A model is untrusted input, so each operator validates its shapes.

Ort::Status run_selective_scan(const Tensor& inputs, const Tensor& steps, const Tensor& rates,
                               const Tensor& writes, const Tensor& reads, Tensor& outputs) {
  const Shape& shape = inputs.Shape();
  const std::int64_t states = rates.Shape().empty() ? 0 : rates.Shape()[0];
  if (shape.size() != 3 || shape[0] != 1 || shape[2] % ScanSizes::kChannelStep != 0 ||
      steps.Shape() != shape || rates.Shape() != Shape{states, shape[2]} ||
      writes.Shape() != Shape{1, shape[1], states} || reads.Shape() != writes.Shape()) {
    return {"the operands of a selective scan have inconsistent shapes", ORT_INVALID_ARGUMENT};
  }
  selective_scan({static_cast<std::size_t>(shape[1]), static_cast<std::size_t>(shape[2]),
                  static_cast<std::size_t>(states)},
                 {inputs.Data(), steps.Data(), rates.Data(), writes.Data(), reads.Data()},
                 outputs.Allocate(shape));
  return Ort::Status(nullptr);
}

Ort::Status run_attention(const Tensor& queries, const Tensor& keys, const Tensor& values,
                          const Tensor& biases, Tensor& outputs) {
  const Shape& shape = queries.Shape();
  const std::int64_t heads = biases.Shape().empty() ? 0 : biases.Shape()[0];
  if (shape.size() != 3 || shape[0] != 1 || get_values(queries).empty() || heads < 1 ||
      shape[2] % heads != 0 || keys.Shape() != shape || values.Shape() != shape ||
      biases.Shape() != Shape{heads, shape[1]}) {
    return {"the operands of attention have inconsistent shapes", ORT_INVALID_ARGUMENT};
  }
  circular_attention({static_cast<std::size_t>(shape[1]), static_cast<std::size_t>(heads),
                      static_cast<std::size_t>(shape[2] / heads)},
                     {queries.Data(), keys.Data(), values.Data(), biases.Data()},
                     outputs.Allocate(shape));
  return Ort::Status(nullptr);
}

/// Sessions refer to it for as long as they live.
struct Operators {
  Operators() {
    add(kSelectiveScan, run_selective_scan);
    add(kCircularAttention, run_attention);
  }

  template <typename Function>
  void add(const char* name, Function function) {
    domain.Add(
        instances
            .emplace_back(Ort::Custom::CreateLiteCustomOp(name, "CPUExecutionProvider", function))
            .get());
  }

  std::vector<std::unique_ptr<Ort::Custom::OrtLiteCustomOp>> instances;
  Ort::CustomOpDomain domain{kOperatorDomain};
};

}  // namespace

void add_operators(Ort::SessionOptions& options) {
  static auto* const operators = new Operators();
  options.Add(operators->domain);
}

}  // namespace polarloc
