#include <Eigen/Cholesky>

#include "support.hpp"
#include "verification/score_model.hpp"

namespace polarloc::test {
namespace {

Match locate_in(const Scan& place, const Scan& query) {
  Map map = Map::in_memory(get_builtin_model());
  map.add({}, get_builtin_model().describe(place));
  return map.locate(get_builtin_model().describe(query));
}

Scan simulate_scan(const sim::World& world, const Eigen::Isometry3f& pose) {
  Random random(1);
  return sim::cast_scan(sim::Scene(world, {}), {},
                        {.lowest = -25 * kDegree, .highest = 15 * kDegree}, pose, random);
}

/// Flat land, with a wall at each side of y = 200 if `has_walls`.
sim::World create_flat_world(bool has_walls) {
  sim::World world;
  world.size = 400;
  if (has_walls)
    world.boxes = {{.base = {200, 195, 0}, .size = {400, 1, 5}},
                   {.base = {200, 207, 0}, .size = {400, 1, 5}}};
  return world;
}

Eigen::Isometry3f get_road_pose(float x) { return create_pose({x, 200, 1.8F}, {0, 0, 0}); }

TEST(Verification, RecoversAKnownMotionAndItsInverse) {
  Random random(3);
  for (const std::size_t i : {10, 30, 50, 70, 90}) {
    SCOPED_TRACE(i);
    const Eigen::Isometry3f T_a_b = create_pose(
        {random.uniform_symmetric(3), random.uniform_symmetric(1), random.uniform_symmetric(0.5F)},
        {random.uniform_symmetric(8), random.uniform_symmetric(8), random.uniform_symmetric(180)});
    const Scan a = simulate_scan(get_suburb_world(), get_forward_sequence().pose(i));
    const Scan b = simulate_scan(get_suburb_world(), get_forward_sequence().pose(i) * T_a_b);
    const Match forward = locate_in(a, b);
    const Match backward = locate_in(b, a);
    ASSERT_TRUE(forward.accepted() && backward.accepted());
    expect_near(forward.best->T_match_query, T_a_b.cast<double>(), 0.06, 0.25);
    expect_near(backward.best->T_match_query, T_a_b.inverse().cast<double>(), 0.06, 0.25);
  }
}

TEST(Verification, InformationIsInTheQuerysFrameWithTranslationFirst) {
  sim::World world = create_flat_world(true);
  Random random(2);
  for (int i = 0; i < 40; ++i) {
    world.spheres.push_back({{200 + random.uniform_symmetric(30), 201 + random.uniform_symmetric(4),
                              random.uniform(4, 6)},
                             0.7F,
                             1,
                             false});
  }
  // The walls run along the world's x, which is the turned query's y.
  const Match match = locate_in(simulate_scan(world, get_road_pose(200)),
                                simulate_scan(world, create_pose({201, 200, 1.8F}, {0, 0, 90})));
  ASSERT_TRUE(match.best);
  const Information& information = match.best->information;
  EXPECT_EQ(information, information.transpose());
  ASSERT_EQ(information.llt().info(), Eigen::Success);
  EXPECT_GT(information(0, 0), 2 * information(1, 1));
  EXPECT_GT(information(5, 5), 50 * information(0, 0));
}

TEST(Verification, ASkewedScanHasLessInformation) {
  const Scan place = get_forward_sequence().scan(30);
  Scan query = get_forward_sequence().scan(31);
  const auto variance = [&] {
    return locate_in(place, query).best->information.inverse().diagonal().head<2>().sum();
  };
  const double steady = variance();
  // As if the sensor had moved a metre while it turned.
  for (Point& point : query) point.x += std::atan2(point.y, point.x) / kTwoPi;
  EXPECT_LT(steady, 0.02 * 0.02);
  EXPECT_GT(variance(), 20 * steady);
}

TEST(Verification, RejectsAnotherPlace) {
  const Match match = locate_in(get_forward_sequence().scan(10), get_forward_sequence().scan(80));
  EXPECT_EQ(match.reason, Reason::kLowOverlap);
  EXPECT_TRUE(match.best);
}

TEST(Verification, RejectsAnOpenField) {
  const Scan scan = simulate_scan(create_flat_world(false), get_road_pose(200));
  EXPECT_EQ(locate_in(scan, scan).reason, Reason::kTooLittleStructure);
}

TEST(Verification, RejectsABareCorridor) {
  const sim::World world = create_flat_world(true);
  EXPECT_EQ(
      locate_in(simulate_scan(world, get_road_pose(150)), simulate_scan(world, get_road_pose(250)))
          .reason,
      Reason::kUnconstrained);
}

TEST(Verification, RejectsARowOfIdenticalHouses) {
  sim::World world = create_flat_world(false);
  for (int i = 0; i < 30; ++i) {
    world.boxes.push_back({.base = {13.F * static_cast<float>(i), 212, 0}, .size = {8, 9, 6}});
    world.boxes.push_back({.base = {13.F * static_cast<float>(i) + 4, 192, 0}, .size = {3, 4, 3}});
  }
  EXPECT_EQ(
      locate_in(simulate_scan(world, get_road_pose(150)), simulate_scan(world, get_road_pose(242)))
          .reason,
      Reason::kUnconstrained);
}

TEST(Verification, RejectsABareTunnel) {
  sim::World world = create_flat_world(true);
  world.boxes.push_back({.base = {200, 201, 2.5F}, .size = {400, 12, 4}, .taper = 0});
  for (const float x : {150.F, 153.3F, 250.F}) {
    EXPECT_FALSE(
        locate_in(simulate_scan(world, get_road_pose(150)), simulate_scan(world, get_road_pose(x)))
            .accepted())
        << x;
  }
}

TEST(Verification, RejectsTwoFieldsOfViewThatDoNotOverlap) {
  const sim::Scene scene(get_suburb_world(), {});
  Random random(1);
  const auto wedge = [&](float yaw) {
    return sim::cast_scan(scene, {}, {.field = 70 * kDegree},
                          get_forward_sequence().pose(30) * create_pose({0, 0, 0}, {0, 0, yaw}),
                          random);
  };
  EXPECT_TRUE(locate_in(wedge(0), wedge(10)).accepted());
  EXPECT_FALSE(locate_in(wedge(0), wedge(180)).accepted());
}

TEST(Verification, ThePoseIsInTheCallersFramesForAnyUpVector) {
  for (const Eigen::Vector3f& degrees : {Eigen::Vector3f(180, 0, 40), Eigen::Vector3f(0, 80, 0)}) {
    const Eigen::Isometry3f mount = create_pose({0, 0, 0}, degrees);
    const Scan scan = transform_scan(mount.inverse(), get_forward_sequence().scan(31));
    const Eigen::Vector3f up = mount.linear().row(2);
    EXPECT_GT(suggest_up(scan).value().dot(up), 0.99F);
    Map map = Map::in_memory(get_builtin_model());
    map.add({}, get_builtin_model().describe(get_forward_sequence().scan(30)));
    const Match match = map.locate(get_builtin_model().describe(scan, {.up = up}));
    ASSERT_TRUE(match.accepted());
    expect_near(
        match.best->T_match_query,
        (get_forward_sequence().pose(30).inverse() * get_forward_sequence().pose(31) * mount)
            .cast<double>(),
        0.06, 0.25);
  }
  EXPECT_FALSE(suggest_up(get_forward_sequence().scan(31)));
}

TEST(Verification, WithTheIndoorOptionAPoseIsInMetresAndAnotherFloorCompetes) {
  const sim::World world = sim::make_world(sim::WorldKind::kWarehouse, 1, 2);
  const sim::Sequence drive(world, {}, {.length = 20, .spacing = 1, .lane = 0},
                            {.beams = 32, .highest = 0.5F, .height = 1});
  const Description place = get_builtin_model().describe(drive.scan(5), {.indoor = true});
  const Description query = get_builtin_model().describe(drive.scan(6), {.indoor = true});
  Map map = Map::in_memory(get_builtin_model());
  map.add({.id = 0, .T_world_sensor = Eigen::Isometry3d::Identity()}, place);
  const Match match = map.locate(query);
  ASSERT_TRUE(match.accepted());
  expect_near(match.best->T_match_query, (drive.pose(5).inverse() * drive.pose(6)).cast<double>(),
              0.03, 0.3);
  map.add({.id = 1, .T_world_sensor = create_pose({0, 0, 3}, {0, 0, 0}).cast<double>()}, place);
  EXPECT_EQ(map.locate(query).reason, Reason::kAmbiguous);
  EXPECT_THAT([&] { return map.locate(get_builtin_model().describe(drive.scan(6))); },
              throws_error_with("with the indoor option"));
}

TEST(Verification, AStationaryVehicleDoesNotHideADuplicatePlace) {
  Map map = Map::in_memory(get_builtin_model());
  const Description place = get_builtin_model().describe(get_forward_sequence().scan(30));
  for (int id = 0; id < 60; ++id)
    map.add({.id = id, .T_world_sensor = Eigen::Isometry3d::Identity()}, place);
  EXPECT_TRUE(map.locate(place).accepted());
  map.add({.id = 60, .T_world_sensor = create_pose({500, 0, 0}, {0, 0, 0}).cast<double>()},
          get_builtin_model().describe(transform_scan(create_pose({0.3F, 0, 0}, {0, 0, 2}),
                                                      get_forward_sequence().scan(30))));
  EXPECT_EQ(map.locate(get_builtin_model().describe(get_forward_sequence().scan(31))).reason,
            Reason::kAmbiguous);
}

TEST(Verification, RejectsAPlaceThatIsInTheMapTwice) {
  for (const float apart : {0.F, 500.F}) {
    Map map = Map::in_memory(get_builtin_model());
    const Description place = get_builtin_model().describe(get_forward_sequence().scan(30));
    map.add({.id = 0, .T_world_sensor = Eigen::Isometry3d::Identity()}, place);
    map.add({.id = 1, .T_world_sensor = create_pose({apart, 0, 0}, {0, 0, 0}).cast<double>()},
            place);
    EXPECT_EQ(map.locate(get_builtin_model().describe(get_forward_sequence().scan(31))).reason,
              apart > 0 ? Reason::kAmbiguous : Reason::kAccepted);
    EXPECT_EQ(map.locate(place, {.threshold = 0.1}).accepted(), apart == 0);
  }
}

TEST(Verification, RejectsAStreetWhoseTwinWasMappedFromOtherPositions) {
  Map map = Map::in_memory(get_builtin_model());
  for (std::int64_t i = 40; i < 60; ++i) {
    const Eigen::Translation3d offset(0, i % 2 == 0 ? 0 : 1000, 0);
    map.add({.id = i, .T_world_sensor = offset * get_forward_sequence().pose(i).cast<double>()},
            get_builtin_model().describe(get_forward_sequence().scan(i)));
  }
  for (std::size_t i = 44; i < 56; ++i) {
    const Match match = map.locate(get_builtin_model().describe(
        get_reverse_sequence().scan(get_reverse_sequence().size() - i)));
    EXPECT_FALSE(match.accepted()) << i;
  }
}

TEST(Verification, AnotherFloorCompetesEvenIfTheCeilingIsNotSeen) {
  sim::World world = create_flat_world(false);
  Random random(1);
  for (int i = 0; i < 60; ++i) {
    world.boxes.push_back({.base = {200 + random.uniform_symmetric(35),
                                    200 + random.uniform(4, 30) * (i % 2 == 0 ? 1.F : -1.F), 0},
                           .size = {random.uniform(0.5F, 4), random.uniform(0.5F, 4), 2.6F}});
  }
  const Description place = get_builtin_model().describe(simulate_scan(world, get_road_pose(200)));
  const Description query = get_builtin_model().describe(simulate_scan(world, get_road_pose(201)));
  Map map = Map::in_memory(get_builtin_model());
  map.add({.id = 0, .T_world_sensor = Eigen::Isometry3d::Identity()}, place);
  EXPECT_TRUE(map.locate(query).accepted());
  map.add({.id = 1, .T_world_sensor = create_pose({0, 0, 3}, {0, 0, 0}).cast<double>()}, place);
  EXPECT_EQ(map.locate(query).reason, Reason::kAmbiguous);
}

TEST(Verification, ToleratesSnowReflectionsAndAnyPointOrder) {
  const Scan place = get_forward_sequence().scan(30);
  for (const std::uint64_t seed : {1, 2, 3}) {
    Random random(seed);
    Scan query = get_forward_sequence().scan(31);
    for (std::size_t i = 0; i < query.size(); ++i) {
      Eigen::Map<Eigen::Vector3f> point(&query[i].x);
      if (random.bernoulli(0.05F)) {
        point *= std::min(1.F, (0.5F - 4 * std::log1p(-random.uniform())) / point.norm());
      } else if (point.z() < -1.5F && random.bernoulli(0.05F)) {
        point *= random.uniform(1.3F, 3);
      }
      std::swap(query[i], query[random.uniform_index(i + 1)]);
    }
    const Match match = locate_in(place, query);
    ASSERT_TRUE(match.accepted()) << seed;
    expect_near(match.best->T_match_query,
                (get_forward_sequence().pose(30).inverse() * get_forward_sequence().pose(31))
                    .cast<double>(),
                0.06, 0.25);
  }
}

TEST(Verification, AMatchIsAThresholdOverTheBestHypothesis) {
  Map map = Map::in_memory(get_builtin_model());
  for (std::int64_t i = 28; i < 31; ++i)
    map.add({.id = i}, get_builtin_model().describe(get_forward_sequence().scan(i)));
  const Description query = get_builtin_model().describe(get_forward_sequence().scan(31));
  const std::vector<Hypothesis> hypotheses = map.find_hypotheses(query, {}, 3);
  ASSERT_EQ(hypotheses.size(), 3U);
  EXPECT_TRUE(std::ranges::is_sorted(hypotheses, std::greater(), &Hypothesis::log_odds));
  EXPECT_THAT(hypotheses[0].statistics | std::views::transform(&Statistic::name) |
                  std::ranges::to<std::vector>(),
              testing::ElementsAreArray(list_statistic_names(false)));
  const double score = map.find_hypotheses(query).at(0).compute_score();
  for (const double threshold : {0.01, score, std::nextafter(score, 1.0)}) {
    const Match match = map.locate(query, {.threshold = threshold});
    EXPECT_EQ(match.score, score);
    EXPECT_EQ(match.accepted(), threshold <= score);
  }
}

TEST(Verification, RegistersTwoScansWithOrWithoutAnInitialGuess) {
  const Description target = get_builtin_model().describe(get_forward_sequence().scan(30));
  const Description source = get_builtin_model().describe(get_forward_sequence().scan(32));
  const Eigen::Isometry3d expected =
      (get_forward_sequence().pose(30).inverse() * get_forward_sequence().pose(32)).cast<double>();
  const Eigen::Isometry3d guess = expected * create_pose({2, -1, 0}, {0, 0, 2}).cast<double>();
  for (const auto& initial_guess : {std::optional<Eigen::Isometry3d>(), std::optional(guess)}) {
    const Registration registration = register_scans(target, source, initial_guess).value();
    EXPECT_GT(registration.score, 0.5);
    expect_near(registration.T_target_source, expected, 0.06, 0.25);
  }
  EXPECT_LT(register_scans(target, get_builtin_model().describe(get_forward_sequence().scan(80)))
                .value()
                .score,
            0.05);
}

RC_GTEST_PROP(ScoreModel, MoreEvidenceNeverLowersTheScore, (std::uint64_t seed)) {
  Random random(seed);
  ScoreFeatures features;
  for (float& feature : features) feature = 3 * random.normal();
  const ScoreModel& model = get_builtin_score_model(static_cast<ScoreScope>(seed % 2));
  const float before = model.compute_log_odds(features);
  features[random.uniform_index(kMonotonicFeatureCount)] += random.uniform(0, 2);
  RC_ASSERT(model.compute_log_odds(features) >= before - 1e-3F);
}

}  // namespace
}  // namespace polarloc::test
