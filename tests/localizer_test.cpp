#include "support.hpp"

namespace polarloc::test {
namespace {

constexpr std::size_t kMappedCount = 60;

/// The first 180 m of the suburb's road, which the reverse sequence enters at its scan 40.
const Map& get_suburb_map() {
  static const Map map = [] {
    Map built = Map::in_memory(get_builtin_model());
    for (std::size_t i = 0; i < kMappedCount; ++i) {
      built.add({.id = std::ssize(built),
                 .T_world_sensor = get_forward_sequence().pose(i).cast<double>()},
                get_builtin_model().describe(get_forward_sequence().scan(i)));
    }
    return built;
  }();
  return map;
}

class LocalizerTest : public testing::Test {
 protected:
  PoseEstimate update(const sim::Sequence& sequence, std::size_t index,
                      const std::optional<Eigen::Isometry3d>& odometry = {}) {
    time += std::chrono::milliseconds(400);
    return localizer.update({time, odometry}, get_builtin_model().describe(sequence.scan(index)));
  }

  void expect_tracking(std::size_t index, const std::optional<Eigen::Isometry3d>& odometry = {}) {
    SCOPED_TRACE(index);
    const PoseEstimate estimate = update(get_reverse_sequence(), index, odometry);
    ASSERT_EQ(estimate.state, TrackingState::kTracking);
    expect_near(*estimate.T_world_sensor, get_reverse_sequence().pose(index).cast<double>(), 0.1,
                0.4);
    EXPECT_EQ(estimate.covariance.llt().info(), Eigen::Success);
  }

  Localizer localizer{get_suburb_map()};
  Time time{};
};

TEST_F(LocalizerTest, SearchesOutsideTheMapAndTracksInside) {
  for (std::size_t i = 10; i < 13; ++i) {
    const PoseEstimate estimate = update(get_reverse_sequence(), i);
    EXPECT_EQ(estimate.state, TrackingState::kSearching);
    EXPECT_FALSE(estimate.T_world_sensor);
  }
  for (std::size_t i = 45; i < 60; ++i) expect_tracking(i);
}

TEST_F(LocalizerTest, PredictsWithAGrowingCovarianceAfterLeavingTheMap) {
  double variance = 0;
  for (std::size_t i = kMappedCount - 2; i < kMappedCount + 17; ++i) {
    const PoseEstimate estimate = update(get_forward_sequence(), i);
    ASSERT_TRUE(estimate.T_world_sensor) << i;
    expect_near(*estimate.T_world_sensor, get_forward_sequence().pose(i).cast<double>(), 1.5, 3);
    if (i < kMappedCount + 12) continue;
    EXPECT_EQ(estimate.state, TrackingState::kPredicted);
    EXPECT_GT(estimate.covariance.trace(), std::exchange(variance, estimate.covariance.trace()));
  }
}

TEST_F(LocalizerTest, RecoversFromAKidnapping) {
  for (const std::size_t i : {50, 51, 90, 91}) expect_tracking(i);
}

TEST_F(LocalizerTest, DetectsAKidnappingThatOdometryMisses) {
  const Eigen::Isometry3d odometry = Eigen::Isometry3d::Identity();
  expect_tracking(50, odometry);
  EXPECT_EQ(update(get_reverse_sequence(), 10, odometry).state, TrackingState::kPredicted);
  update(get_reverse_sequence(), 10, odometry);
  const PoseEstimate third = update(get_reverse_sequence(), 10, odometry);
  EXPECT_EQ(third.state, TrackingState::kSearching)
      << to_string(third.match.reason) << third.match.score;
  expect_tracking(50, odometry);
  // In a mapped place, the second scan confirms the jump.
  EXPECT_EQ(update(get_reverse_sequence(), 90, odometry).state, TrackingState::kSearching);
  expect_tracking(90, odometry);
}

TEST_F(LocalizerTest, SurvivesAClockThatStepsBack) {
  expect_tracking(50);
  time -= std::chrono::hours(1);
  expect_tracking(51);
}

TEST(Localizer, AnInitialPoseOrARoughPositionDecidesBetweenTwins) {
  const Eigen::Translation3d offset(0, 1000, 0);
  Map map = Map::in_memory(get_builtin_model());
  for (std::int64_t id = 40; id < 55; ++id) {
    auto [place, description] = get_suburb_map().entry(id, get_builtin_model());
    map.add(place, description);
    map.add({.id = id + 100, .T_world_sensor = offset * *place.T_world_sensor}, description);
  }
  const Description scan = get_builtin_model().describe(get_reverse_sequence().scan(52));
  const Eigen::Isometry3d expected = offset * get_reverse_sequence().pose(52).cast<double>();
  Localizer localizer(map);
  EXPECT_EQ(localizer.update({}, scan).state, TrackingState::kSearching);
  localizer.set_initial_pose(expected * create_pose({2, -2, -7}, {0, 0, 25}).cast<double>());
  Localizer nearby(map, {.near = expected.translation().head<2>()});
  for (Localizer* hinted : {&localizer, &localizer, &nearby, &nearby}) {
    const PoseEstimate estimate = hinted->update({}, scan);
    ASSERT_EQ(estimate.state, TrackingState::kTracking);
    expect_near(*estimate.T_world_sensor, expected, 0.1, 0.4);
  }
}

TEST(Localizer, InACorridorTheCovarianceGrowsAlongItsAxis) {
  sim::World world;
  world.size = 400;
  world.boxes = {{.base = {200, 195, 0}, .size = {400, 1, 5}},
                 {.base = {200, 207, 0}, .size = {400, 1, 5}}};
  Random random(1);
  for (int i = 0; i < 12; ++i) {
    world.boxes.push_back(
        {.base = {random.uniform(100, 125), i % 2 == 0 ? 196.5F : 205.F, 0},
         .size = {random.uniform(0.5F, 2), random.uniform(1, 3), random.uniform(1, 5)}});
  }
  const sim::Scene scene(world, {});
  const auto describe = [&](const Eigen::Isometry3f& pose) {
    return get_builtin_model().describe(sim::cast_scan(scene, {},
                                                       {.beams = 32,
                                                        .columns = 600,
                                                        .lowest = -25 * kDegree,
                                                        .highest = 15 * kDegree,
                                                        .range = 25},
                                                       pose, random));
  };
  Map map = Map::in_memory(get_builtin_model());
  for (int i = 0; i < 35; ++i) {
    const Eigen::Isometry3f pose =
        create_pose({105 + 3.F * static_cast<float>(i), 200, 1.8F}, {0, 0, 0});
    map.add({.id = i, .T_world_sensor = pose.cast<double>()}, describe(pose));
  }

  Localizer localizer(map);
  PoseEstimate estimate;
  Eigen::Isometry3f pose;
  for (int i = 0; i < 45; ++i) {
    const float distance = 2.F * static_cast<float>(i);
    pose = create_pose({110 + distance, 201, 1.8F}, {0, 0, 0});
    // The odometry drifts sideways, which the walls correct.
    const Eigen::Isometry3f odometry = create_pose({distance, 0.01F * distance, 0}, {0, 0, 0});
    estimate = localizer.update({std::chrono::seconds(i), odometry.cast<double>()}, describe(pose));
    ASSERT_TRUE(estimate.T_world_sensor) << i;
  }
  EXPECT_EQ(estimate.state, TrackingState::kPredicted);
  EXPECT_GT(estimate.covariance(0, 0), 50 * estimate.covariance(1, 1));
  const Eigen::Vector3d error =
      estimate.T_world_sensor->translation() - pose.translation().cast<double>();
  EXPECT_LT(std::abs(error.y()), 0.1);
  EXPECT_LT(std::abs(error.x()), 3 * std::sqrt(estimate.covariance(0, 0)));
}

TEST(Localizer, RejectsAMapWithoutPoses) {
  Map map = Map::in_memory(get_builtin_model());
  map.add({}, get_builtin_model().describe(get_forward_sequence().scan(0)));
  EXPECT_THAT([&] { Localizer{map}; }, throws_error_with("has no poses"));
}

}  // namespace
}  // namespace polarloc::test
