#include "eval/scores.hpp"

#include <algorithm>

#include "core/angles.hpp"
#include "core/median.hpp"

namespace polarloc::eval {
namespace {

using Twist = Eigen::Vector<double, 6>;

/// e in truth = estimate * Exp(e), to first order.
Twist compute_pose_error(const Eigen::Isometry3d& estimate, const Eigen::Isometry3d& truth) {
  const Eigen::Isometry3d difference = estimate.inverse() * truth;
  const Eigen::AngleAxisd rotation(difference.linear());
  return (Twist() << difference.translation(), rotation.angle() * rotation.axis()).finished();
}

double compute_ratio(auto count, std::size_t total) {
  return static_cast<double>(count) / static_cast<double>(std::max<std::size_t>(total, 1));
}

bool is_in_top_k(const Outcome& outcome, std::size_t k) {
  return outcome.is_revisit && outcome.rank < k;
}

bool has_correct_candidate(const Outcome& outcome) {
  return outcome.is_revisit && outcome.is_candidate_eligible &&
         outcome.classify_match() == MatchClass::kCorrect;
}

bool is_recalled(const Outcome& outcome) {
  return has_correct_candidate(outcome) && outcome.match.accepted();
}

struct ScoredMatch {
  double score;
  bool is_correct;
};

Curve compute_curve(std::vector<ScoredMatch> matches, std::size_t revisit_count) {
  std::ranges::sort(matches, std::greater(), &ScoredMatch::score);
  const std::size_t total_correct_count = std::ranges::count_if(matches, &ScoredMatch::is_correct);
  Curve curve;
  std::size_t correct_count = 0;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    correct_count += matches[i].is_correct ? 1 : 0;
    if (i + 1 < matches.size() && matches[i + 1].score == matches[i].score) continue;
    curve.points.push_back({matches[i].score, compute_ratio(correct_count, i + 1),
                            compute_ratio(correct_count, revisit_count),
                            compute_ratio(correct_count, total_correct_count)});
    curve.max_f1 = std::max(curve.max_f1, compute_ratio(2 * correct_count, i + 1 + revisit_count));
    if (correct_count == i + 1)
      curve.recall_at_full_precision = compute_ratio(correct_count, revisit_count);
  }
  return curve;
}

std::vector<RecallBin> compute_recall_bins(std::span<const Outcome> outcomes,
                                           double Outcome::* value, double width, int count) {
  std::vector<RecallBin> bins(count);
  for (const Outcome& outcome : outcomes) {
    if (!outcome.is_revisit) continue;
    RecallBin& bin = bins[std::min(static_cast<int>(outcome.*value / width), count - 1)];
    ++bin.revisit_count;
    bin.descriptor_recall += is_in_top_k(outcome, 1) ? 1 : 0;
    bin.recall += is_recalled(outcome) ? 1 : 0;
  }
  for (int i = 0; i < count; ++i) {
    RecallBin& bin = bins[i];
    bin = {i * width, bin.revisit_count, compute_ratio(bin.descriptor_recall, bin.revisit_count),
           compute_ratio(bin.recall, bin.revisit_count)};
  }
  return bins;
}

void score_descriptor(std::span<const Outcome> outcomes, Scores& scores) {
  const auto recall = [&](const auto& hit) {
    return compute_ratio(std::ranges::count_if(outcomes, hit), scores.revisit_count);
  };
  for (int k = 1; k <= kMaxK; ++k) {
    scores.descriptor_recall[k] =
        recall([&](const Outcome& outcome) { return is_in_top_k(outcome, k); });
  }
  scores.descriptor_recall_one_percent = recall([](const Outcome& outcome) {
    return is_in_top_k(outcome, compute_one_percent_k(outcome.eligible_count));
  });
  std::vector<ScoredMatch> matches;
  for (const Outcome& outcome : outcomes) {
    if (outcome.nearest) matches.push_back({outcome.nearest->similarity, is_in_top_k(outcome, 1)});
  }
  scores.descriptor_curve = compute_curve(std::move(matches), scores.revisit_count);
}

void score_matches(std::span<const Outcome> outcomes, Scores& scores) {
  std::vector<ScoredMatch> matches;
  std::vector<double> metres;
  std::vector<double> degrees;
  std::vector<double> chi_squares;
  for (const Outcome& outcome : outcomes) {
    const Match& match = outcome.match;
    if (outcome.is_revisit && !match.accepted())
      ++scores.rejected_revisit_counts[std::string(to_string(match.reason))];
    const MatchClass match_class = outcome.classify_match();
    if (match_class == MatchClass::kFalse || has_correct_candidate(outcome))
      matches.push_back({match.score, has_correct_candidate(outcome)});
    if (match_class == MatchClass::kFalse)
      scores.highest_false_score = std::max(scores.highest_false_score, match.score);
    if (!match.accepted() || !match.best) continue;
    scores.false_match_count += match_class == MatchClass::kFalse ? 1 : 0;
    scores.inexact_match_count += match_class == MatchClass::kInexact ? 1 : 0;
    if (!has_correct_candidate(outcome)) continue;
    const Twist error = compute_pose_error(match.best->T_match_query,
                                           outcome.T_world_match.inverse() * outcome.T_world_query);
    metres.push_back(error.head<3>().norm());
    degrees.push_back(error.tail<3>().norm() / kDegree);
    chi_squares.push_back(error.dot(match.best->information * error));
  }
  scores.candidate_recall = compute_ratio(
      std::ranges::count_if(outcomes,
                            [](const Outcome& outcome) {
                              return outcome.is_revisit && outcome.is_candidate_eligible &&
                                     outcome.is_candidate_close;
                            }),
      scores.revisit_count);
  scores.recall = compute_ratio(metres.size(), scores.revisit_count);
  scores.curve = compute_curve(std::move(matches), scores.revisit_count);
  if (metres.empty()) return;
  scores.median_metres = median(metres);
  scores.median_degrees = median(degrees);
  scores.median_chi_square = median(chi_squares);
}

}  // namespace

MatchClass Outcome::classify_match() const {
  if (!match.best) return MatchClass::kNone;
  const Eigen::Isometry3d estimate = T_world_match * match.best->T_match_query;
  const Eigen::Vector3d offset = estimate.translation() - T_world_query.translation();
  const Eigen::AngleAxisd rotation(estimate.linear() * T_world_query.linear().transpose());
  const double planar_metres = offset.head<2>().norm();
  if (!(planar_metres <= kFalseMetres && std::abs(offset.z()) <= max_height_error_metres &&
        rotation.angle() <= kFalseDegrees * kDegree)) {
    return MatchClass::kFalse;
  }
  const double yaw = rotation.angle() * rotation.axis().z();
  return planar_metres <= kCorrectMetres && std::abs(yaw) <= kCorrectDegrees * kDegree
             ? MatchClass::kCorrect
             : MatchClass::kInexact;
}

Scores compute_scores(std::span<const Outcome> outcomes) {
  Scores scores;
  scores.query_count = outcomes.size();
  scores.revisit_count = std::ranges::count_if(outcomes, &Outcome::is_revisit);
  score_descriptor(outcomes, scores);
  score_matches(outcomes, scores);
  scores.by_heading = compute_recall_bins(outcomes, &Outcome::heading_degrees, 30, 6);
  scores.by_offset = compute_recall_bins(outcomes, &Outcome::lateral_offset_metres, 1, 5);
  for (std::size_t stage = 0; stage < kStageNames.size() && !outcomes.empty(); ++stage) {
    std::vector<double> times;
    for (const Outcome& outcome : outcomes) times.push_back(outcome.milliseconds.at(stage));
    scores.median_milliseconds.at(stage) = median(std::move(times));
  }
  return scores;
}

}  // namespace polarloc::eval
