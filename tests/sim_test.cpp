#include <set>

#include "sim/episode.hpp"
#include "support.hpp"

namespace polarloc::test {
namespace {

TEST(Simulator, SeedDeterminesEveryWorldKind) {
  for (std::size_t kind = 0; kind < sim::kWorldProfiles.size(); ++kind) {
    SCOPED_TRACE(sim::kWorldProfiles.at(kind).name);
    const auto scan = [&](std::uint64_t seed, std::uint64_t visit) {
      const sim::World world = sim::make_world(static_cast<sim::WorldKind>(kind), seed, 1);
      return sim::Sequence(world, {.seed = visit}, {.length = 100, .lane = 0.3F},
                           {.beams = 32, .columns = 400})
          .scan(20);
    };
    const Scan first = scan(1, 0);
    EXPECT_GT(first.size(), 3000U);
    EXPECT_TRUE(serialise(first) == serialise(scan(1, 0)));
    EXPECT_FALSE(serialise(first) == serialise(scan(2, 0)));
    EXPECT_FALSE(serialise(first) == serialise(scan(1, 1)));
  }
}

TEST(Simulator, TiltedSensorReturnsLieOnTheGroundAndWall) {
  sim::World world;
  world.size = 300;
  world.boxes = {{.base = {160.5F, 150, 0}, .size = {1, 300, 50}}};
  const sim::Lidar lidar{
      .beams = 128, .columns = 64, .noise = 0, .height = 0.6F, .roll = 0.2F, .pitch = -0.3F};
  const Eigen::Isometry3f pose = sim::compute_sensor_pose(world, lidar, {{150, 150}, 1});
  Random random(1);
  const Scan scan =
      transform_scan(pose, sim::cast_scan(sim::Scene(world, {}), {}, lidar, pose, random));
  const auto on_ground =
      std::ranges::count_if(scan, [](const Point& p) { return std::abs(p.z) < 0.01F; });
  const auto on_wall = std::ranges::count_if(
      scan, [](const Point& p) { return p.z >= 0.01F && std::abs(p.x - 160) < 0.01F; });
  EXPECT_GT(std::min(on_ground, on_wall), 300);
  EXPECT_EQ(on_ground + on_wall, std::ssize(scan));
}

TEST(Simulator, ReversedRouteUsesTheOtherLane) {
  const Eigen::Isometry3f T_out_back =
      get_forward_sequence().pose(0).inverse() *
      get_reverse_sequence().pose(get_reverse_sequence().size() - 1);
  EXPECT_NEAR(T_out_back.translation().y(), 3, 0.3);
  EXPECT_LT(T_out_back(0, 0), -0.99);
  EXPECT_NEAR(
      (get_forward_sequence().pose(1).translation() - get_forward_sequence().pose(0).translation())
          .norm(),
      3, 0.1);
}

TEST(Simulator, FallenLeavesStopFewerRays) {
  sim::World world;
  world.size = 100;
  world.spheres = {{{60, 50, 10}, 2, 0.6F, true}};
  const std::vector<Eigen::Vector3f> rays(2'000, Eigen::Vector3f::UnitX());
  const auto stopped = [&](float leaves) {
    const auto hits = sim::Scene(world, {.leaves = leaves})
                          .cast(std::array{Eigen::Vector3f{50, 50, 10}}, rays, 30, 1);
    return static_cast<double>(
               std::ranges::count_if(hits, [](const sim::Hit& hit) { return hit.range < 30; })) /
           2'000;
  };
  EXPECT_NEAR(stopped(1), 0.6, 0.04);
  EXPECT_NEAR(stopped(0), 0.18, 0.04);
}

/// A scan of flat ground and a wall at x = 10 m, from 1.8 m up, in a frame on the ground.
Scan scan_wall(const sim::Rig& rig) {
  sim::World world;
  world.size = 300;
  world.boxes = {{.base = {160.5F, 150, 0}, .size = {1, 300, 50}}};
  Random random(1);
  const sim::SimulatedScan simulated =
      sim::simulate_scan(world, sim::Scene(world, {}), rig, {{150, 150}, 0}, random);
  return transform_scan(Eigen::Translation3f(-150, -150, 0) * simulated.T_world_sensor,
                        simulated.scan);
}

bool is_on_wall_or_ground(const Point& point) {
  return std::abs(point.z) < 0.02F || std::abs(point.x - 10) < 0.02F;
}

TEST(Simulator, DustReturnsLieInFreeSpaceNearTheSensor) {
  Scan scan =
      scan_wall({.lidar = {.lowest = -5 * kDegree, .noise = 0, .dropout = 0, .dust = 0.05F}});
  std::erase_if(scan, is_on_wall_or_ground);
  EXPECT_NEAR(static_cast<double>(scan.size()) / (64 * 1024), 0.05, 0.005);
  for (const Point& point : scan) ASSERT_LT(std::hypot(point.x, point.y), 12.01F);
}

TEST(Simulator, WetGroundMirrorsTheWallBelowIt) {
  Scan scan = scan_wall({.lidar = {.noise = 0, .wetness = 0.3F}});
  std::erase_if(scan, [](const Point& point) { return point.z > -0.02F; });
  EXPECT_GT(scan.size(), 1000U);
  for (const Point& point : scan) ASSERT_NEAR(point.x, 10, 0.02F);
}

TEST(Simulator, FiltersReduceAndReorderPointsWithoutMovingThem) {
  const sim::Lidar lidar{.noise = 0};
  const Scan keyframe = scan_wall({.lidar = lidar, .voxel_size = 0.4F, .max_points = 2000});
  EXPECT_NEAR(static_cast<double>(keyframe.size()), 2000, 150);
  // Only the voxels at the foot of the wall mix two surfaces.
  EXPECT_GT(std::ranges::count_if(keyframe, is_on_wall_or_ground),
            0.95 * static_cast<double>(keyframe.size()));

  const Scan ordered = scan_wall({.lidar = lidar});
  const Scan shuffled = scan_wall({.lidar = lidar, .shuffled = true});
  const auto collect_x = [](const Scan& scan) {
    std::multiset<float> values;
    for (const Point& point : scan) values.insert(point.x);
    return values;
  };
  EXPECT_FALSE(serialise(ordered) == serialise(shuffled));
  EXPECT_TRUE(collect_x(ordered) == collect_x(shuffled));
}

TEST(Simulator, RoutesStayOnTheFloorAndClearOfObstacles) {
  for (std::size_t kind = 0; kind < sim::kWorldProfiles.size(); ++kind) {
    const sim::WorldProfile& profile = sim::kWorldProfiles.at(kind);
    SCOPED_TRACE(profile.name);
    const sim::World world = sim::make_world(static_cast<sim::WorldKind>(kind), 3, 2);
    const sim::Scene scene(world, {});
    const std::vector<sim::Waypoint> route =
        sim::plan_route(world, {.length = 700, .spacing = 1, .lane = profile.lane});
    int blocked_count = 0;
    float max_elevation = 0;
    for (std::size_t i = 1; i < route.size(); ++i) {
      const Eigen::Vector3f from =
          world.project_to_ground(route[i - 1].position, route[i - 1].elevation + 1);
      const Eigen::Vector3f step =
          world.project_to_ground(route[i].position, route[i].elevation + 1) - from;
      const auto hits = scene.cast(
          {&from, 1}, std::array<Eigen::Vector3f, 2>{step.normalized(), -Eigen::Vector3f::UnitZ()},
          2, 1);
      blocked_count += (hits[0].range < step.norm() && !hits[0].foliage) ||
                               !(hits[1].foliage || std::abs(hits[1].range - 1) < 0.3F)
                           ? 1
                           : 0;
      max_elevation = std::max(max_elevation, route[i].elevation);
    }
    // Rounded corners graze the walls of an office's narrow corridors.
    EXPECT_LE(blocked_count, profile.name == "office" ? 30 : 7);
    EXPECT_EQ(max_elevation > 2.5F, profile.name == "garage");
  }
}

TEST(Simulator, EpisodesAreDeterministicAndLabelledByTheirPoses) {
  std::set<sim::QueryPath> query_paths;
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const sim::Episode episode = sim::sample_episode(seed);
    SCOPED_TRACE(testing::Message() << seed << ' ' << episode.get_world_name());
    query_paths.insert(episode.query_path);
    const float radius = sim::get_world_profile(episode.kind).place_radius;
    for (std::size_t i = 0; i < episode.query.size(); ++i) {
      float distance = INFINITY;
      for (std::size_t j = 0; j < episode.mapped.size(); ++j) {
        Eigen::Vector3f offset =
            episode.query.pose(i).translation() - episode.mapped.pose(j).translation();
        offset.z() -= episode.query.rig().lidar.height - episode.mapped.rig().lidar.height;
        if (std::abs(offset.z()) < 2) distance = std::min(distance, offset.head<2>().norm());
      }
      if (episode.is_revisit()) {
        EXPECT_LT(distance, radius + episode.world->row_spacing);
      } else {
        EXPECT_GT(distance, radius);
      }
    }
  }
  EXPECT_GE(query_paths.size(), 4U);
  EXPECT_TRUE(serialise(sim::sample_episode(5).query.scan(3)) ==
              serialise(sim::sample_episode(5).query.scan(3)));
}

}  // namespace
}  // namespace polarloc::test
