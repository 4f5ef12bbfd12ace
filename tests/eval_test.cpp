#include "eval/protocols.hpp"
#include "eval/scan_context.hpp"
#include "eval/scores.hpp"
#include "support.hpp"

namespace polarloc::test {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::FieldsAre;

eval::Outcome create_outcome(bool is_revisit, std::size_t rank, double score, float metres_off,
                             float degrees_off = 0) {
  const Candidate best{{},
                       create_pose({metres_off, 0, 0}, {0, 0, degrees_off}).cast<double>(),
                       4 * Information::Identity()};
  return {.is_revisit = is_revisit,
          .eligible_count = 460,
          .rank = rank,
          .match = {score >= 0.5 ? Reason::kAccepted : Reason::kLowOverlap, score, best}};
}

TEST(Scores, AgreeWithACaseWorkedOutOnPaper) {
  const eval::Scores scores = eval::compute_scores(
      std::array{create_outcome(true, 0, 0.9, 0.5F),    // Correct.
                 create_outcome(true, 4, 0.6, 0.5F),    // Correct, but scored below a false one.
                 create_outcome(true, 5, 0.4, 0),       // Rejected.
                 create_outcome(true, 30, 0.8, 3),      // Inexact.
                 create_outcome(false, 0, 0.7, 0, 20),  // False by its heading.
                 create_outcome(false, 0, 0.1, 50)});   // Correctly rejected.
  EXPECT_EQ(scores.query_count, 6U);
  EXPECT_EQ(scores.revisit_count, 4U);
  EXPECT_EQ(scores.descriptor_recall.at(1), 0.25);
  EXPECT_EQ(scores.descriptor_recall.at(5), 0.5);
  EXPECT_EQ(scores.descriptor_recall.at(25), 0.75);
  EXPECT_EQ(scores.descriptor_recall_one_percent, 0.5);  // 1 % of 460 rounds to 5.
  EXPECT_EQ(scores.recall, 0.5);
  EXPECT_EQ(scores.false_match_count, 1U);
  EXPECT_EQ(scores.inexact_match_count, 1U);
  EXPECT_EQ(scores.highest_false_score, 0.7);
  EXPECT_EQ(scores.curve.recall_at_full_precision, 0.25);
  EXPECT_EQ(scores.curve.max_f1,
            0.75);  // At 0.4: three correct of four accepted, and of four revisits.
  EXPECT_EQ(scores.median_metres, 0.5);
  EXPECT_EQ(scores.median_chi_square, 1);
  EXPECT_EQ(scores.rejected_revisit_counts.at("low_overlap"), 1U);
}

TEST(Scores, CountAWrongFloorAsFalseAlongTheWorldsVertical) {
  for (const float roll_degrees : {0.F, 90.F}) {
    const auto classify = [&](const Eigen::Vector3f& offset, double max_height_error_metres) {
      eval::Outcome outcome = create_outcome(true, 0, 0.9, 0);
      outcome.T_world_match = create_pose({0, 0, 0}, {roll_degrees, 0, 0}).cast<double>();
      outcome.T_world_query = create_pose(offset, {roll_degrees, 0, 0}).cast<double>();
      outcome.max_height_error_metres = max_height_error_metres;
      return outcome.classify_match();
    };
    EXPECT_EQ(classify({0, 0, 3}, eval::kFloorHeightMetres), eval::MatchClass::kFalse);
    EXPECT_EQ(classify({0, 0, 3}, eval::kMaxHeightErrorMetres), eval::MatchClass::kCorrect);
    EXPECT_EQ(classify({0, 3, 0}, eval::kFloorHeightMetres), eval::MatchClass::kInexact);
    EXPECT_EQ(classify({0, 0, 1}, eval::kFloorHeightMetres), eval::MatchClass::kCorrect);
  }
}

/// Each row is x, y, heading in degrees, and a descriptor of one value.
eval::ReferenceSequence create_sequence(const std::vector<std::array<float, 4>>& rows) {
  eval::DescribedScans scans;
  for (const auto& [x, y, degrees, value] : rows)
    scans.poses.emplace_back(create_pose({x, y, 0}, {0, 0, degrees}).cast<double>());
  eval::ReferenceSequence sequence = eval::create_reference_sequence(get_builtin_model(), scans);
  sequence.compute_descriptor = [rows](const FrameResult& result) {
    return std::vector{rows[result.index][3]};
  };
  return sequence;
}

TEST(Protocols, AgreeWithACaseWorkedOutOnPaper) {
  const auto map = create_sequence({{0, 0, 0, 0}, {20, 0, 0, 10}, {40, 0, 0, 20}});
  const auto queries = create_sequence({{1, 0.5F, 10, 1},     // Correct, at a distance of 1.
                                        {20, 3.5F, 170, 18},  // Wrong at 2; correct second.
                                        {43, 0, -175, 23},    // Correct at 3.
                                        {90, 0, 0, 14}});     // No revisit, and wrong at 4.
  const eval::Scores scores = eval::compute_scores(eval::evaluate_localisation(
      map, queries, {.search = eval::Search::kEuclidean, .is_verified = false}));
  const auto third = [](double n) { return DoubleEq(n / 3); };
  EXPECT_THAT(scores.descriptor_curve.points,
              ElementsAre(FieldsAre(-1, 1, third(1), 0.5), FieldsAre(-2, 0.5, third(1), 0.5),
                          FieldsAre(-3, third(2), third(2), 1), FieldsAre(-4, 0.5, third(2), 1)));
  EXPECT_THAT(scores.descriptor_curve.max_f1, third(2));
  EXPECT_THAT(scores.descriptor_curve.recall_at_full_precision, third(1));
  EXPECT_EQ(scores.descriptor_recall.at(2), 1);
  EXPECT_THAT(scores.by_heading.front(), FieldsAre(0, 1, 1, 0));
  EXPECT_THAT(scores.by_heading.back(), FieldsAre(150, 2, 0.5, 0));
  EXPECT_THAT(scores.by_offset[0], FieldsAre(0, 2, 1, 0));
  EXPECT_THAT(scores.by_offset[3], FieldsAre(3, 1, 0, 0));
}

TEST(Protocols, AllowHeightDriftOnlyAfterALongPathUnderOpenSky) {
  const auto is_revisit = [](float detour_metres, bool has_ceiling) {
    eval::ReferenceSequence sequence =
        create_sequence({{0, 0, 0, 0}, {detour_metres, 0, 0, 1}, {0, 0, 0, 2}});
    sequence.poses[2].translation().z() = 3;
    sequence.has_ceiling = [has_ceiling](std::size_t) { return has_ceiling; };
    const eval::Protocol protocol{.search = eval::Search::kEuclidean,
                                  .is_verified = false,
                                  .loop = LoopOptions{.gap_seconds = 1}};
    return eval::evaluate_loops(sequence, protocol).back().is_revisit;
  };
  EXPECT_TRUE(is_revisit(1000, false));
  EXPECT_FALSE(is_revisit(1000, true));
  EXPECT_FALSE(is_revisit(100, false));
}

RC_GTEST_PROP(Scores, ACurveNeverLosesRecallAsItsThresholdFalls,
              (const std::vector<std::tuple<bool, bool, std::uint8_t>>& matches)) {
  std::vector<eval::Outcome> outcomes;
  outcomes.reserve(matches.size());
  for (const auto& [is_revisit, is_correct, score] : matches)
    outcomes.push_back(create_outcome(is_revisit, 0, score / 255.0, is_correct ? 0 : 9));
  const eval::Curve curve = eval::compute_scores(outcomes).curve;
  RC_ASSERT(std::ranges::is_sorted(curve.points, {}, &eval::CurvePoint::recall));
  RC_ASSERT(curve.max_f1 >= curve.recall_at_full_precision && curve.max_f1 <= 1);
}

TEST(ScanContext, ComparesOnlyTheColumnsThatBothHaveAtTheBestShift) {
  // Heights 3 and 4 in one column against 3 alone in another; the third point has no partner.
  const Scan query{{10, 0.1F, 1}, {30, 0.1F, 2}, {-50, 0.1F, 7}};
  const Scan place{{-0.1F, 10, 1}};
  const Eigen::Vector3f up = Eigen::Vector3f::UnitZ();
  const eval::ScanContextMatcher matcher(eval::compute_scan_context(query, up));
  EXPECT_NEAR(matcher.compute_similarity(eval::compute_scan_context(place, up)), 0.6, 1e-5);
}

}  // namespace
}  // namespace polarloc::test
