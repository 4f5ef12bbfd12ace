#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "eval/outcome.hpp"

namespace polarloc::eval {

/// Accepting every match that scores at least `threshold`.
struct CurvePoint {
  double threshold;
  double precision;
  double recall;       ///< Of the revisits.
  double top1_recall;  ///< Of the correct matches, accepted or not: the paper's equation 15.
};

struct Curve {
  std::vector<CurvePoint> points;  ///< From the strictest threshold.
  double max_f1 = 0;
  double recall_at_full_precision = 0;
};

/// The revisits with a heading or an offset from `lower_bound` up to the next bin's.
struct RecallBin {
  double lower_bound = 0;
  std::size_t revisit_count = 0;
  double descriptor_recall = 0;
  double recall = 0;
};

inline constexpr int kMaxK = 25;

/// Recalls are fractions of the revisits. Errors are medians over the correct, accepted revisits.
struct Scores {
  std::size_t query_count = 0;
  std::size_t revisit_count = 0;

  std::map<int, double> descriptor_recall;  ///< By K.
  double descriptor_recall_one_percent = 0;
  Curve descriptor_curve;

  double candidate_recall =
      0;              ///< The best place after alignment is a correct one, accepted or not.
  double recall = 0;  ///< Accepted, with a correct pose.
  Curve curve;
  std::size_t false_match_count = 0;
  std::size_t inexact_match_count = 0;
  double highest_false_score = 0;  ///< Accepted or not.
  std::optional<double> median_metres;
  std::optional<double> median_degrees;
  /// Of e' * information * e. It is 5.35 if the information is calibrated.
  std::optional<double> median_chi_square;
  std::map<std::string, std::size_t> rejected_revisit_counts;  ///< By reason.

  std::vector<RecallBin> by_heading;
  std::vector<RecallBin> by_offset;
  StageMilliseconds median_milliseconds = {};
};

Scores compute_scores(std::span<const Outcome> outcomes);

/// The K of Recall@1 %, for a query with this many places to choose from.
inline std::size_t compute_one_percent_k(std::size_t place_count) {
  return std::max<std::size_t>(1, (place_count + 50) / 100);
}

}  // namespace polarloc::eval
