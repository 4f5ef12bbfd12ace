#pragma once

#include <string>
#include <vector>

#include "preprocess/geometry.hpp"

namespace polarloc::train {

/// The sensor pose of one grid.
struct View {
  int world = 0;  ///< Positions in different worlds are unrelated.
  Eigen::Vector2d position = Eigen::Vector2d::Zero();
  float heading = 0;      ///< Of the grid's sector 0, in radians.
  bool is_query = false;  ///< In validation, the others make up the map.
  bool is_radar = false;
};

/// For `View::heading`. In a world whose z is down, angles run the other way.
inline float compute_grid_heading(const Eigen::Matrix3f& R_world_sensor, const Geometry& geometry) {
  const Eigen::Matrix3f R_world_ground =
      R_world_sensor * geometry.T_ground_sensor.linear().transpose();
  return std::atan2(R_world_ground(2, 2) < 0 ? -R_world_ground(1, 0) : R_world_ground(1, 0),
                    R_world_ground(0, 0));
}

struct Batch {
  std::vector<View> views;
  std::vector<float> grids;  ///< One after another, in the order of `views`.
};

/// A batch depends only on the step, so training resumes exactly.
class BatchSource {
 public:
  BatchSource() = default;
  BatchSource(const BatchSource&) = delete;
  BatchSource& operator=(const BatchSource&) = delete;
  virtual ~BatchSource() = default;

  virtual Batch create_batch(int step) = 0;
  /// About `place_count` places, from an area that no batch shows.
  [[nodiscard]] virtual Batch create_validation_set(int place_count) const = 0;
  /// The number of scans to train on, or 0 if it is unbounded.
  [[nodiscard]] virtual std::size_t count_scans() const = 0;
  /// Identifies the source's data in a checkpoint.
  [[nodiscard]] virtual std::string get_key() const = 0;
};

}  // namespace polarloc::train
