#pragma once

#include <optional>

#include "polarloc/match.hpp"
#include "polarloc/model.hpp"

namespace polarloc {

struct Registration {
  /// Transforms the source's points into the target's frame, both as the scans were given.
  Eigen::Isometry3d T_target_source;
  Information information;  ///< As `Candidate::information`, with the source as the query.
  double score;             ///< As `Match::score`. Below 0.5 the pose is not verified.
};

/// Aligns two LiDAR scans that one model described. `initial_guess` is a `T_target_source` within
/// a few metres and degrees; without it, every heading is searched. Returns nothing if a scan has
/// too few non-ground points. Safe from many threads.
std::optional<Registration> register_scans(
    const Description& target, const Description& source,
    const std::optional<Eigen::Isometry3d>& initial_guess = std::nullopt);

}  // namespace polarloc
