#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "polarloc/match.hpp"

namespace polarloc::eval {

/// Horizontal distances. A pose between correct and false is inexact.
inline constexpr double kRevisitMetres = 5;
inline constexpr double kRadarRevisitMetres = 9;
inline constexpr double kCorrectMetres = 2;
inline constexpr double kCorrectDegrees = 5;
inline constexpr double kFalseMetres = 5;
inline constexpr double kFalseDegrees = 15;
/// A larger vertical distance is another floor, unless the reference may have drifted that far.
inline constexpr double kFloorHeightMetres = 2;
/// The most that a reference may drift. It also applies to a radar, which measures no height.
inline constexpr double kMaxHeightErrorMetres = 15;

enum Stage : std::uint8_t { kRead, kDescribe, kSearch, kLocate };
inline constexpr std::array<std::string_view, 4> kStageNames{"read", "describe", "search",
                                                             "locate"};
/// By `Stage`. Searching is for the descriptor alone; locating is search, alignment and decision.
using StageMilliseconds = std::array<double, kStageNames.size()>;

struct NearestPlace {
  std::size_t place_index = 0;
  float similarity = 0;
};

enum class MatchClass : std::uint8_t { kNone, kCorrect, kInexact, kFalse };

/// The result of one query, with its ground truth.
struct Outcome {
  std::size_t query_index = 0;
  bool is_revisit = false;  ///< An eligible place on its floor is within the protocol's radius.
  /// To the closest such place: the angle between the vehicles, and the distance across its path.
  double heading_degrees = 0;
  double lateral_offset_metres = 0;

  std::size_t eligible_count = 0;  ///< The number of places that it may match.
  /// By descriptor alone: the first of them, and the number of wrong places before a correct one.
  std::optional<NearestPlace> nearest = {};
  std::size_t rank = 0;

  Match match = {};
  /// The reference poses of the match's candidate, if it has one, and of the query.
  Eigen::Isometry3d T_world_match = Eigen::Isometry3d::Identity();
  Eigen::Isometry3d T_world_query = Eigen::Isometry3d::Identity();
  double max_height_error_metres = kFloorHeightMetres;
  bool is_candidate_eligible = true;
  bool is_candidate_close = false;  ///< Within the radius, and on the query's floor.
  StageMilliseconds milliseconds = {};

  /// Of the candidate's pose, whether or not it was accepted, along the world's axes.
  [[nodiscard]] MatchClass classify_match() const;
};

}  // namespace polarloc::eval
