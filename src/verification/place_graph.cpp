#include "verification/place_graph.hpp"

namespace polarloc {
namespace {

/// In each direction. More neighbours give a denser submap, and each must be decoded.
constexpr int kMaxNeighbourCount = 4;
constexpr int kMaxRowOffset = 24;
/// A longer step along the path is a break in it.
constexpr double kMaxStepMetres = 12;

}  // namespace

std::vector<std::pair<int, Eigen::Isometry3d>> PlaceGraph::select_neighbours(
    const std::function<std::optional<Eigen::Isometry3d>(int)>& find_pose, double spacing_metres) {
  std::vector<std::pair<int, Eigen::Isometry3d>> neighbours;
  for (const int direction : {-1, 1}) {
    Eigen::Vector3d previous = Eigen::Vector3d::Zero();
    for (int offset = 1, count = 0; offset <= kMaxRowOffset && count < kMaxNeighbourCount;
         ++offset) {
      const std::optional<Eigen::Isometry3d> pose = find_pose(direction * offset);
      if (!pose) break;
      const double step = (pose->translation() - previous).norm();
      if (step > kMaxStepMetres) break;
      if (step < spacing_metres) continue;
      neighbours.emplace_back(direction * offset, *pose);
      previous = pose->translation();
      ++count;
    }
  }
  return neighbours;
}

}  // namespace polarloc
