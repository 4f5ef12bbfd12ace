#pragma once

#include <vector>

#include "polarloc/match.hpp"
#include "preprocess/geometry.hpp"

namespace polarloc {

/// Under a ceiling, places whose heights differ by more than this are on different floors.
inline constexpr double kMinFloorSeparationMetres = 2;

/// A place that retrieval proposes for verification.
struct RetrievedCandidate {
  Place place;
  Geometry geometry;
  std::vector<float> yaws;  ///< Initial guesses of the yaw of `T_query_place`, in radians.
  float similarity = 0;     ///< Of the descriptors plus that of the azimuth features: -2 to 2.
  std::optional<Eigen::Isometry3d> predicted_T_match_query = {};  ///< By the motion.
};

}  // namespace polarloc
