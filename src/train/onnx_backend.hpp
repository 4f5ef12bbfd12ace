#pragma once

#include <optional>
#include <string>

#include "train/int8.hpp"
#include "train/recipe.hpp"

namespace polarloc::train {

/// The calibration of an int8 model.
struct Quantisation {
  std::vector<ValueRange> ranges;  ///< Of every node.
  std::string source;              ///< For `kSourceKey`.
};

/// The bytes of a model file: the recipe's network for one scan, with named weights, and the grid
/// and recipe as metadata. A radar model holds the file of its LiDAR branch.
std::string write_onnx(const Recipe& recipe, const network::Weights& weights,
                       const std::optional<Quantisation>& int8 = {},
                       const std::string& lidar_branch = {});

struct StoredModel {
  Recipe recipe;
  network::Weights weights;
  std::string lidar_branch = {};  ///< Empty unless it is a radar model.
  bool is_int8 = false;
};

/// The inverse of `write_onnx`.
StoredModel read_onnx(const std::string& bytes);

}  // namespace polarloc::train
