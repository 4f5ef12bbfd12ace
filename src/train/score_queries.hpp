#pragma once

#include "map/place_database.hpp"
#include "polarloc/error.hpp"
#include "sim/sequence.hpp"
#include "train/score_training.hpp"

/// Turns simulated LiDAR or radar queries into labelled samples.
namespace polarloc::train {

struct PosedScan {
  Description description;
  Eigen::Isometry3d T_world_sensor;
};

/// Casts and describes scans with one episode's options.
struct ScanSimulator {
  const Model& model;
  ScanOptions options;

  /// Of the indices from `first` to before `end`, in steps of `stride`.
  [[nodiscard]] std::vector<PosedScan> describe_scans(const sim::Sequence& pass, std::size_t first,
                                                      std::size_t end,
                                                      std::size_t stride = 1) const {
    std::vector<PosedScan> scans;
    for (std::size_t i = first; i < std::min(end, pass.size()); i += stride) {
      try {
        scans.push_back({model.describe(pass.scan(i), options), pass.pose(i).cast<double>()});
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a sensor can be inside an object
      }
    }
    return scans;
  }
};

Eigen::Isometry3d draw_pose_noise(float metres, Random& random);

/// For `ScoreSample::weight`.
float get_world_weight(sim::WorldKind kind);

/// Verifies the last of `scans` in the map, in both scopes, and accumulates the others.
void add_query_samples(const PlaceDatabase& places, std::span<const PosedScan> scans,
                       Random& random, std::vector<ScoreSample>& samples,
                       const QueryOptions& retrieval = {});

/// Verifies the last of `scans` against the others, as the motion estimator does.
void add_step_samples(std::span<const PosedScan> scans, Random& random,
                      std::vector<ScoreSample>& samples);

}  // namespace polarloc::train
