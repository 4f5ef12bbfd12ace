#pragma once

#include <optional>
#include <vector>

#include "descriptor/grid_spec.hpp"
#include "network/graph.hpp"

namespace polarloc::network {

/// The sizes of the polar BEV network. recipes/refe.toml has the paper's.
struct PolarConfig {
  std::vector<int> stages;  ///< Channels of each axial stage.
  int bottlenecks = 0;      ///< Further stages, a quarter as wide inside.
  /// 0 averages the rows that the last stage leaves. More maps them all linearly to that many
  /// channels, which preserves range information.
  int projection = 0;
  int layers = 0;
  int heads = 0;
  int expansion = 0;  ///< Width of the feed-forward layers, in token widths.
  int clusters = 0;
  int descriptor = 0;
  /// Whether the azimuth features are a learned map of the tokens or just their first channels.
  bool azimuth_head = false;

  // What the paper's ablations change.
  std::optional<int> only_channel;  ///< Copied into all of the grid's channels.
  bool axial =
      true;  ///< False takes 3 x 3 convolutions with zero padding, which are not equivariant.
  bool cpe = true;
  bool crpb = true;

  bool rlpr = false;  ///< The network is that of rlpr_network.hpp instead.
  bool enhancer = true;

  bool operator==(const PolarConfig&) const = default;
};

/// Radial compression, a Transformer over azimuth, and NetVLAD. The input is "grid". The outputs
/// have unit length: "descriptor" does not change when the grid's sectors are shifted cyclically,
/// and "azimuth", [sectors, 16], shifts with them. Throws if the sizes do not fit together.
Graph create_polar_network(const GridSpec& grid, const PolarConfig& config);

}  // namespace polarloc::network
