#pragma once

#include <vector>

#include "sim/world.hpp"

namespace polarloc::sim {

/// A rectangle on the ground. `size.x()` runs along `yaw`.
struct Lot {
  Eigen::Vector2f centre;
  float yaw;
  Eigen::Vector2f size;

  /// The point at (x, y) from the centre, in the lot's own axes.
  [[nodiscard]] Eigen::Vector2f at(float x, float y) const {
    return centre + Eigen::Rotation2Df(yaw) * Eigen::Vector2f(x, y);
  }
};

/// One side of one road.
struct Roadside {
  const Road* road;
  float side;  ///< +1 is on the left.

  [[nodiscard]] float get_length() const {
    return static_cast<float>(road->centre_line.size() - 1);
  }

  /// The lot that begins `along` the road, with its near edge `setback` from the kerb.
  [[nodiscard]] Lot make_lot(float along, float setback, const Eigen::Vector2f& size) const {
    const auto& line = road->centre_line;
    const float middle = std::min(along + size.x() / 2, get_length() - 1);
    const auto i = static_cast<std::size_t>(middle);
    const Eigen::Vector2f step = line[i + 1] - line[i];
    const float out = side * (road->half_width + setback + size.y() / 2);
    return {line[i] + (middle - std::floor(middle)) * step + out * step.unitOrthogonal(),
            compute_heading(step), size};
  }

  /// Calls `callback(along)`, which returns the distance to the next station.
  template <typename Callback>
  void for_each_station(Random& random, const Callback& callback) const {
    float along = random.uniform(0, 8);
    while (along < get_length()) along += callback(along);
  }
};

/// Calls `callback(position)` about `density` times a hectare, in groves and clearings.
template <typename Callback>
void scatter_objects(const World& world, float density, Random& random, const Callback& callback) {
  Waves patches;
  for (int i = 0; i < 4; ++i) {
    const float wavelength = random.uniform(30, 160);
    patches.add(random, wavelength, 0.3F * kTwoPi / wavelength);
  }
  const float hectares = world.size * world.size * world.aspect_ratio / 1e4F;
  for (auto i = static_cast<int>(2 * hectares * density * random.uniform(0.4F, 1.5F)); i > 0; --i) {
    const Eigen::Vector2f position{random.uniform(0, world.size),
                                   random.uniform(0, world.size * world.aspect_ratio)};
    if (random.bernoulli(0.5F + patches.at(position))) callback(position);
  }
}

/// Adds single objects to a world, except where they would overlap a road or a reserved lot.
class Site {
 public:
  Site(World& world, Random& random);

  void add_building(const Lot& lot, float height, bool gabled);
  /// A wall, fence, pole, bin or shed.
  void add_block(const Lot& lot, float height);
  void add_hedge(const Lot& lot, float height);
  void add_tree(const Eigen::Vector2f& position, float height, bool conifer);
  void add_bush(const Eigen::Vector2f& position, float radius);
  void add_boulder(const Eigen::Vector2f& position, float radius);
  void add_parking_space(const Eigen::Vector2f& position, float yaw);
  void add_car_park(const Lot& lot);
  /// Adds a box of `height` on the lot, whether or not it is free.
  void extrude(const Lot& lot, float height);

  [[nodiscard]] bool is_free(const Lot& lot) const;
  [[nodiscard]] bool is_free(const Eigen::Vector2f& position, float radius) const;
  void reserve(const Lot& lot);

 private:
  [[nodiscard]] std::vector<std::size_t> list_cells(const Lot& lot) const;

  World* world_;
  Random* random_;
  int column_count_;
  int row_count_;
  std::vector<bool> reserved_;  ///< One for each square metre.
};

}  // namespace polarloc::sim
