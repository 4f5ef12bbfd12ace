#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

/// The intermediate representation of a network. The LibTorch back end runs a graph with autograd,
/// and the ONNX back end writes it to a file.
namespace polarloc::network {

/// The first dimension of everything but a weight is the batch, and is written as 1.
using Shape = std::vector<std::int64_t>;

enum class Op : std::uint8_t {
  kInput,
  kWeight,
  kConv,       ///< x, kernel. Arguments: row and column stride, zero rows and columns, groups.
  kBatchNorm,  ///< x, scale, shift, running mean, running variance. Channels are axis 1.
  kLayerNorm,  ///< x, scale, shift. Over the last axis.
  kRelu,
  kGelu,
  kSilu,
  kSigmoid,
  kSoftplus,
  kExp,
  kMaxPool,        ///< 3 x 3, with a stride of 2.
  kSelectiveScan,  ///< The operands of descriptor/selective_scan.hpp.
  kAdd,
  kSubtract,
  kMultiply,
  kScale,  ///< Divides by the square root of its argument.
  kMatMul,
  kReshape,
  kTranspose,  ///< Arguments: the new order of axes.
  kSlice,      ///< Arguments: axis, first, count.
  kConcat,     ///< Argument: axis.
  kSoftmax,    ///< Over the last axis.
  kSum,        ///< Argument: axis, which is kept.
  kMean,       ///< Argument: axis, which is kept.
  kNormalise,  ///< To unit length over the last axis.
  kCirculant,  ///< [h, n] to [h, n, n], with out[h, i, j] = in[h, (j - i) mod n].
};

/// The index of a node in its graph.
using Value = std::size_t;

struct Node {
  Op op;
  std::vector<Value> inputs;
  std::vector<std::int64_t> arguments;
  Shape shape;
};

enum class Role : std::uint8_t {
  kMatrix,     ///< A convolution or linear map.
  kVector,     ///< Any other trainable parameter.
  kStatistic,  ///< A running mean or variance, which has no gradient.
};

struct Weight {
  std::string name;
  Value node;
  Role role;
  float centre;  ///< Its initial values are uniform within `half_range` of `centre`.
  float half_range;
  std::vector<float> initial_values = {};  ///< If not empty, these are used instead.
};

/// Values of a graph's weights, by name.
using Weights = std::map<std::string, std::vector<float>>;

/// A convolution's strides and padding. Rows are always padded with zeros.
struct Stride {
  std::int64_t row_stride = 1;
  std::int64_t column_stride = 1;
  bool pad_columns = false;
};

/// Nodes in the order of evaluation. Binary operations broadcast their second operand.
class Graph {
 public:
  Value add_input(Shape shape);
  Value add_weight(std::string name, Shape shape, Role role, float centre, float half_range = 0);
  Value add_weight(std::string name, Shape shape, std::vector<float> initial_values);
  /// An operation that keeps the shape of its first input.
  Value apply(Op op, std::vector<Value> inputs, std::vector<std::int64_t> arguments = {});
  Value add_convolution(Value x, Value kernel, const Stride& stride = {});
  Value add_max_pool(Value x);
  Value add_matmul(Value a, Value b);
  Value reshape(Value x, Shape shape);
  Value transpose(Value x, std::vector<std::int64_t> order);
  Value slice(Value x, std::int64_t axis, std::int64_t first, std::int64_t count);
  Value concat(std::vector<Value> parts, std::int64_t axis);
  Value reduce(Op op, Value x, std::int64_t axis);
  Value add_circulant(Value x);
  void set_output(std::string name, Value value) { outputs_.emplace(std::move(name), value); }
  /// Names a value, [sectors, channels], for drawing. Returns it.
  Value name_stage(std::string name, Value value) {
    return stages_.emplace_back(std::move(name), value).second;
  }

  [[nodiscard]] Shape get_shape(Value value) const { return nodes_[value].shape; }
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<Weight>& weights() const { return weights_; }
  [[nodiscard]] const std::map<std::string, Value>& outputs() const { return outputs_; }
  [[nodiscard]] const auto& stages() const { return stages_; }

  /// Trainable parameters, without running statistics.
  [[nodiscard]] std::int64_t count_parameters() const;
  /// Of convolutions and matrix products, for one scan.
  [[nodiscard]] std::int64_t count_multiply_adds() const;
  [[nodiscard]] Weights create_initial_weights(std::uint64_t seed) const;

 private:
  Value add_node(Op op, std::vector<Value> inputs, std::vector<std::int64_t> arguments,
                 Shape shape);

  std::vector<Node> nodes_;
  std::vector<Weight> weights_;
  std::map<std::string, Value> outputs_;
  std::vector<std::pair<std::string, Value>> stages_;
};

std::int64_t count_elements(const Shape& shape);

/// The n * n indices that `kCirculant` reads.
std::vector<std::int64_t> list_circulant_indices(std::int64_t n);

}  // namespace polarloc::network
