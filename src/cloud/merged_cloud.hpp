#pragma once

#include "cloud/cloud_renderer.hpp"
#include "polarloc/map_builder.hpp"

namespace polarloc {

/// The input's points, downsampled and levelled, as encoded tiles in memory.
struct MergedCloud {
  /// The rigid part of the transform: the cloud's units must first be divided by `scale`.
  Eigen::Isometry3d T_world_cloud;
  float scale;
  std::string key;                      ///< As `Viewpoint::cloud_key`.
  std::vector<TileIndex> tile_indices;  ///< Ascending.
  std::shared_ptr<const CloudRenderer> renderer;
};

/// Holds one file at a time in memory. Intensity is retained only if the input has a trajectory.
MergedCloud load_merged_cloud(const MergedCloudInput& input, float scale);

}  // namespace polarloc
