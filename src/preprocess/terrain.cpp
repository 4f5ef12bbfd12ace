#include "preprocess/terrain.hpp"

#include <algorithm>
#include <array>

namespace polarloc {
namespace {

/// A height that no ground has. Unlike infinity, it can be multiplied by 0.
constexpr float kNoPoint = 1e6F;

/// A value for each quadrant. They are processed together, since each cell depends on the last.
using Quadrants = Eigen::Array4f;

/// How far the ground may rise or fall from its prediction, in metres, after `gap` cells
/// unobserved. More follows steeper hills, but climbs onto cars and falls into reflections below
/// the road.
Quadrants get_max_rise(const Quadrants& gap) { return 0.35F + 0.15F * gap.min(5.F); }
Quadrants get_max_fall(const Quadrants& gap) { return 0.4F + 0.4F * gap; }

}  // namespace

Terrain::Terrain(const Cloud& aligned) : ground_(kCellCount, kNoPoint) {
  for (const Eigen::Vector3f& point : aligned) {
    float& lowest = ground_[get_cell(point)];
    lowest = std::min(lowest, point.z());
  }
  propagate_outwards();
}

/// Turns each cell's lowest point into its ground height. The prediction comes from the three
/// neighbours nearer the sensor, weighted by how recently each saw ground.
void Terrain::propagate_outwards() {
  struct Estimate {
    Quadrants height = Quadrants::Zero();
    Quadrants weight = Quadrants::Zero();
    Quadrants gap = Quadrants::Constant(kSide);
  };
  constexpr int kHalf = kSide / 2;
  // The cells of an antidiagonal depend only on the two before it, so their latencies overlap.
  // Each antidiagonal is indexed by 1 + row, and has an unobserved estimate beyond both ends.
  std::array<std::array<Estimate, kHalf + 2>, 3> diagonals{};
  diagonals[1][0] = {.weight = Quadrants::Ones(), .gap = Quadrants::Zero()};
  for (int diagonal = 0; diagonal < 2 * kHalf - 1; ++diagonal) {
    const auto& second_inner = diagonals[(diagonal + 1) % 3];
    const auto& inner = diagonals[(diagonal + 2) % 3];
    auto& outer = diagonals[diagonal % 3];
    outer[0] = {};
    for (int row = std::max(0, diagonal - kHalf + 1); row <= std::min(diagonal, kHalf - 1); ++row) {
      const int column = diagonal - row;
      float* const north = &ground_[(kHalf + row) * kSide + kHalf];
      float* const south = &ground_[(kHalf - 1 - row) * kSide + kHalf];
      const Estimate& a = second_inner[row];
      const Estimate& b = inner[row];
      const Estimate& c = inner[row + 1];
      const Quadrants weight = a.weight + b.weight + c.weight;
      const Quadrants predicted =
          (a.weight * a.height + b.weight * b.height + c.weight * c.height) / weight;
      const Quadrants gap = a.gap.min(b.gap).min(c.gap) + 1;
      const std::array cells{north + column, north - 1 - column, south + column,
                             south - 1 - column};
      const Quadrants lowest(*cells[0], *cells[1], *cells[2], *cells[3]);
      const Quadrants unobserved_weight = 1 / (1 + 2 * gap * gap);
      const Quadrants margin =
          (predicted + get_max_rise(gap) - lowest).min(lowest - (predicted - get_max_fall(gap)));
      // 1 where the lowest point is ground, and else 0, without a branch.
      const Quadrants observed = (margin * 1e30F).max(0.F).min(1.F);
      const Quadrants unobserved = 1 - observed;
      outer[row + 1] = {.height = observed * lowest + unobserved * predicted,
                        .weight = observed + unobserved * unobserved_weight,
                        .gap = unobserved * gap};
      for (int i = 0; i < 4; ++i) *cells[i] = outer[row + 1].height[i];
    }
  }
}

}  // namespace polarloc
