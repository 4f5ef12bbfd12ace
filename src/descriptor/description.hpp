#pragma once

#include <vector>

#include "polarloc/model.hpp"
#include "preprocess/geometry.hpp"
#include "preprocess/radar_detections.hpp"

namespace polarloc {

struct Viewpoint;

/// A network's outputs, each of unit length.
struct Features {
  std::vector<float> descriptor;
  std::vector<float> azimuth;  ///< Sectors by channels, channels fastest.
  int sector_count = 0;
};

struct Description::Data {
  std::size_t model;  ///< The `fingerprint` of the model that made it.
  Geometry geometry;
  Features features;
  std::optional<RadarView> radar = {};  ///< Then `model` is that of the LiDAR branch.
  std::uint64_t content_hash = 0;       ///< Identifies the scan in a map. 0 if unknown.
  /// If the geometry was rendered from a cloud. A map then stores this instead of the geometry.
  std::shared_ptr<const Viewpoint> viewpoint = {};
  std::optional<Model> lidar_branch = {};  ///< Of the radar model that made it.
};

}  // namespace polarloc
