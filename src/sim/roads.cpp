#include "sim/roads.hpp"

#include <algorithm>

namespace polarloc::sim {

Lattice make_lattice(int blocks, float first, float min_step, float max_step, Random& random) {
  Lattice lines{{{first}, {first}}};
  for (std::vector<float>& axis : lines) {
    for (int i = 0; i < blocks; ++i)
      axis.push_back(axis.back() + random.uniform(min_step, max_step));
  }
  return lines;
}

Road make_straight_road(const Lattice& lines, int from, int to, float half_width) {
  const auto junction = [&, side = lines[0].size()](int i) {
    return Eigen::Vector2f(lines[0][i % side], lines[1][i / side]);
  };
  Road road{.junctions = {from, to}, .centre_line = {}, .half_width = half_width};
  const Eigen::Vector2f span = junction(to) - junction(from);
  const auto steps = static_cast<int>(span.norm());
  for (int i = 0; i <= steps; ++i) road.centre_line.emplace_back(junction(from) + span * i / steps);
  return road;
}

Road make_polyline_road(std::span<const Eigen::Vector3f> vertices, int from, int to,
                        float half_width) {
  Road road{.junctions = {from, to},
            .centre_line = {vertices[0].head<2>()},
            .half_width = half_width,
            .elevations = {vertices[0].z()}};
  for (std::size_t i = 1; i < vertices.size(); ++i) {
    const Eigen::Vector3f span = vertices[i] - vertices[i - 1];
    const int step_count = std::max(1, static_cast<int>(span.norm()));
    for (int step = 1; step <= step_count; ++step) {
      const Eigen::Vector3f point = vertices[i - 1] + span * step / step_count;
      road.centre_line.emplace_back(point.head<2>());
      road.elevations.push_back(point.z());
    }
  }
  return road;
}

void add_lattice_roads(World& world, const Lattice& lines, float half_width, float elevation,
                       int first_junction) {
  const auto add_road = [&](int from, int to) {
    Road road = make_straight_road(lines, from, to, half_width);
    road.junctions = {first_junction + from, first_junction + to};
    road.elevations.assign(road.centre_line.size(), elevation);
    world.roads.push_back(std::move(road));
  };
  const auto column_count = static_cast<int>(lines[0].size());
  const int junction_count = column_count * static_cast<int>(lines[1].size());
  for (int i = 0; i < junction_count; ++i) {
    if ((i + 1) % column_count != 0) add_road(i, i + 1);
    if (i + column_count < junction_count) add_road(i, i + column_count);
  }
}

void add_bent_lattice(World& world, const BentLattice& layout, int blocks, Random& random) {
  const float winding = layout.winding * random.uniform(0.1F, 1);
  const Lattice lines =
      make_lattice(blocks, layout.margin, layout.min_step, layout.max_step, random);
  std::array<Waves, 2> bend;
  for (const int axis : {0, 0, 1, 1}) bend[axis].add(random, random.uniform(130, 350), winding);
  world.size = std::max(lines[0].back(), lines[1].back()) + layout.margin;

  const int side = blocks + 1;
  const auto add_road = [&](int from, int to) {
    Road road =
        make_straight_road(lines, from, to, layout.half_width * random.uniform(0.85F, 1.5F));
    for (Eigen::Vector2f& p : road.centre_line) p += Eigen::Vector2f(bend[0].at(p), bend[1].at(p));
    world.roads.push_back(std::move(road));
  };
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side; ++column) {
      const int junction = row * side + column;
      const bool inner = row > 0 && row < blocks;
      if (row < blocks) add_road(junction, junction + side);
      if (column < blocks && !(inner && random.bernoulli(0.25F))) add_road(junction, junction + 1);
    }
  }
}

void add_curved_road(World& world, const Curve& curve, Random& random) {
  const float phase = random.uniform_symmetric(kPi);
  Road road{.junctions = {0, 1},
            .centre_line = {Eigen::Vector2f::Zero()},
            .half_width = curve.half_width};
  Eigen::AlignedBox2f bounds(road.centre_line[0]);
  for (int i = 0; i < static_cast<int>(curve.length); ++i) {
    const float heading =
        curve.max_heading * std::sin(phase + kTwoPi * static_cast<float>(i) / curve.wavelength);
    const Eigen::Vector2f point = road.centre_line.back() + make_direction(heading);
    road.centre_line.push_back(point);
    bounds.extend(point);
  }
  for (Eigen::Vector2f& point : road.centre_line)
    point += Eigen::Vector2f::Constant(curve.margin) - bounds.min();
  world.size = bounds.sizes().x() + 2 * curve.margin;
  world.aspect_ratio = (bounds.sizes().y() + 2 * curve.margin) / world.size;
  world.roads.push_back(std::move(road));
}

}  // namespace polarloc::sim
