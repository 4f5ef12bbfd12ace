#include "support.hpp"

namespace polarloc::test {
namespace {

/// Two consecutive scans of the return pass. The second gets a threshold just above its score.
class TrackTest : public testing::Test {
 protected:
  TrackTest() {
    for (std::int64_t i = 40; i < 60; ++i) {
      map.add({.id = i, .T_world_sensor = get_forward_sequence().pose(i).cast<double>()},
              get_builtin_model().describe(get_forward_sequence().scan(i)));
    }
    strict.threshold = std::nextafter(map.locate(second).score, 1.0);
    rejected = map.locate(second, strict);
    EXPECT_FALSE(rejected.accepted());
    EXPECT_TRUE(track.follow(first, map.locate(first)).accepted());
  }

  static void expect_true_pose(const Match& match, std::size_t index) {
    ASSERT_TRUE(match.accepted());
    expect_near(*match.best->place.T_world_sensor * match.best->T_match_query,
                get_reverse_sequence().pose(index).cast<double>(), 0.1, 0.3);
  }

  Map map = Map::in_memory(get_builtin_model());
  Description first = get_builtin_model().describe(get_reverse_sequence().scan(50));
  Description second = get_builtin_model().describe(get_reverse_sequence().scan(51));
  QueryOptions strict;
  Match rejected;
  Track track;
};

TEST_F(TrackTest, AMarginalRejectionThatAgreesWithTheMotionIsAccepted) {
  expect_true_pose(track.follow(second, rejected, strict), 51);
}

TEST_F(TrackTest, DefaultOptionsDoNotUndoAStrictThreshold) {
  EXPECT_FALSE(track.follow(second, map.locate(second, {.threshold = 1})).accepted());
}

TEST_F(TrackTest, APoseThatDisagreesWithTheMotionStaysRejected) {
  for (const Eigen::Isometry3f& error :
       {create_pose({4, 0, 0}, {0, 0, 0}), create_pose({0, 3, 0}, {0, 0, 0}),
        create_pose({0, 0, 3}, {0, 0, 0}), create_pose({0, 0, 0}, {0, 0, 180}),
        create_pose({500, 0, 0}, {0, 0, 0})}) {
    Match wrong = rejected;
    wrong.best->T_match_query = wrong.best->T_match_query * error.cast<double>();
    wrong.score *= 0.999999;
    EXPECT_FALSE(Track(track).follow(second, wrong, strict).accepted()) << error.matrix();
  }
}

TEST_F(TrackTest, AnUnrelatedScanEndsThePrior) {
  EXPECT_FALSE(track.follow(get_builtin_model().describe(get_forward_sequence().scan(5)), Match{})
                   .accepted());
  rejected.score *= 0.999999;
  EXPECT_FALSE(track.follow(second, rejected, strict).accepted());
}

TEST_F(TrackTest, APlaceWithoutAPoseGetsNoPrior) {
  rejected.best->place.T_world_sensor.reset();
  rejected.score *= 0.999999;
  EXPECT_FALSE(track.follow(second, rejected, strict).accepted());
}

TEST_F(TrackTest, ThePredictedPlaceIsTriedWhenRetrievalMissesIt) {
  const QueryOptions far_away{.near = Eigen::Vector2d(1e5, 0)};
  ASSERT_EQ(map.locate(second, far_away).reason, Reason::kNoCandidates);
  Track map_track(map);
  expect_true_pose(map_track.follow(first, map.locate(first)), 50);
  expect_true_pose(map_track.follow(second, map.locate(second, far_away), far_away), 51);
}

TEST_F(TrackTest, ALoopDetectorAppliesThePriorByItself) {
  LoopDetector detector(get_builtin_model(), {.gap_seconds = 30, .gap_metres = 0});
  for (const Place& place : map.places())
    detector.add(place.id, {Time(place.id)}, map.entry(place.id, get_builtin_model()).description);
  const Stamp later{std::chrono::minutes(1)};
  const double score_without_prior = detector.query(later, second).score;
  ASSERT_TRUE(detector.update(100, later, first).accepted());
  EXPECT_LT(1 - detector.query(later, second).score, (1 - score_without_prior) / 10);
}

}  // namespace
}  // namespace polarloc::test
