#include "preprocess/geometry.hpp"

#include "map/geometry_codec.hpp"
#include "registration/neighbour_grid.hpp"
#include "support.hpp"

namespace polarloc::test {
namespace {

/// Ground of the given shape every 0.4 m, and a pole 4 m tall at (10, 5).
Scan create_yard(const std::function<float(float)>& height_at_x) {
  Scan scan;
  for (int i = 0; i < 200 * 200; ++i) {
    const int row = i / 200;
    const float x = 0.4F * static_cast<float>(i % 200 - 100);
    scan.push_back({x, 0.4F * static_cast<float>(row - 100), height_at_x(x)});
  }
  for (int i = 0; i <= 40; ++i)
    scan.push_back({10, 5, height_at_x(10) + 0.1F * static_cast<float>(i)});
  return scan;
}

RC_GTEST_PROP(Geometry, AlignsWithTheGroundAtAnyHeightAndTilt, (std::uint64_t seed)) {
  Random random(seed);
  const float height = random.uniform(0.3F, 3);
  const Eigen::Isometry3f T_world_sensor = create_pose(
      {0, 0, height},
      {random.uniform_symmetric(21), random.uniform_symmetric(21), random.uniform_symmetric(180)});
  const Geometry geometry = extract_geometry(
      transform_scan(T_world_sensor.inverse(), create_yard([](float) { return 0.F; })));
  const Eigen::Isometry3f T_level_world = geometry.T_ground_sensor * T_world_sensor.inverse();
  RC_ASSERT(T_level_world(2, 2) > std::cos(0.2F * kDegree));
  RC_ASSERT(T_level_world.translation().norm() < 0.02F);
  RC_ASSERT(geometry.non_ground.size() >= 5U && geometry.non_ground.size() <= 16U);
}

TEST(Geometry, AHillIsNotStructure) {
  const Geometry geometry =
      extract_geometry(create_yard([](float x) { return 0.15F * std::max(x - 15, 0.F) - 2; }));
  ASSERT_FALSE(geometry.non_ground.empty());
  for (const Eigen::Vector3f& point : geometry.non_ground) EXPECT_NEAR(point.x(), 10, 0.3);
}

TEST(Geometry, ACeilingIsRemovedAndRecorded) {
  Scan scan = create_yard([](float) { return -1.F; });
  std::ranges::copy(create_yard([](float) { return 3.F; }), std::back_inserter(scan));
  const Geometry geometry = extract_geometry(scan);
  EXPECT_TRUE(geometry.has_ceiling);
  EXPECT_TRUE(decode_geometry(encode_geometry(geometry)).has_ceiling);
  EXPECT_THAT(geometry.non_ground.size(), testing::AllOf(testing::Ge(5), testing::Le(8)));
  EXPECT_FALSE(extract_geometry(get_forward_sequence().scan(5)).has_ceiling);
}

TEST(Geometry, AirborneReturnsAreNotStructure) {
  Scan scan = get_forward_sequence().scan(5);
  const auto count_near_points = [&] {
    return std::ranges::count_if(extract_geometry(scan).non_ground,
                                 [](const Eigen::Vector3f& point) { return point.norm() < 8; });
  };
  const auto clean_count = count_near_points();
  Random random(1);
  for (Point& point : scan) {
    Eigen::Map<Eigen::Vector3f> position(&point.x);
    if (random.bernoulli(0.02F)) position *= std::min(1.F, random.uniform(2, 8) / position.norm());
  }
  // Over a thousand returns are airborne.
  EXPECT_LE(count_near_points(), clean_count + 25);
}

TEST(Geometry, InvalidPointsChangeNothing) {
  Scan scan = get_forward_sequence().scan(5);
  const Geometry clean = extract_geometry(scan);
  scan.insert(scan.begin() + 100, {{NAN, 1, 1}, {0, 0, 0}, {5, 5, INFINITY}, {1e30F, 0, 0}});
  EXPECT_EQ(extract_geometry(scan).non_ground, clean.non_ground);
}

TEST(GeometryCodec, KeepsEveryPointOfARealisticScanWithinHalfAStep) {
  const Geometry geometry = extract_geometry(get_forward_sequence().scan(40) |
                                             std::views::stride(7) | std::ranges::to<Scan>());
  const Geometry back = decode_geometry(encode_geometry(geometry));
  EXPECT_EQ(back.T_ground_sensor.matrix(), geometry.T_ground_sensor.matrix());
  for (const auto part : {&Geometry::non_ground, &Geometry::ground, &Geometry::detail}) {
    ASSERT_GT((geometry.*part).size(), 100U);
    EXPECT_EQ((back.*part).size(), (geometry.*part).size());
    NeighbourGrid decoded(back.*part);
    std::array<std::uint32_t, 1> found{};
    for (const Eigen::Vector3f& point : geometry.*part)
      EXPECT_EQ(decoded.find_neighbours(point, 0.055F, found), 1U);
  }
}

TEST(GeometryCodec, EvenNoiseFitsTheLimit) {
  Random random(1);
  Geometry noise;
  for (int i = 0; i < 20'000; ++i)
    noise.non_ground.emplace_back(random.uniform_symmetric(79), random.uniform_symmetric(79),
                                  random.uniform(-15, 47));
  const std::string bytes = encode_geometry(noise);
  EXPECT_LE(bytes.size(), kMaxGeometryBytes);
  EXPECT_GT(decode_geometry(bytes).non_ground.size(), 4'000U);
}

RC_GTEST_PROP(GeometryCodec, CorruptBytesAreRejectedOrStayInBounds, (std::uint64_t seed)) {
  static const std::string intact =
      encode_geometry(extract_geometry(get_forward_sequence().scan(0)));
  Random random(seed);
  RC_ASSERT_THROWS_AS(decode_geometry(intact.substr(0, random.uniform_index(intact.size()))),
                      Error);
  std::string bytes = intact;
  bytes[random.uniform_index(bytes.size())] = static_cast<char>(random.bits());
  Cloud non_ground;
  try {
    non_ground = decode_geometry(bytes).non_ground;
  } catch (const Error&) {
    return;
  }
  for (const Eigen::Vector3f& point : non_ground)
    RC_ASSERT(point.cwiseAbs().maxCoeff() <= kMaxRangeMetres);
}

}  // namespace
}  // namespace polarloc::test
