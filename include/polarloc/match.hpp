#pragma once

#include <Eigen/Geometry>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "polarloc/stamp.hpp"

namespace polarloc {

/// A mapped keyframe, as the caller identifies it.
struct Place {
  std::int64_t id = 0;  ///< Chosen by the caller, and unique in a map.
  std::string name = {};
  std::optional<Time> time = {};
  std::optional<Eigen::Isometry3d> T_world_sensor = {};
};

enum class Reason : std::uint8_t {
  kAccepted,
  kTooLittleStructure,  ///< The scans have too few non-ground points to identify a place.
  kNoCandidates,        ///< The map is empty, or no earlier scan is far enough behind.
  kLowOverlap,          ///< No candidate aligns with the query.
  kContradicted,        ///< Too many points of one scan lie in the free space of the other.
  kUnconstrained,       ///< A translated or reversed pose fits nearly as well.
  kAmbiguous,           ///< Another part of the map fits nearly as well.
  kInconsistent,        ///< The pose is outside the gate that the motion gives.
};

/// The name in the CSV, such as "low_overlap".
std::string_view to_string(Reason reason);

using Information = Eigen::Matrix<double, 6, 6>;

struct Candidate {
  Place place;
  /// Transforms the query's points into the place's frame, both as the scans were given.
  Eigen::Isometry3d T_match_query;
  /// The inverse covariance of e in T_true = T_match_query * Exp(e), so e is in the query's frame.
  /// Its order is x, y, z in metres, then rotation about x, y, z in radians. It is zero for a
  /// candidate that was rejected before refinement.
  Information information;
};

/// One measurement behind a score. docs/using.md defines each name.
struct Statistic {
  std::string_view name;  ///< Valid until the program ends.
  double value;
};

/// The names that a LiDAR or radar query's statistics can have, in order. A candidate that was
/// rejected early lacks the later ones.
std::span<const std::string_view> list_statistic_names(bool is_radar);

/// A possible pose of a query, with its evidence. Nothing in it depends on a threshold.
struct Hypothesis : Candidate {
  /// The natural logarithm of the odds that this pose is correct, against every competing pose and
  /// against a query from outside the map. It may be minus infinity.
  double log_odds;
  /// The weakest part of the evidence, which is reported if the hypothesis is rejected.
  Reason rejection_reason;
  std::vector<Statistic> statistics = {};

  /// From 0 to 1: the logistic function of `log_odds`.
  [[nodiscard]] double compute_score() const;
};

/// A verified pose, or a rejection with its reason.
struct Match {
  Reason reason = Reason::kNoCandidates;
  double score = 0;  ///< From 0 to 1.
  /// Always present when accepted. A rejection shows its best candidate, which must not be trusted.
  std::optional<Candidate> best = {};
  std::vector<Statistic> statistics = {};  ///< Of `best`.
  double threshold = 0;                    ///< The value that `score` was compared with.

  [[nodiscard]] bool accepted() const { return reason == Reason::kAccepted; }
};

struct QueryOptions {
  /// The minimum score that is accepted. Lower finds more revisits, and risks false ones.
  double threshold = 0.5;
  /// The number of places that are aligned. More finds a few more revisits, and takes longer.
  int candidates = 5;
  /// A rough position in the world. Only places within `radius` metres of it in x and y count.
  std::optional<Eigen::Vector2d> near = {};
  double radius = 50;
};

}  // namespace polarloc
