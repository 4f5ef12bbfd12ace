#pragma once

#include <string>

#include "network/graph.hpp"

/// Standard layers, built from graph operations. `name` is the prefix of their weights' names.
namespace polarloc::network {

struct Kernel {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  Stride stride = {};
};

/// A convolution without bias, then batch norm.
Value add_convolution_with_norm(Graph& g, const std::string& name, Value x, std::int64_t channels,
                                Kernel kernel);
Value add_batch_norm(Graph& g, const std::string& name, Value x);
Value add_layer_norm(Graph& g, const std::string& name, Value x);
/// Over the last axis.
Value add_linear(Graph& g, const std::string& name, Value x, std::int64_t channels,
                 bool bias = true);
/// Circular padding of an image's columns, by `count` at each end.
Value wrap_columns(Graph& g, Value x, std::int64_t count);
/// Self-attention over [tokens, width]. The circular bias is the polar BEV paper's CRPB.
Value add_attention(Graph& g, const std::string& name, Value x, std::int64_t heads,
                    bool circular_bias);
/// NetVLAD over [tokens, width], normalised, and then mapped linearly to `length` values.
Value add_net_vlad(Graph& g, Value tokens, std::int64_t clusters, std::int64_t length);

inline Value add_relu(Graph& g, Value x) { return g.apply(Op::kRelu, {x}); }

}  // namespace polarloc::network
