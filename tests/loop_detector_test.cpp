#include <future>

#include "map/database.hpp"
#include "support.hpp"

namespace polarloc::test {
namespace {

using namespace std::chrono_literals;

TEST(LoopDetector, ClosesLoopsOnTheWayBackAndNotBefore) {
  LoopDetector detector(get_builtin_model());
  std::vector<Eigen::Isometry3d> poses;
  std::size_t loops = 0;
  for (const sim::Sequence* drive : {&get_forward_sequence(), &get_reverse_sequence()}) {
    for (std::size_t i = 0; i < drive->size(); ++i) {
      const Time time = std::ssize(poses) * 1s;
      const Description scan = get_builtin_model().describe(drive->scan(i));
      const Match match = detector.query({time}, scan);
      detector.add(std::ssize(poses), {time}, scan);
      poses.push_back(drive->pose(i).cast<double>());
      if (!match.accepted()) continue;
      ++loops;
      EXPECT_EQ(drive, &get_reverse_sequence());
      EXPECT_GT(time - match.best->place.time.value(), 30s);
      expect_near(match.best->T_match_query, poses[match.best->place.id].inverse() * poses.back(),
                  0.5, 1.5);
    }
  }
  EXPECT_GT(loops, 0.9 * static_cast<double>(get_reverse_sequence().size() - 15));
}

TEST(LoopDetector, AStationarySensorClosesNoLoopAndStoresOnePlace) {
  LoopDetector detector(get_builtin_model());
  const sim::Scene scene(get_suburb_world(), {});
  const Eigen::Isometry3f pose = get_forward_sequence().pose(20);
  Random random(1);
  for (int i = 0; i < 40; ++i) {
    const auto traffic = sim::sample_traffic(
        get_suburb_world(),
        {pose.translation().head<2>(), sim::compute_heading(pose.linear().col(0).head<2>())},
        random);
    const Description scan =
        get_builtin_model().describe(sim::cast_scan(scene, traffic, {.beams = 32}, pose, random));
    EXPECT_EQ(detector.query({i * 10s}, scan).reason, Reason::kNoCandidates);
    detector.add(i, {i * 10s}, scan);
  }
  EXPECT_EQ(detector.size(), 1U);
}

TEST(LoopDetector, TheGateRejectsADuplicatePlaceButAllowsForDrift) {
  LoopDetector detector(get_builtin_model());
  for (int i = 0; i < 40; ++i)
    detector.add(i, {i * 1s, get_forward_sequence().pose(i).cast<double>()},
                 get_builtin_model().describe(get_forward_sequence().scan(i)));
  const auto query_with_offset = [&](double metres) {
    return detector
        .query({100s,
                Eigen::Translation3d(0, metres, 0) * get_forward_sequence().pose(5).cast<double>()},
               get_builtin_model().describe(get_forward_sequence().scan(5)))
        .reason;
  };
  EXPECT_EQ(query_with_offset(8), Reason::kAccepted);
  EXPECT_EQ(query_with_offset(40), Reason::kInconsistent);
}

TEST(LoopDetector, ARestoredDetectorGivesTheSameResults) {
  const TemporaryDirectory directory;
  LoopDetector original(get_builtin_model());
  for (int i = 0; i < 20; ++i)
    original.add(100 - i, {i * 1s, get_forward_sequence().pose(i).cast<double>()},
                 get_builtin_model().describe(get_forward_sequence().scan(i)));
  original.save(directory.path() / "state");
  LoopDetector restored = LoopDetector::restore(directory.path() / "state");
  for (LoopDetector* detector : {&original, &restored})
    detector->add(7, {20s, get_forward_sequence().pose(19).cast<double>()},
                  get_builtin_model().describe(get_forward_sequence().scan(19)));
  EXPECT_EQ(restored.size(), 20U);
  EXPECT_EQ(Map::open(directory.path() / "state").places()[3].T_world_sensor.value().matrix(),
            get_forward_sequence().pose(3).cast<double>().matrix());
  for (const auto& [i, off] : {std::pair(5, 0), std::pair(5, 40), std::pair(19, 0)}) {
    const Stamp stamp{
        60s, Eigen::Translation3d(off, 0, 0) * get_forward_sequence().pose(i).cast<double>()};
    const Description scan = get_builtin_model().describe(get_forward_sequence().scan(i));
    const Match before = original.query(stamp, scan);
    const Match after = restored.query(stamp, scan);
    EXPECT_EQ(after.reason, before.reason);
    // The restored recent keyframes are quantised, which changes a submap slightly.
    EXPECT_NEAR(after.score, before.score, before.accepted() ? 1e-3 : 0.1);
    EXPECT_EQ(after.best.value().place.id, before.best.value().place.id);
  }
  Map::create(directory.path() / "map");
  EXPECT_THAT([&] { return LoopDetector::restore(directory.path() / "map"); },
              throws_error_with("not a saved loop detector"));
}

TEST(LoopDetector, RejectsTimeThatRunsBackwards) {
  LoopDetector detector(get_builtin_model());
  const Description scan = get_builtin_model().describe(get_forward_sequence().scan(0));
  detector.add(0, {5s}, scan);
  EXPECT_THAT([&] { detector.add(1, {4s}, scan); }, throws_error_with("earlier than the last"));
}

TEST(LoopDetector, IdenticalScansAreStoredWhenOdometryShowsMotion) {
  LoopDetector detector(get_builtin_model());
  const Description scan = get_builtin_model().describe(get_forward_sequence().scan(0));
  for (int i = 0; i < 12; ++i) {
    const Eigen::Isometry3d pose(Eigen::Translation3d(5 * i, 0, 0));
    EXPECT_FALSE(detector.update(i, {i * 10s, pose}, scan).accepted());
  }
  EXPECT_EQ(detector.size(), 12U);
}

TEST(LoopDetector, ItsOwnMotionRejectsADuplicatePlaceFurtherAlongTheRoad) {
  // A straight road whose buildings repeat every 150 m.
  sim::World world;
  world.size = 600;
  Random random(1);
  for (int i = 0; i < 60; ++i) {
    const Eigen::Vector3f base(random.uniform(0, 150),
                               300 + random.uniform(6, 30) * (i % 2 == 0 ? 1.F : -1.F), 0);
    const Eigen::Vector3f size(random.uniform(1, 8), random.uniform(1, 8), random.uniform(2, 9));
    for (const float x : {0.F, 150.F, 300.F, 450.F})
      world.boxes.push_back({.base = base + Eigen::Vector3f(x, 0, 0), .size = size});
  }
  const sim::Scene scene(world, {});
  LoopDetector detector(get_builtin_model());
  Match match;
  for (int i = 0; i < 50; ++i) {
    const Eigen::Isometry3f pose =
        create_pose({200 + 4 * static_cast<float>(i), 300, 1.8F}, {0, 0, 0});
    match = detector.update(
        i, {i * 1s},
        get_builtin_model().describe(sim::cast_scan(scene, {}, {.beams = 32}, pose, random)));
    EXPECT_FALSE(match.accepted()) << i;
  }
  EXPECT_EQ(match.reason, Reason::kInconsistent);
}

TEST(LoopDetector, ConcurrentQueriesDoNotChangeLaterResults) {
  const LoopOptions options{.gap_seconds = 5, .gap_metres = 0};
  LoopDetector expected(get_builtin_model(), options);
  LoopDetector actual(get_builtin_model(), options);
  const Description other = get_builtin_model().describe(get_forward_sequence().scan(2));
  int accepted_count = 0;
  for (int i = 0; i < 20; ++i) {
    const Description scan =
        get_builtin_model().describe(get_forward_sequence().scan(i < 10 ? i : 19 - i));
    const Match match = actual.query({i * 1s}, scan);
    auto concurrent = std::async(std::launch::async, [&] { return actual.query({100s}, other); });
    if (i % 2 == 0) concurrent.wait();
    actual.add(i, {i * 1s}, scan);
    concurrent.get();
    EXPECT_EQ(match.score, expected.update(i, {i * 1s}, scan).score) << i;
    accepted_count += match.accepted() ? 1 : 0;
  }
  EXPECT_GE(accepted_count, 5);
}

TEST(LoopDetector, AFileWithoutMotionIsRestoredFromItsOdometry) {
  const TemporaryDirectory directory;
  const auto get_stamp = [](int i, double offset = 0) {
    return Stamp{
        i * 1s + (offset == 0 ? 0s : 60s),
        Eigen::Translation3d(offset, 0, 0) * get_forward_sequence().pose(i).cast<double>()};
  };
  LoopDetector original(get_builtin_model());
  for (int i = 0; i < 20; ++i)
    original.add(i, get_stamp(i), get_builtin_model().describe(get_forward_sequence().scan(i)));
  original.save(directory.path() / "state");
  Database(directory.path() / "state").execute("DELETE FROM loop_motion");
  const LoopDetector restored = LoopDetector::restore(directory.path() / "state");
  const Description scan = get_builtin_model().describe(get_forward_sequence().scan(5));
  EXPECT_EQ(restored.query(get_stamp(5, 1), scan).reason, Reason::kAccepted);
  EXPECT_EQ(restored.query(get_stamp(5, 40), scan).reason, Reason::kInconsistent);
}

}  // namespace
}  // namespace polarloc::test
