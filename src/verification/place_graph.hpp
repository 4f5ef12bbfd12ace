#pragma once

#include <functional>

#include "map/retrieved_candidate.hpp"
#include "registration/pose_gate.hpp"

namespace polarloc {

/// The spatial relations between places: from a map's poses, or from a loop detector's motion.
class PlaceGraph {
 public:
  struct Neighbour {
    Geometry geometry;
    Eigen::Isometry3d T_place_neighbour;
  };

  virtual ~PlaceGraph() = default;

  /// `T_first_second`, if it is known.
  [[nodiscard]] virtual std::optional<PoseGate> find_relative_pose(const Place& /*first*/,
                                                                   const Place& /*second*/) const {
    return std::nullopt;
  }
  /// By how many metres that pose may be off because registration slipped between the two.
  [[nodiscard]] virtual double bound_slip(const Place& /*first*/, const Place& /*second*/) const {
    return 0;
  }
  /// A few places before and after `place` on its path, at least `spacing_metres` apart.
  [[nodiscard]] virtual std::vector<Neighbour> load_neighbours(const Place& /*place*/,
                                                               double /*spacing_metres*/) const {
    return {};
  }
  /// The place nearest to a query at `T_reference_query`, with its predicted pose, if one is near.
  [[nodiscard]] virtual std::optional<RetrievedCandidate> predict_candidate(
      const Place& /*reference*/, const Eigen::Isometry3d& /*T_reference_query*/) const {
    return std::nullopt;
  }

 protected:
  /// Selects the neighbours for `load_neighbours`. `find_pose(offset)` gives `T_place_neighbour` of
  /// the place that is `offset` rows away, or nothing beyond the end of the path.
  static std::vector<std::pair<int, Eigen::Isometry3d>> select_neighbours(
      const std::function<std::optional<Eigen::Isometry3d>(int)>& find_pose, double spacing_metres);
};

}  // namespace polarloc
