#include "network/graph.hpp"

#include <algorithm>

#include "core/random.hpp"

namespace polarloc::network {

std::int64_t count_elements(const Shape& shape) {
  return std::ranges::fold_left(shape, std::int64_t{1}, std::multiplies());
}

std::vector<std::int64_t> list_circulant_indices(std::int64_t n) {
  std::vector<std::int64_t> indices(n * n);
  for (std::int64_t i = 0; i < n * n; ++i) indices[i] = (i % n - i / n + n) % n;
  return indices;
}

Value Graph::add_node(Op op, std::vector<Value> inputs, std::vector<std::int64_t> arguments,
                      Shape shape) {
  nodes_.push_back({op, std::move(inputs), std::move(arguments), std::move(shape)});
  return nodes_.size() - 1;
}

Value Graph::add_input(Shape shape) { return add_node(Op::kInput, {}, {}, std::move(shape)); }

Value Graph::add_weight(std::string name, Shape shape, Role role, float centre, float half_range) {
  const Value node = add_node(Op::kWeight, {}, {}, std::move(shape));
  weights_.push_back({std::move(name), node, role, centre, half_range});
  return node;
}

Value Graph::add_weight(std::string name, Shape shape, std::vector<float> initial_values) {
  const Value node = add_weight(std::move(name), std::move(shape), Role::kVector, 0);
  weights_.back().initial_values = std::move(initial_values);
  return node;
}

Value Graph::apply(Op op, std::vector<Value> inputs, std::vector<std::int64_t> arguments) {
  Shape output_shape = get_shape(inputs[0]);
  return add_node(op, std::move(inputs), std::move(arguments), std::move(output_shape));
}

Value Graph::add_convolution(Value x, Value kernel, const Stride& stride) {
  const Shape in = get_shape(x);
  const Shape k = get_shape(kernel);
  const std::int64_t zero_columns = stride.pad_columns ? k[3] / 2 : 0;
  return add_node(Op::kConv, {x, kernel},
                  {stride.row_stride, stride.column_stride, k[2] / 2, zero_columns, in[1] / k[1]},
                  {1, k[0], (in[2] - k[2] % 2) / stride.row_stride + 1,
                   (in[3] + 2 * zero_columns - k[3]) / stride.column_stride + 1});
}

Value Graph::add_max_pool(Value x) {
  const Shape in = get_shape(x);
  return add_node(Op::kMaxPool, {x}, {}, {1, in[1], (in[2] + 1) / 2, (in[3] + 1) / 2});
}

Value Graph::add_matmul(Value a, Value b) {
  Shape out = get_shape(a);
  out.back() = get_shape(b).back();
  return add_node(Op::kMatMul, {a, b}, {}, out);
}

Value Graph::reshape(Value x, Shape shape) {
  return add_node(Op::kReshape, {x}, {}, std::move(shape));
}

Value Graph::transpose(Value x, std::vector<std::int64_t> order) {
  Shape out;
  for (const std::int64_t axis : order) out.push_back(get_shape(x)[axis]);
  return add_node(Op::kTranspose, {x}, std::move(order), out);
}

Value Graph::slice(Value x, std::int64_t axis, std::int64_t first, std::int64_t count) {
  Shape out = get_shape(x);
  out[axis] = count;
  return add_node(Op::kSlice, {x}, {axis, first, count}, out);
}

Value Graph::concat(std::vector<Value> parts, std::int64_t axis) {
  Shape out = get_shape(parts[0]);
  out[axis] = 0;
  for (const Value part : parts) out[axis] += get_shape(part)[axis];
  return add_node(Op::kConcat, std::move(parts), {axis}, out);
}

Value Graph::reduce(Op op, Value x, std::int64_t axis) {
  Shape out = get_shape(x);
  out[axis] = 1;
  return add_node(op, {x}, {axis}, out);
}

Value Graph::add_circulant(Value x) {
  const Shape in = get_shape(x);
  return add_node(Op::kCirculant, {x}, {}, {in[0], in[1], in[1]});
}

std::int64_t Graph::count_parameters() const {
  std::int64_t count = 0;
  for (const Weight& weight : weights_) {
    if (weight.role != Role::kStatistic) count += count_elements(get_shape(weight.node));
  }
  return count;
}

std::int64_t Graph::count_multiply_adds() const {
  std::int64_t count = 0;
  for (const Node& node : nodes_) {
    if (node.op == Op::kConv) {
      count += count_elements(get_shape(node.inputs[1])) * node.shape[2] * node.shape[3];
    } else if (node.op == Op::kMatMul) {
      count += count_elements(node.shape) * get_shape(node.inputs[0]).back();
    }
  }
  return count;
}

Weights Graph::create_initial_weights(std::uint64_t seed) const {
  Random random(seed);
  Weights values;
  for (const Weight& weight : weights_) {
    std::vector<float>& data = values[weight.name];
    data.resize(count_elements(get_shape(weight.node)));
    for (float& value : data) value = weight.centre + random.uniform_symmetric(weight.half_range);
    if (!weight.initial_values.empty()) data = weight.initial_values;
  }
  return values;
}

}  // namespace polarloc::network
