#pragma once

#include <memory>
#include <span>
#include <vector>

#include "sim/world.hpp"

struct RTCSceneTy;

namespace polarloc::sim {

/// The state that differs between sequences in one world.
struct Visit {
  std::uint64_t seed = 0;
  float cars_changed =
      0.5F;          ///< Fraction of the parking spaces and pallet slots that are resampled.
  float leaves = 1;  ///< 1 in summer; 0 leaves only twigs on deciduous plants.
};

struct Hit {
  float range;  ///< Infinite for a miss.
  float reflectivity;
  bool ground;
  bool foliage = false;
  bool moving = false;
  Eigen::Vector3f normal = Eigen::Vector3f::UnitZ();
};

struct Material {
  float reflectivity;
  float opacity;
  bool is_ground;
};

/// A world on one visit, ready for rays. `cast` is safe from many threads.
class Scene {
 public:
  Scene(const World& world, const Visit& visit);

  /// The first hit along each unit direction, from one origin or from one for each. `seed`
  /// determines which rays pass through leaves.
  [[nodiscard]] std::vector<Hit> cast(std::span<const Eigen::Vector3f> origins,
                                      std::span<const Eigen::Vector3f> directions, float max_range,
                                      std::uint64_t seed) const;

 private:
  std::vector<Material> box_materials_;  ///< Of each face.
  std::vector<Material> net_materials_;
  std::vector<Sphere> spheres_;
  std::shared_ptr<RTCSceneTy> scene_;
};

/// A car, van or lorry of a random size, as a body and a cabin.
std::array<Box, 2> sample_vehicle(const Eigen::Vector3f& position, float yaw, Random& random);

}  // namespace polarloc::sim
