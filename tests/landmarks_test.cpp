#include "registration/radar_landmarks.hpp"

#include "core/random.hpp"
#include "map/map_query.hpp"
#include "registration/radar_beam.hpp"
#include "support.hpp"

namespace polarloc::test {
namespace {

constexpr RadarView kForwardRadar{RadarKind::k4d, {.half_width = 55 * kDegree}};

/// Hedges on both sides of a road. Each seed gives other leaves.
Cloud create_hedges(std::uint64_t seed) {
  Random random(seed);
  Cloud leaves(3000);
  for (Eigen::Vector3f& leaf : leaves)
    leaf = {random.uniform(0, 50),
            (random.bernoulli(0.5F) ? 9.F : -9.F) + random.uniform_symmetric(2), 1};
  return leaves;
}

/// As `create_hedges`, with posts that `posts` puts beyond them.
Geometry create_road(std::uint64_t leaves, std::uint64_t posts) {
  Geometry geometry{.non_ground = create_hedges(leaves), .ground = {}};
  Random random(posts);
  for (int i = 0; i < 20; ++i) {
    const Eigen::Vector3f foot(random.uniform(25, 70),
                               random.uniform(14, 30) * (i % 2 == 0 ? 1.F : -1.F), 1);
    geometry.non_ground.insert(geometry.non_ground.end(), 4, foot);
  }
  return geometry;
}

Match locate(const Geometry& detections, const std::vector<Geometry>& places) {
  std::vector<RetrievedCandidate> candidates;
  for (const Geometry& place : places) {
    const Eigen::Translation3d position(100 * static_cast<double>(candidates.size()), 0, 0);
    candidates.push_back(
        {{.id = std::ssize(candidates), .T_world_sensor = Eigen::Isometry3d(position)},
         place,
         {0}});
  }
  const WorldPoseGraph graph;
  return verify_candidates(
             {.model = 0, .geometry = detections, .features = {}, .radar = kForwardRadar},
             candidates, {.place_graph = &graph})
      .decide(0.5)[0];
}

RC_GTEST_PROP(Beam, KeepsWhatIsAheadAndLowOnEveryTarget, (std::uint8_t seed)) {
  Random random(seed);
  const PlanarFit fit{.yaw = random.uniform_symmetric(kPi),
                      .translation = {random.uniform_symmetric(8), random.uniform_symmetric(8)}};
  Cloud non_ground(seed);
  Cloud expected;
  for (Eigen::Vector3f& point : non_ground) {
    const bool ahead = random.bernoulli(0.5F), low = random.bernoulli(0.7F);
    const float azimuth =
        ahead ? random.uniform_symmetric(54 * kDegree) : random.uniform(56, 304) * kDegree;
    const float range = random.uniform(3, 70);
    point = fit.T_query_place().inverse() * Eigen::Vector3f(range * std::cos(azimuth),
                                                            range * std::sin(azimuth),
                                                            range * (low ? 0.1F : 1.1F));
    if (ahead && low) expected.push_back(point);
  }
  run_on_every_vector_target(
      [&] { RC_ASSERT(select_visible_points(kForwardRadar, non_ground, fit) == expected); });
}

TEST(Landmarks, AnIsolatedPostWeighsMoreThanFoliage) {
  const Landmarks landmarks = LandmarkCorrelator(kForwardRadar, {}, BevCorrelator::kFineCellMetres)
                                  .extract_landmarks(create_road(1, 1).non_ground, {});
  float posts = 0;
  for (const BevOccupancy::Cell& cell : landmarks.cells) {
    const float weight = cell.weight * landmarks.weight_norm;
    EXPECT_TRUE(weight < 0.45 || std::abs(cell.position.y()) > 12);
    posts += std::abs(cell.position.y()) > 13 ? weight : 0;
  }
  EXPECT_NEAR(posts, 19, 1.5);
}

TEST(Landmarks, PostsConstrainAPoseAlongHedges) {
  Geometry detections = create_road(1, 1);
  const Eigen::Isometry3f T_place_query = create_pose({3, -1, 0}, {0, 0, 4});
  for (Eigen::Vector3f& detection : detections.non_ground)
    detection = T_place_query.inverse() * detection;
  const Match match = locate(detections, {create_road(2, 2), create_road(3, 1)});
  ASSERT_TRUE(match.accepted());
  expect_near(match.best->T_match_query, T_place_query.cast<double>(), 0.3, 0.5);
  EXPECT_EQ(locate(detections, {create_road(2, 2)}).reason, Reason::kUnconstrained);
  EXPECT_EQ(locate(detections, {create_road(3, 1), create_road(4, 1)}).reason, Reason::kAmbiguous);
}

}  // namespace
}  // namespace polarloc::test
