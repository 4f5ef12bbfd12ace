#include "network/polar_network.hpp"

#include "core/errors.hpp"
#include "network/layers.hpp"

namespace polarloc::network {
namespace {

/// Values for each sector. More re-rank and give yaw better, and cost a byte each in every place.
constexpr std::int64_t kAzimuthChannelCount = 16;

/// Halves the rows. An axial block consumes one column of padding at each end.
Value add_radial_block(Graph& g, const std::string& name, Value x, std::int64_t channels,
                       bool axial) {
  if (!axial) {
    return add_relu(g, add_convolution_with_norm(g, name + ".square", x, channels,
                                                 {3, 3, {.row_stride = 2, .pad_columns = true}}));
  }
  x = add_relu(g, add_convolution_with_norm(g, name + ".radial", x, channels,
                                            {.rows = 3, .stride = {.row_stride = 2}}));
  return add_relu(g, add_convolution_with_norm(g, name + ".azimuth", x, channels, {.columns = 3}));
}

Value add_bottleneck(Graph& g, const std::string& name, Value x, bool axial) {
  const Shape in = g.get_shape(x);
  Value y = add_relu(g, add_convolution_with_norm(g, name + ".reduce", x, in[1] / 4, {}));
  y = add_convolution_with_norm(g, name + ".expand", add_radial_block(g, name, y, in[1] / 4, axial),
                                in[1], {});
  const Value shortcut =
      add_convolution_with_norm(g, name + ".shortcut", axial ? g.slice(x, 3, 1, in[3] - 2) : x,
                                in[1], {.stride = {.row_stride = 2}});
  return add_relu(g, g.apply(Op::kAdd, {y, shortcut}));
}

/// The RCM: [channels, rings, sectors] to [width, 1, sectors]. Wrapping the input once, by a column
/// for each stage, equals circular padding at every stage and copies far less.
Value add_radial_compression(Graph& g, Value x, const PolarConfig& config) {
  if (config.only_channel) {
    x = g.concat(std::vector(g.get_shape(x)[1], g.slice(x, 1, *config.only_channel, 1)), 1);
  }
  if (config.axial) x = wrap_columns(g, x, std::ssize(config.stages) + config.bottlenecks);
  int stage = 0;
  const auto create_stage_name = [&] { return fmt::format("rcm.{}", ++stage); };
  for (const int channels : config.stages)
    x = add_radial_block(g, create_stage_name(), x, channels, config.axial);
  for (int i = 0; i < config.bottlenecks; ++i)
    x = add_bottleneck(g, create_stage_name(), x, config.axial);
  if (config.projection == 0) return g.reduce(Op::kMean, x, 2);
  const Shape in = g.get_shape(x);
  return add_convolution_with_norm(g, "rcm.projection", g.reshape(x, {1, in[1] * in[2], 1, in[3]}),
                                   config.projection, {});
}

/// [width, 1, sectors] to [sectors, width].
Value to_tokens(Graph& g, Value image) {
  const Shape in = g.get_shape(image);
  return g.transpose(g.reshape(image, {1, in[1], in[3]}), {0, 2, 1});
}

/// The CPE, equation 8.
Value add_positional_encoding(Graph& g, Value image, Value tokens) {
  const std::int64_t width = g.get_shape(image)[1];
  const Value kernel_weight =
      g.add_weight("cpe.depthwise.weight", {width, 1, 1, 3}, Role::kVector, 0, 0.5F);
  const Value local =
      g.apply(Op::kAdd, {to_tokens(g, g.add_convolution(wrap_columns(g, image, 1), kernel_weight)),
                         g.add_weight("cpe.depthwise.bias", {width}, Role::kVector, 0)});
  return g.apply(Op::kAdd, {tokens, add_linear(g, "cpe.pointwise", local, width)});
}

/// Equation 10.
Value add_encoder_layer(Graph& g, const std::string& name, Value x, const PolarConfig& config) {
  const std::int64_t width = g.get_shape(x)[2];
  x = g.apply(Op::kAdd, {x, add_attention(g, name, add_layer_norm(g, name + ".norm1", x),
                                          config.heads, config.crpb)});
  const Value hidden = add_linear(g, name + ".ffn1", add_layer_norm(g, name + ".norm2", x),
                                  config.expansion * width);
  return g.apply(Op::kAdd, {x, add_linear(g, name + ".ffn2", g.apply(Op::kGelu, {hidden}), width)});
}

/// The mean over sectors does not depend on yaw, so it is removed.
Value add_azimuth_features(Graph& g, Value tokens, const PolarConfig& config) {
  Value x = config.azimuth_head ? add_linear(g, "azimuth", tokens, kAzimuthChannelCount)
                                : g.slice(tokens, 2, 0, kAzimuthChannelCount);
  x = g.apply(Op::kSubtract, {x, g.reduce(Op::kMean, x, 1)});
  const Shape shape = g.get_shape(x);
  return g.reshape(g.apply(Op::kNormalise, {g.reshape(x, {1, count_elements(shape)})}), shape);
}

}  // namespace

Graph create_polar_network(const GridSpec& grid, const PolarConfig& config) {
  if (config.stages.empty() || std::ssize(config.stages) + config.bottlenecks > 10) {
    throw_error("the network needs from 1 to 10 stages, bottlenecks included");
  }
  Graph g;
  const Value image = add_radial_compression(
      g, g.add_input({1, grid.get_channel_count(), grid.rings, grid.sectors}), config);
  if (const std::int64_t width = g.get_shape(image)[1];
      width < kAzimuthChannelCount || width % config.heads != 0) {
    throw_error("the token width, {}, must be at least {} and a multiple of the {} heads", width,
                kAzimuthChannelCount, config.heads);
  }
  Value tokens = g.name_stage("Radial compression", to_tokens(g, image));
  if (config.cpe)
    tokens = g.name_stage("Positional encoding", add_positional_encoding(g, image, tokens));
  for (int layer = 1; layer <= config.layers; ++layer) {
    tokens = add_encoder_layer(g, fmt::format("retm.{}", layer), tokens, config);
  }
  if (config.layers > 0) g.name_stage("Transformer", tokens);
  g.set_output(
      "descriptor",
      g.apply(Op::kNormalise, {add_net_vlad(g, tokens, config.clusters, config.descriptor)}));
  g.set_output("azimuth", add_azimuth_features(g, tokens, config));
  return g;
}

}  // namespace polarloc::network
