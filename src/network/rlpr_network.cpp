#include "network/rlpr_network.hpp"

#include <cmath>

#include "core/errors.hpp"
#include "network/layers.hpp"

namespace polarloc::network {
namespace {

constexpr std::int64_t kWidth = 32;
constexpr std::int64_t kStateCount = 16;
constexpr std::int64_t kStepRank = 2;
constexpr std::int64_t kTokenKernelSize = 4;

Value add_silu(Graph& g, Value x) { return g.apply(Op::kSilu, {x}); }

Kernel create_square_kernel(std::int64_t side, std::int64_t stride = 1) {
  return {side, side, {stride, stride, true}};
}

/// Depthwise along a sequence of tokens, keeping its length.
Value add_token_convolution(Graph& g, const std::string& name, Value tokens) {
  const Shape in = g.get_shape(tokens);
  const Value image = g.transpose(g.reshape(tokens, {1, in[1], 1, in[2]}), {0, 3, 1, 2});
  const Value kernel_weight =
      g.add_weight(name + ".weight", {in[2], 1, kTokenKernelSize, 1}, Role::kVector, 0, 0.5F);
  const Value padded = g.transpose(g.add_convolution(image, kernel_weight), {0, 2, 3, 1});
  return g.reshape(g.slice(padded, 1, 1, in[1]), in);
}

Value add_mixer(Graph& g, const std::string& name, Value tokens) {
  const auto add_branch = [&](const std::string& part) {
    return add_silu(
        g, add_token_convolution(g, part + ".conv", add_linear(g, part, tokens, kWidth, false)));
  };
  const Value x = add_branch(name + ".scanned");
  // The bias starts the steps between about 0.001 and 0.1.
  const Value low_rank = add_linear(
      g, name + ".step", add_linear(g, name + ".step_in", x, kStepRank, false), kWidth, false);
  const Value steps = g.apply(
      Op::kSoftplus, {g.apply(Op::kAdd, {low_rank, g.add_weight(name + ".step.bias", {kWidth},
                                                                Role::kVector, -4.6F, 2.3F)})});
  std::vector<float> log_rates;
  for (int n = 1; n <= kStateCount; ++n)
    log_rates.insert(log_rates.end(), kWidth, std::log(static_cast<float>(n)));
  const Value rates = g.apply(
      Op::kExp, {g.add_weight(name + ".log_rates", {kStateCount, kWidth}, std::move(log_rates))});
  const Value scanned = g.apply(
      Op::kSelectiveScan, {x, steps, rates, add_linear(g, name + ".writes", x, kStateCount, false),
                           add_linear(g, name + ".reads", x, kStateCount, false)});
  const Value skipped =
      g.apply(Op::kMultiply, {x, g.add_weight(name + ".skip", {kWidth}, Role::kVector, 1)});
  return add_linear(
      g, name + ".out",
      g.concat({g.apply(Op::kAdd, {scanned, skipped}), add_branch(name + ".plain")}, 2), kWidth,
      false);
}

/// Gates each cell of the grid by selective scans along azimuth and along range.
Value add_context_enhancer(Graph& g, Value grid) {
  const Shape in = g.get_shape(grid);
  const Value features = g.transpose(
      add_silu(g, add_convolution_with_norm(g, "pce.in", grid, kWidth, create_square_kernel(3))),
      {0, 2, 3, 1});
  const auto mix = [&](const char* name, Value cells) {
    return g.reshape(add_mixer(g, name, g.reshape(cells, {1, in[2] * in[3], kWidth})),
                     g.get_shape(cells));
  };
  const Value azimuth_context = mix("pce.azimuth", features);
  const Value range_context =
      g.transpose(mix("pce.range", g.transpose(features, {0, 2, 1, 3})), {0, 2, 1, 3});
  Value x = add_convolution_with_norm(
      g, "pce.fuse", g.transpose(g.concat({azimuth_context, range_context}, 3), {0, 3, 1, 2}),
      kWidth, {});
  x = add_layer_norm(g, "pce.norm", g.transpose(add_silu(g, x), {0, 2, 3, 1}));
  x = add_linear(g, "pce.gate", add_relu(g, add_linear(g, "pce.narrow", x, kWidth / 2)), 1);
  return g.apply(Op::kMultiply,
                 {grid, g.apply(Op::kSigmoid, {g.reshape(x, {1, 1, in[2], in[3]})})});
}

Value add_residual_block(Graph& g, const std::string& name, Value x, std::int64_t channels,
                         std::int64_t stride) {
  Value y = add_relu(g, add_convolution_with_norm(g, name + ".first", x, channels,
                                                  create_square_kernel(3, stride)));
  y = add_convolution_with_norm(g, name + ".second", y, channels, create_square_kernel(3));
  if (stride > 1)
    x = add_convolution_with_norm(g, name + ".shortcut", x, channels,
                                  create_square_kernel(1, stride));
  return add_relu(g, g.apply(Op::kAdd, {y, x}));
}

/// [tokens, width], with learned positions of rows and columns.
Value add_backbone(Graph& g, Value x, const std::vector<int>& widths) {
  x = g.add_max_pool(add_relu(
      g, add_convolution_with_norm(g, "resnet.stem", x, widths[0], create_square_kernel(7, 2))));
  for (int block = 0; block < 4; ++block) {
    x = add_residual_block(g, fmt::format("resnet.{}", block + 1), x, widths[block / 2],
                           block == 2 ? 2 : 1);
  }
  x = g.transpose(x, {0, 2, 3, 1});
  const Shape in = g.get_shape(x);
  x = g.apply(Op::kAdd,
              {x, g.add_weight("position.rows", {in[1], 1, in[3]}, Role::kVector, 0, 0.03F)});
  x = g.apply(Op::kAdd,
              {x, g.add_weight("position.columns", {in[2], in[3]}, Role::kVector, 0, 0.03F)});
  return g.reshape(x, {1, in[1] * in[2], in[3]});
}

Value add_global_descriptor(Graph& g, Value x, const PolarConfig& config) {
  const std::int64_t width = g.get_shape(x)[2];
  x = add_layer_norm(g, "encoder.norm1",
                     g.apply(Op::kAdd, {x, add_attention(g, "encoder", x, config.heads, false)}));
  const Value hidden = add_relu(g, add_linear(g, "encoder.ffn1", x, config.expansion * width));
  x = add_layer_norm(g, "encoder.norm2",
                     g.apply(Op::kAdd, {x, add_linear(g, "encoder.ffn2", hidden, width)}));
  x = add_net_vlad(g, x, config.clusters, config.descriptor);
  return g.apply(Op::kMultiply,
                 {x, g.apply(Op::kSigmoid, {add_linear(g, "gating", x, config.descriptor)})});
}

}  // namespace

Graph create_rlpr_network(const GridSpec& grid, const PolarConfig& config) {
  if (config.stages.size() != 2 || config.stages[1] % config.heads != 0) {
    throw_error("an rlpr network needs two stages, the second a multiple of the {} heads wide",
                config.heads);
  }
  Graph g;
  const Value input = g.add_input({1, grid.get_channel_count(), grid.rings, grid.sectors});
  const Value tokens =
      add_backbone(g, config.enhancer ? add_context_enhancer(g, input) : input, config.stages);
  const Value pooled = g.reshape(g.reduce(Op::kMean, tokens, 2), {1, g.get_shape(tokens)[1]});
  const auto normalise = [&](Value x) { return g.apply(Op::kNormalise, {x}); };
  const Value local = normalise(add_linear(g, "local", pooled, config.descriptor));
  g.set_output("descriptor", normalise(g.concat(
                                 {local, normalise(add_global_descriptor(g, tokens, config))}, 1)));
  const Value ring = g.reshape(g.slice(g.slice(input, 1, 0, 1), 2, 0, 1), {1, grid.sectors, 1});
  g.set_output("azimuth", g.apply(Op::kSubtract, {ring, ring}));
  return g;
}

}  // namespace polarloc::network
