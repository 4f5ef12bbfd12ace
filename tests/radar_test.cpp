#include "polarloc/radar.hpp"

#include "core/random.hpp"
#include "polarloc/localizer.hpp"
#include "preprocess/radar_sweeps.hpp"
#include "registration/radar_icp.hpp"
#include "registration/radar_signature.hpp"
#include "support.hpp"

namespace polarloc::test {
namespace {

const RadarModel& get_radar_model() {
  static const RadarModel model = RadarModel::shipped();
  return model;
}

/// Poles at random positions within 50 m.
Cloud create_poles(std::uint64_t seed, std::size_t count = 150) {
  Random random(seed);
  Cloud poles(count);
  for (Eigen::Vector3f& pole : poles)
    pole << random.uniform(6, 50) * sim::make_direction(random.uniform_symmetric(kPi)), 1;
  return poles;
}

/// What a radar at `T_world_radar`, moving along its +x at `speed`, sees of static `points`.
RadarScan create_doppler_sweep(const Cloud& points, const Eigen::Isometry3f& T_world_radar,
                               float speed) {
  RadarScan scan{.kind = RadarKind::kChip};
  for (const Eigen::Vector3f& world_point : points) {
    const Eigen::Vector3f point = T_world_radar.inverse() * world_point;
    scan.detections.push_back({point.x(), point.y(), point.z()});
    scan.doppler.push_back(-speed * point.normalized().x());
  }
  return scan;
}

RC_GTEST_PROP(Doppler, DropsMovingDetectionsAndGivesTheVelocity, (std::uint8_t seed)) {
  Random random(seed);
  const float speed = random.uniform_symmetric(30);
  RadarScan scan = create_doppler_sweep(create_poles(seed), Eigen::Isometry3f::Identity(), speed);
  for (std::size_t i = 0; i < 40; ++i) scan.doppler[i] += random.uniform(3, 15);
  const StaticDetections detections = find_static_detections(scan);
  RC_ASSERT(detections.points.size() == 110U);
  RC_ASSERT((*detections.velocity - Eigen::Vector2f(speed, 0)).norm() < 0.05F);
}

TEST(Doppler, ValuesThatAgreeOnNoVelocityDropNothing) {
  RadarScan scan = create_doppler_sweep(create_poles(1), Eigen::Isometry3f::Identity(), 0);
  for (Random random(1); float& value : scan.doppler) value = random.uniform_symmetric(20);
  scan.doppler[0] = NAN;
  EXPECT_EQ(find_static_detections(scan).points.size(), scan.detections.size());
  scan.doppler.pop_back();
  EXPECT_THAT([&] { return get_radar_model().describe(scan); },
              throws_error_with("RadarScan.doppler"));
}

TEST(Sweeps, AccumulateOnACurveByOdometryOrByDopplerOfEitherSign) {
  constexpr float kSpeed = 10;
  constexpr float kRadius = 25;
  const Cloud poles = create_poles(2);
  for (const float doppler_sign : {0.F, 1.F, -1.F}) {
    Preprocessor preprocessor;
    Frame result;
    Eigen::Isometry3f pose;
    for (int i = 0; i < 5; ++i) {
      const float yaw = 0.1F * static_cast<float>(i) * kSpeed / kRadius;
      pose = create_pose({kRadius * std::sin(yaw), kRadius * (1 - std::cos(yaw)), 0},
                         {0, 0, yaw / kDegree});
      Frame frame{.stamp = {i * std::chrono::milliseconds(100)},
                  .radar = create_doppler_sweep(poles, pose, doppler_sign * kSpeed)};
      if (doppler_sign == 0) frame.stamp.T_odometry_sensor = pose.cast<double>();
      result = preprocessor.process(frame);
    }
    const Scan& points = result.radar->detections;
    ASSERT_EQ(points.size(), 5 * poles.size());
    for (std::size_t i = 0; i < points.size(); ++i)
      EXPECT_LT(
          (pose * Eigen::Vector3f(points[i].x, points[i].y, points[i].z) - poles[i % poles.size()])
              .norm(),
          0.6);
  }
}

TEST(Sweeps, OfUnrelatedScenesAreNotAccumulated) {
  Preprocessor preprocessor;
  for (int i = 0; i < 3; ++i) {
    const Frame frame{
        .stamp = {i * std::chrono::milliseconds(100)},
        .radar = create_doppler_sweep(create_poles(i), Eigen::Isometry3f::Identity(), 5)};
    EXPECT_EQ(preprocessor.process(frame).radar->detections.size(), frame.radar->detections.size());
  }
}

RC_GTEST_PROP(RadarSignature, FindsThePlaceAndTheYawOfAWedgeOnEveryTarget, (std::uint8_t seed)) {
  Random random(seed);
  const RadarView radar{RadarKind::k4d, {random.uniform_symmetric(kPi), 55 * kDegree}};
  const float yaw = random.uniform_symmetric(kPi);
  const Geometry place{.non_ground = create_poles(seed), .ground = {}};
  Cloud detections = place.non_ground;
  for (Eigen::Vector3f& point : detections)
    point = Eigen::AngleAxisf(yaw, Eigen::Vector3f::UnitZ()) * point;
  const QuerySignature query(radar, detections, Eigen::Vector2f::Zero());
  const PlaceSignature same(place);
  const PlaceSignature other(Geometry{.non_ground = create_poles(seed + 1000), .ground = {}});
  run_on_every_vector_target([&] {
    RC_ASSERT(query.correlate(same).value > 0.6F);
    RC_ASSERT(query.correlate(same).value < 1.F);
    RC_ASSERT(query.correlate(other).value < 0.4F);
    RC_ASSERT(std::abs(std::remainder(query.correlate(same).yaw - yaw, kTwoPi)) < 4 * kDegree);
  });
}

TEST(RadarRegistration, RecoversThePoseAndTheMotionDuringASweep) {
  const RadarView radar{RadarKind::kScanning, {.half_width = kPi}, 0, -1};
  const Cloud poles = create_poles(3, 400);
  const Cloud skewed = deskew_detections(radar, poles, {.displacement = -3.4F});
  const RadarRegistration result = register_detections(
      radar, {skewed, 0.5F}, {poles, 0.5F}, {.yaw = 0.005F, .translation = {0.3F, -0.2F}});
  EXPECT_NEAR(result.motion.displacement, 3.4, 0.2);
  EXPECT_LT(result.fit.translation.norm(), 0.08);
  EXPECT_NEAR(result.fit.yaw, 0, 0.1 * kDegree);
}

TEST(RadarRegistration, IsLeastCertainAlongAWall) {
  Cloud walls;
  for (int i = -200; i < 200; ++i)
    walls.emplace_back(0.25F * static_cast<float>(i), i % 2 == 0 ? 6 : -6, 1);
  const Eigen::Matrix3f covariance =
      register_detections({RadarKind::kChip, {.half_width = kPi}}, {walls, 0.5F}, {walls, 0.5F}, {})
          .covariance;
  EXPECT_GT(covariance(0, 0), 2 * covariance(1, 1));
}

class RadarMapTest : public testing::Test {
 protected:
  static Map build_map(const Model& model) {
    Map map = Map::in_memory(model);
    for (std::size_t i = 0; i < 40; ++i) {
      map.add(
          {.id = std::ssize(map), .T_world_sensor = get_forward_sequence().pose(i).cast<double>()},
          model.describe(get_forward_sequence().scan(i)));
    }
    return map;
  }

  static const Map& get_map() {
    static const Map map = build_map(get_builtin_model());
    return map;
  }

  [[nodiscard]] Description describe_radar(std::size_t index,
                                           const RadarCalibration& calibration = {}) const {
    RadarScan scan = sequence.scan(index, radar);
    scan.calibration = calibration;
    return get_radar_model().describe(scan);
  }

  [[nodiscard]] Eigen::Isometry3d get_radar_pose(std::size_t index) const {
    return sequence.pose(index, radar).cast<double>();
  }

  [[nodiscard]] Eigen::Isometry3d get_extrinsic() const {
    return sequence.pose(0).cast<double>().inverse() * get_radar_pose(0);
  }

  const sim::Sequence& sequence = get_reverse_sequence();
  sim::Radar radar = sim::make_typical_radar(RadarKind::k4d);
};

TEST_F(RadarMapTest, TheCalibrationGivesTheHeightAndTheTilt) {
  radar.pitch = 4 * kDegree;
  const auto locate = [&](const RadarCalibration& calibration) {
    const Match match = get_map().locate(describe_radar(75, calibration));
    EXPECT_TRUE(match.accepted());
    return *match.best->place.T_world_sensor * match.best->T_match_query;
  };
  const double expected_z = get_radar_pose(75).translation().z();
  EXPECT_GT(locate({}).translation().z(), expected_z + 0.7);
  EXPECT_NEAR(locate({.height_metres = radar.height, .fov_degrees = 110}).translation().z(),
              expected_z, 0.25);
  expect_near(locate({.T_lidar_radar = get_extrinsic()}), get_radar_pose(75), 0.4, 2);
  EXPECT_THAT([&] { return describe_radar(75, {.fov_degrees = 2}); },
              throws_error_with("fov_degrees"));
}

TEST_F(RadarMapTest, AMapOfAnotherModelServesRadarAsItChanges) {
  Map map = build_map(
      Map::open(std::filesystem::path(POLARLOC_SOURCE_DIR) / "tests/data/format-1.map").model());
  ASSERT_FALSE(map.model().is_compatible_with(get_radar_model().lidar()));
  const Match match = map.locate(describe_radar(75));
  ASSERT_TRUE(match.accepted());
  const Map::Entry entry = map.entry(match.best->place.id, map.model());
  map.remove(std::array{entry.place.id});
  EXPECT_NE(map.locate(describe_radar(75)).best->place.id, entry.place.id);
  map.add(entry.place, entry.description);
  EXPECT_EQ(map.locate(describe_radar(75)).best->place.id, entry.place.id);
}

TEST_F(RadarMapTest, ALocalizerHandsOverToRadarInFogAndBack) {
  const Scan fog = [] {
    Scan points;
    for (Random random(1); points.size() < 5000;)
      points.push_back(
          {random.uniform_symmetric(6), random.uniform_symmetric(6), random.uniform(-1.8F, 1)});
    return points;
  }();
  Localizer localizer(get_map());
  for (std::size_t i = 64; i < 84; ++i) {
    SCOPED_TRACE(i);
    const bool is_foggy = i >= 69 && i < 79;
    const Stamp stamp{i * std::chrono::milliseconds(375)};
    const PoseEstimate lidar =
        localizer.update(stamp, get_builtin_model().describe(is_foggy ? fog : sequence.scan(i)));
    ASSERT_EQ(lidar.state, is_foggy ? TrackingState::kPredicted : TrackingState::kTracking);
    expect_near(*lidar.T_world_sensor, sequence.pose(i).cast<double>(), is_foggy ? 1.5 : 0.2,
                is_foggy ? 15 : 1);
    if (i < 68 || i > 79) continue;
    const PoseEstimate estimate =
        localizer.update(stamp, describe_radar(i, {.T_lidar_radar = get_extrinsic()}));
    ASSERT_EQ(estimate.state, TrackingState::kTracking);
    expect_near(*estimate.T_world_sensor, get_radar_pose(i), 0.5, 3);
  }
}

}  // namespace
}  // namespace polarloc::test
