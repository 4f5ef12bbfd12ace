#include "train/torch_backend.hpp"

#include <ATen/autocast_mode.h>
#include <torch/types.h>

#include "descriptor/operators.hpp"
#include "train/scan_function.hpp"

namespace polarloc::train {
namespace {

using network::Node;
using network::Op;

/// The weight of each batch in the running statistics. Batches hold few worlds, so it is small.
constexpr double kBatchNormMomentum = 0.03;

at::Tensor evaluate_node(const Node& node, const std::vector<at::Tensor>& in, bool training) {
  const std::vector<std::int64_t>& a = node.arguments;
  // clang-format off
  switch (node.op) {
    case Op::kConv:
      return at::conv2d(in[0].contiguous(at::MemoryFormat::ChannelsLast), in[1], {}, {a[0], a[1]},
                        at::IntArrayRef{a[2], a[3]}, 1, a[4]);
    case Op::kBatchNorm:
      return at::batch_norm(in[0], in[1], in[2], in[3], in[4], training, kBatchNormMomentum,
                            kNormEpsilon, true);
    case Op::kLayerNorm:
      return at::layer_norm(in[0], node.shape.back(), in[1], in[2], kNormEpsilon);
    case Op::kRelu: return in[0].relu();
    case Op::kGelu: return at::gelu(in[0]);
    case Op::kSilu: return at::silu(in[0]);
    case Op::kSigmoid: return in[0].sigmoid();
    case Op::kSoftplus: return at::softplus(in[0]);
    case Op::kExp: return in[0].exp();
    case Op::kMaxPool: return at::max_pool2d(in[0], 3, 2, 1);
    case Op::kSelectiveScan: return apply_selective_scan(in);
    case Op::kAdd: return in[0] + in[1];
    case Op::kSubtract: return in[0] - in[1];
    case Op::kMultiply: return in[0] * in[1];
    case Op::kScale: return in[0] * (1 / std::sqrt(static_cast<double>(a[0])));
    case Op::kMatMul: return in[0].matmul(in[1]);
    case Op::kReshape: {
      network::Shape shape = node.shape;
      shape[0] = in[0].size(0);
      return in[0].reshape(shape);
    }
    case Op::kTranspose: return in[0].permute(a);
    case Op::kSlice: return in[0].narrow(a[0], a[1], a[2]);
    case Op::kConcat: return at::cat(in, a[0]);
    case Op::kSoftmax: return in[0].softmax(-1);
    case Op::kSum: return in[0].sum(a[0], true);
    case Op::kMean: return in[0].mean(a[0], true);
    case Op::kNormalise: return in[0] / in[0].to(at::kFloat).norm(2, -1, true).clamp_min(1e-12);
    case Op::kCirculant: {
      const at::Tensor indices = at::tensor(network::list_circulant_indices(node.shape[1]), at::kLong);
      return in[0].index_select(1, indices.to(in[0].device())).reshape(node.shape);
    }
    case Op::kInput:
    case Op::kWeight: break;
  }
  // clang-format on
  throw std::logic_error("inputs and weights are not operations");
}

/// During its lifetime, convolutions and matrix products on this thread run in bfloat16.
class Autocast {
 public:
  Autocast(at::DeviceType device, bool enabled) : device_(device) {
    at::autocast::set_autocast_dtype(device_, at::kBFloat16);
    at::autocast::set_autocast_enabled(device_, enabled);
  }
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast() {
    at::autocast::set_autocast_enabled(device_, false);
    at::autocast::clear_cache();
  }

 private:
  at::DeviceType device_;
};

}  // namespace

TorchNetwork::TorchNetwork(network::Graph graph, const network::Weights& weights, at::Device device)
    : graph_(std::move(graph)) {
  for (const network::Weight& weight : graph_.weights()) {
    at::Tensor tensor =
        at::tensor(weights.at(weight.name)).view(graph_.get_shape(weight.node)).to(device);
    tensors_.push_back(tensor.detach().requires_grad_(weight.role != network::Role::kStatistic));
  }
}

std::vector<at::Tensor> TorchNetwork::evaluate_nodes(const at::Tensor& input, Mode mode) {
  const bool training = mode != Mode::kInference;
  const at::AutoGradMode gradients(training);
  const Autocast precision(input.device().type(), mode == Mode::kTrainingInBfloat16);
  std::vector<at::Tensor> values(graph_.nodes().size());
  for (std::size_t i = 0; i < tensors_.size(); ++i) values[graph_.weights()[i].node] = tensors_[i];
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Node& node = graph_.nodes()[i];
    if (node.op == Op::kInput) {
      values[i] = input;
    } else if (node.op != Op::kWeight) {
      std::vector<at::Tensor> inputs;
      inputs.reserve(node.inputs.size());
      for (const network::Value value : node.inputs) inputs.push_back(values[value]);
      values[i] = evaluate_node(node, inputs, training);
    }
  }
  return values;
}

std::map<std::string, at::Tensor> TorchNetwork::forward(const at::Tensor& input, Mode mode) {
  const std::vector<at::Tensor> values = evaluate_nodes(input, mode);
  std::map<std::string, at::Tensor> outputs;
  for (const auto& [name, value] : graph_.outputs()) outputs[name] = values[value];
  return outputs;
}

network::Weights TorchNetwork::export_weights() const {
  network::Weights weights;
  for (std::size_t i = 0; i < tensors_.size(); ++i) {
    const at::Tensor values = tensors_[i].detach().cpu().contiguous();
    const auto* first = values.const_data_ptr<float>();
    weights[graph_.weights()[i].name].assign(first, first + values.numel());
  }
  return weights;
}

}  // namespace polarloc::train
