#pragma once

#include <cstdint>
#include <string>

#include "network/polar_network.hpp"
#include "polarloc/radar.hpp"

namespace polarloc::train {

/// A batch has `views` scans of each of `places` places in each of `worlds` worlds.
struct BatchRecipe {
  int worlds = 0;
  int places = 0;
  int views = 0;
  float positive_metres = 0;  ///< Scans this close show one place.
  float negative_metres = 0;  ///< Scans further apart show different places.
};

struct LossRecipe {
  bool triplet = false;  ///< Otherwise InfoNCE.
  float margin = 0;
  float temperature = 0;
  float azimuth_weight = 0;
};

struct OptimiserRecipe {
  bool muon = false;  ///< Otherwise Adam.
  float learning_rate = 0;
  float weight_decay = 0;
  int warmup = 0;
  int steps = 0;
  int epochs = 0;   ///< On sequences, a number above 0 replaces `steps`.
  float decay = 0;  ///< Above 0, the rate falls by this factor at each epoch, not on a cosine.
};

enum class RigSet : std::uint8_t {
  kSpinning,  ///< "any": spinning LiDARs on any mount.
  kCar,       ///< One level sensor on a car for both visits.
  kAll        ///< Also other scan patterns, keyframe filters, companions and weather.
};

struct DataRecipe {
  bool all_worlds = false;          ///< In simulation. Otherwise only the five street kinds.
  RigSet rigs = RigSet::kSpinning;  ///< In simulation.
  int repeats = 1;                  ///< In simulation, how often a scan is trained on, on average.
  /// Sequences' directories, from the root of a data set.
  std::vector<std::string> training;
  std::vector<std::string> validation;
};

/// A model with a radar branch beside its LiDAR branch. Both have the same grid and network.
struct RadarRecipe {
  enum TrainedBranches : std::uint8_t { kEachAlone, kLidar, kRadar, kBoth, kJointly };

  std::vector<RadarKind> kinds;  ///< Empty for a model that has no radar branch.
  /// TACMA's first stage trains each branch alone. Its second aligns one with the other.
  /// `kJointly` aligns both, while the LiDAR branch is also trained to match LiDAR scans.
  TrainedBranches trained_branches = kEachAlone;
  bool simultaneous = false;  ///< Whether a radar scan's positive was taken with it.

  [[nodiscard]] bool has_alignment() const {
    return !kinds.empty() && trained_branches != kEachAlone;
  }
  /// Of a place's views: without alignment the sensors alternate, and in alignment only the first
  /// are LiDAR.
  [[nodiscard]] bool is_radar(int view) const {
    return has_alignment() ? view >= count_lidar_views() : !kinds.empty() && view % 2 == 1;
  }
  [[nodiscard]] int count_lidar_views() const { return trained_branches == kJointly ? 2 : 1; }
  [[nodiscard]] bool has_frozen_branch() const {
    return has_alignment() && trained_branches <= kRadar;
  }
  /// The number of views that validation needs of a place.
  [[nodiscard]] int count_validation_views() const {
    if (kinds.empty()) return 2;
    return has_alignment() ? count_lidar_views() + static_cast<int>(kinds.size()) : 4;
  }
  /// Whether a view is from the second visit, and so a query in validation.
  [[nodiscard]] bool is_query(int view) const {
    return has_alignment() ? view > 0 : view / (kinds.empty() ? 1 : 2) % 2 == 1;
  }
};

/// Everything that determines a trained model. docs/training.md describes the keys.
struct Recipe {
  int seed = 0;
  GridSpec grid;
  network::PolarConfig network;
  BatchRecipe batch;
  LossRecipe loss;
  OptimiserRecipe optimiser;
  DataRecipe data;
  RadarRecipe radar;
  std::string toml;  ///< All of the above, with every key spelled out.
};

network::Graph create_network_graph(const Recipe& recipe);

/// Throws on an unknown key or a value out of range.
Recipe parse_recipe(std::string_view toml);

/// `source` is the name of a preset, or the path of a TOML file.
Recipe load_recipe(const std::string& source);

/// The recipe that a jointly trained LiDAR branch carries as a model of its own.
Recipe remove_radar_branch(const Recipe& recipe);

/// The same network, with a short schedule. The learning rate and the batch never grow.
Recipe make_fine_tuning_recipe(const Recipe& recipe);

}  // namespace polarloc::train
