#include "network/layers.hpp"

#include <cmath>

namespace polarloc::network {
namespace {

Value add_matrix_weight(Graph& g, const std::string& name, Shape shape, std::int64_t fan_in) {
  return g.add_weight(name + ".weight", std::move(shape), Role::kMatrix, 0,
                      1 / std::sqrt(static_cast<float>(fan_in)));
}

}  // namespace

Value add_convolution_with_norm(Graph& g, const std::string& name, Value x, std::int64_t channels,
                                Kernel kernel) {
  const std::int64_t in = g.get_shape(x)[1];
  const Value kernel_weight = add_matrix_weight(
      g, name, {channels, in, kernel.rows, kernel.columns}, in * kernel.rows * kernel.columns);
  return add_batch_norm(g, name + ".norm", g.add_convolution(x, kernel_weight, kernel.stride));
}

Value add_batch_norm(Graph& g, const std::string& name, Value x) {
  const Shape channels{g.get_shape(x)[1]};
  return g.apply(Op::kBatchNorm, {x, g.add_weight(name + ".scale", channels, Role::kVector, 1),
                                  g.add_weight(name + ".shift", channels, Role::kVector, 0),
                                  g.add_weight(name + ".mean", channels, Role::kStatistic, 0),
                                  g.add_weight(name + ".variance", channels, Role::kStatistic, 1)});
}

Value add_layer_norm(Graph& g, const std::string& name, Value x) {
  const Shape channels{g.get_shape(x).back()};
  return g.apply(Op::kLayerNorm, {x, g.add_weight(name + ".scale", channels, Role::kVector, 1),
                                  g.add_weight(name + ".shift", channels, Role::kVector, 0)});
}

Value add_linear(Graph& g, const std::string& name, Value x, std::int64_t channels, bool bias) {
  const std::int64_t in = g.get_shape(x).back();
  x = g.add_matmul(x, add_matrix_weight(g, name, {in, channels}, in));
  return bias ? g.apply(Op::kAdd, {x, g.add_weight(name + ".bias", {channels}, Role::kVector, 0)})
              : x;
}

Value wrap_columns(Graph& g, Value x, std::int64_t count) {
  const std::int64_t columns = g.get_shape(x)[3];
  return g.concat({g.slice(x, 3, columns - count, count), x, g.slice(x, 3, 0, count)}, 3);
}

Value add_attention(Graph& g, const std::string& name, Value x, std::int64_t heads,
                    bool circular_bias) {
  const Shape in = g.get_shape(x);
  const std::int64_t depth = in[2] / heads;
  const Value query = add_linear(g, name + ".query", x, in[2]);
  const Value key = add_linear(g, name + ".key", x, in[2]);
  const Value value = add_linear(g, name + ".value", x, in[2]);
  const auto split_heads = [&](Value mapped, std::vector<std::int64_t> order) {
    return g.transpose(g.reshape(mapped, {1, in[1], heads, depth}), std::move(order));
  };
  const Value queries = g.apply(Op::kScale, {split_heads(query, {0, 2, 1, 3})}, {depth});
  const Value keys = split_heads(key, {0, 2, 3, 1});
  const Value values = split_heads(value, {0, 2, 1, 3});
  Value logits = g.add_matmul(queries, keys);
  if (circular_bias) {
    const Value bias = g.add_weight(name + ".crpb", {heads, in[1]}, Role::kVector, 0, 0.02F);
    logits = g.apply(Op::kAdd, {logits, g.add_circulant(bias)});
  }
  const Value softmax_weights = g.apply(Op::kSoftmax, {logits});
  const Value mixed =
      g.reshape(g.transpose(g.add_matmul(softmax_weights, values), {0, 2, 1, 3}), in);
  return add_linear(g, name + ".out", mixed, in[2]);
}

// As sum(w f) - c sum(w).
Value add_net_vlad(Graph& g, Value tokens, std::int64_t clusters, std::int64_t length) {
  const std::int64_t width = g.get_shape(tokens)[2];
  const Value softmax_weights = g.transpose(
      g.apply(Op::kSoftmax, {add_linear(g, "vlad.assign", tokens, clusters)}), {0, 2, 1});
  const Value centres = g.add_weight("vlad.centres", {clusters, width}, Role::kVector, 0, 0.1F);
  const Value weighted_centres =
      g.apply(Op::kMultiply, {g.reduce(Op::kSum, softmax_weights, 2), centres});
  const Value residuals =
      g.apply(Op::kNormalise,
              {g.apply(Op::kSubtract, {g.add_matmul(softmax_weights, tokens), weighted_centres})});
  const Value vlad = g.apply(Op::kNormalise, {g.reshape(residuals, {1, clusters * width})});
  return add_linear(g, "vlad.project", vlad, length);
}

}  // namespace polarloc::network
