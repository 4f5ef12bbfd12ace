#pragma once

#include <span>

#include "sim/world.hpp"

/// Road networks. Routes are random walks over them.
namespace polarloc::sim {

/// The x of each line of junctions, and the y. Junctions are numbered with x fastest.
using Lattice = std::array<std::vector<float>, 2>;
Lattice make_lattice(int blocks, float first, float min_step, float max_step, Random& random);
Road make_straight_road(const Lattice& lines, int from, int to, float half_width);

/// A road through `vertices`, each an x, a y and an elevation above the terrain.
Road make_polyline_road(std::span<const Eigen::Vector3f> vertices, int from, int to,
                        float half_width);

/// Joins all adjacent junctions of `lines`, whose indices are offset by `first_junction`.
void add_lattice_roads(World& world, const Lattice& lines, float half_width, float elevation = 0,
                       int first_junction = 0);

struct BentLattice {
  float margin;  ///< From the outer roads to the world's edge.
  float min_step;
  float max_step;
  float winding;  ///< Maximum gradient of the displacement that bends the roads.
  float half_width;
};

/// Adds a bent, unevenly spaced lattice with T-junctions, and sets `world.size`.
void add_bent_lattice(World& world, const BentLattice& layout, int blocks, Random& random);

struct Curve {
  float length;
  float margin;       ///< From the road to the world's edge.
  float max_heading;  ///< Amplitude of the sinusoidal heading about +x.
  float wavelength;
  float half_width;
};

/// Adds one road with points exactly 1 m apart, and sets the world's extent.
void add_curved_road(World& world, const Curve& curve, Random& random);

}  // namespace polarloc::sim
