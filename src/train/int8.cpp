#include "train/int8.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "core/errors.hpp"
#include "train/onnx_writer.hpp"

namespace polarloc::train {
namespace {

using network::Shape;
using onnx::NodeProto;

/// Without VNNI, two products are summed in 16 bits. With 7-bit weights that sum cannot overflow.
constexpr float kMaxWeight = 63;

/// The output channel of a weight's i-th value: a kernel's first axis, and a matrix's last.
std::size_t get_channel_index(std::size_t i, const Shape& shape) {
  return shape.size() == 2 ? i % shape[1] : i / (network::count_elements(shape) / shape[0]);
}

const onnx::TensorProto* find_initializer(const onnx::GraphProto& graph, const std::string& name) {
  const auto entry = std::ranges::find(graph.initializer(), name, &onnx::TensorProto::name);
  return entry == graph.initializer().end() ? nullptr : &*entry;
}

template <typename T = float>
std::vector<T> read_values(const onnx::GraphProto& graph, const std::string& name,
                           std::size_t count) {
  const onnx::TensorProto* const tensor = find_initializer(graph, name);
  if (tensor == nullptr || tensor->raw_data().size() != count * sizeof(T)) {
    throw_error("weight {} is missing or has the wrong size", name);
  }
  std::vector<T> values(count);
  std::memcpy(values.data(), tensor->raw_data().data(), count * sizeof(T));
  return values;
}

class Quantiser {
 public:
  Quantiser(onnx::GraphProto& graph, const std::map<std::string, ValueRange>& ranges)
      : original_(graph), graph_(&graph), ranges_(ranges) {
    graph.clear_node();
    for (int i = 0; i < original_.node_size(); ++i) {
      const NodeProto& node = original_.node(i);
      if (node.op_type() == "Conv" && is_followed_by(i, "BatchNormalization")) {
        quantise_convolution(node, original_.node(++i));
      } else if (node.op_type() == "MatMul" && get_shape(node.input(1)).size() == 2) {
        quantise_linear(node);
        continue;
      } else if (!copy_node(node)) {
        continue;
      }
      // ONNX Runtime merges a ReLU with the quantisation after it.
      if (is_followed_by(i, "Relu")) *graph.add_node() = original_.node(++i);
      add_quantisation(original_.node(i).output(0));
    }
  }

 private:
  [[nodiscard]] bool is_followed_by(int i, const char* type) const {
    return i + 1 < original_.node_size() && original_.node(i + 1).op_type() == type &&
           original_.node(i + 1).input(0) == original_.node(i).output(0);
  }

  [[nodiscard]] Shape get_shape(const std::string& name) const {
    const onnx::TensorProto* const tensor = find_initializer(original_, name);
    return tensor == nullptr ? Shape() : Shape(tensor->dims().begin(), tensor->dims().end());
  }

  NodeWriter add_node(const char* type, const std::vector<std::string>& inputs,
                      const std::vector<std::string>& outputs) {
    NodeWriter writer{graph_, graph_->add_node()};
    writer.node->mutable_input()->Assign(inputs.begin(), inputs.end());
    writer.node->mutable_output()->Assign(outputs.begin(), outputs.end());
    return writer.set_type(type);
  }

  [[nodiscard]] float get_step(const std::string& value) const {
    const ValueRange range = ranges_.at(value);
    return std::max(std::max(range.max, 0.F) - std::min(range.min, 0.F), 1e-6F) / 255;
  }

  /// The name of `value` after quantisation to 8 bits. ONNX Runtime runs an operation between two
  /// quantisations in integers.
  std::string add_quantisation(const std::string& value) {
    if (quantised_values_.insert(value).second) {
      const float step = get_step(value);
      const auto zero = std::lround(-std::min(ranges_.at(value).min, 0.F) / step);
      add_initializer<float>(*graph_, value + ".step", {}, {step});
      add_initializer<std::uint8_t>(*graph_, value + ".zero", {},
                                    {static_cast<std::uint8_t>(zero)});
      add_node("QuantizeLinear", {value, value + ".step", value + ".zero"}, {value + ".bytes"});
      add_node("DequantizeLinear", {value + ".bytes", value + ".step", value + ".zero"},
               {value + ".rounded"});
    }
    return value + ".rounded";
  }

  /// Returns whether the node can work in integers too: a slice, or a residual sum.
  bool copy_node(NodeProto node) {
    const auto is_quantised = [&](const std::string& value) {
      return quantised_values_.contains(value);
    };
    const bool slice = node.op_type() == "Slice" && is_quantised(node.input(0));
    const bool sum = node.op_type() == "Add" && std::ranges::all_of(node.input(), is_quantised);
    if (slice) ranges_[node.output(0)] = ranges_.at(node.input(0));
    for (std::string& input : *node.mutable_input()) {
      if (is_quantised(input)) input = add_quantisation(input);
    }
    *graph_->add_node() = std::move(node);
    return slice || sum;
  }

  /// Replaces a weight by integer multiples of a step for each channel. Returns the steps, each
  /// with the sign of its channel's gain.
  std::vector<float> quantise_weight(const std::string& name, std::vector<float> gains) {
    const Shape shape = get_shape(name);
    const std::vector<float> values = read_values(original_, name, network::count_elements(shape));
    std::vector<float> steps(gains.size(), 1e-12F);
    for (std::size_t i = 0; i < values.size(); ++i) {
      float& step = steps[get_channel_index(i, shape)];
      step = std::max(step, std::abs(values[i]) / kMaxWeight);
    }
    for (std::size_t i = 0; i < steps.size(); ++i) steps[i] = std::copysign(steps[i], gains[i]);
    std::vector<std::int8_t> integers(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      integers[i] =
          static_cast<std::int8_t>(std::lround(values[i] / steps[get_channel_index(i, shape)]));
    }
    auto& tensors = *graph_->mutable_initializer();
    tensors.erase(std::ranges::find(tensors, name, &onnx::TensorProto::name));
    add_initializer(*graph_, name, shape, integers);
    add_initializer(*graph_, name + ".step", {std::ssize(steps)}, steps);
    return steps;
  }

  std::string pad_channels(const std::string& value, std::int64_t padding_count, std::string name) {
    add_node("Pad", {value}, {name}).add_constant({0, 0, 0, 0, 0, padding_count, 0, 0});
    return name;
  }

  void quantise_convolution(NodeProto conv, const NodeProto& norm) {
    const std::string kernel = conv.input(1);
    const std::size_t channels = get_shape(kernel)[0];
    const auto read_norm_input = [&](int input) {
      return read_values(original_, norm.input(input), channels);
    };
    const std::vector<float> shift = read_norm_input(2);
    const std::vector<float> mean = read_norm_input(3);
    const std::vector<float> variance = read_norm_input(4);
    std::vector<float> gains = read_norm_input(1);
    for (std::size_t i = 0; i < channels; ++i) gains[i] /= std::sqrt(variance[i] + kNormEpsilon);

    // ONNX Runtime's fast kernel takes input channels in fours, and is three times as fast.
    std::string integer_kernel = kernel;
    if (const std::int64_t padding_count = -get_shape(kernel)[1] & 3; padding_count > 0) {
      integer_kernel = pad_channels(kernel, padding_count, kernel + ".padded");
      ranges_[kernel + ".input"] = ranges_.at(conv.input(0));
      conv.set_input(0, pad_channels(conv.input(0), padding_count, kernel + ".input"));
    }
    std::vector<float> steps = quantise_weight(kernel, gains);
    std::vector<float> bias_steps(channels);
    std::vector<std::int32_t> bias(channels);
    for (std::size_t i = 0; i < channels; ++i) {
      // A dead channel's step is raised until its bias fits in 32 bits.
      const float value = shift[i] - mean[i] * gains[i];
      const float input_step = get_step(conv.input(0));
      steps[i] = std::max({steps[i] * gains[i], std::abs(value) / input_step * 1e-9F, 1e-20F});
      bias_steps[i] = steps[i] * input_step;
      bias[i] = static_cast<std::int32_t>(std::lround(value / bias_steps[i]));
    }
    add_node("DequantizeLinear", {integer_kernel}, {kernel + ".folded"})
        .add_integer("axis", 0)
        .add_constant(steps)
        .add_constant(std::vector<std::int8_t>(channels));
    add_node("DequantizeLinear", {}, {kernel + ".bias"})
        .add_integer("axis", 0)
        .add_constant(bias)
        .add_constant(bias_steps);
    conv.set_input(0, add_quantisation(conv.input(0)));
    conv.set_input(1, kernel + ".folded");
    conv.add_input(kernel + ".bias");
    conv.set_output(0, norm.output(0));
    *graph_->add_node() = std::move(conv);
  }

  void quantise_linear(const NodeProto& product) {
    const std::string& matrix = product.input(1);
    const std::string& out = product.output(0);
    quantise_weight(matrix, std::vector<float>(get_shape(matrix)[1], 1));
    add_node("DynamicQuantizeLinear", {product.input(0)},
             {out + ".x", out + ".x_step", out + ".x_zero"});
    add_node("MatMulInteger", {out + ".x", matrix, out + ".x_zero"}, {out + ".int32"});
    add_node("Cast", {out + ".int32"}, {out + ".real"}).add_integer("to", onnx::TensorProto::FLOAT);
    add_node("Mul", {out + ".x_step", matrix + ".step"}, {out + ".steps"});
    add_node("Mul", {out + ".real", out + ".steps"}, {out});
  }

  onnx::GraphProto original_;
  onnx::GraphProto* graph_;
  std::map<std::string, ValueRange> ranges_;
  std::set<std::string> quantised_values_;
};

}  // namespace

void quantise_graph(onnx::GraphProto& graph, const std::map<std::string, ValueRange>& ranges) {
  const Quantiser rewrite(graph, ranges);
}

std::vector<float> read_weight(const onnx::GraphProto& graph, const std::string& name,
                               const Shape& shape) {
  const std::size_t count = network::count_elements(shape);
  if (find_initializer(graph, name + ".step") == nullptr) return read_values(graph, name, count);
  const std::vector<std::int8_t> integers = read_values<std::int8_t>(graph, name, count);
  const std::vector<float> steps =
      read_values(graph, name + ".step", get_channel_index(count - 1, shape) + 1);
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i)
    values[i] = static_cast<float>(integers[i]) * steps[get_channel_index(i, shape)];
  return values;
}

}  // namespace polarloc::train
