#include "cloud/viewpoint_selection.hpp"
#include "support.hpp"

namespace polarloc::test {
namespace {

/// Appends points 0.1 m apart over an axis-aligned rectangle.
void add_rectangle(const Eigen::Array3f& min, const Eigen::Array3f& max, Scan& points) {
  const Eigen::Array3i counts = ((max - min) * 10).round().cast<int>();
  for (int x = 0; x <= counts.x(); ++x) {
    for (int y = 0; y <= counts.y(); ++y) {
      for (int z = 0; z <= counts.z(); ++z) {
        const Eigen::Array3f point = min + Eigen::Array3f(x, y, z) / 10;
        points.push_back({point.x(), point.y(), point.z()});
      }
    }
  }
}

/// Two floors of 30 m by 12 m, at heights 0.1 and 3.4. A wall at x = 20 divides each.
Scan create_building() {
  Scan points;
  for (const float floor : {0.1F, 3.4F}) {
    const float ceiling = floor + 3;
    for (const float z : {floor, ceiling}) add_rectangle({0, 0, z}, {30, 12, z}, points);
    for (const float x : {0.F, 20.F, 30.F}) add_rectangle({x, 0, floor}, {x, 12, ceiling}, points);
    for (const float y : {0.F, 12.F}) add_rectangle({0, y, floor}, {30, y, ceiling}, points);
  }
  return points;
}

MergedCloud load_points(const Scan& points, float scale = 1) {
  TemporaryDirectory directory;
  return load_merged_cloud({directory.write("cloud.bin", serialise(points))}, scale);
}

RC_GTEST_PROP(CloudTile, EachIsolatedPointSurvivesEncoding, (std::uint64_t seed)) {
  Random random(seed);
  Scan points;
  // They are at least 1 m apart, and in the order of their voxels.
  for (int i = 0; i < 50; ++i) {
    points.push_back({random.uniform(0, 0.9F) + static_cast<float>(i % 8 * 2),
                      random.uniform(0, 0.9F) + static_cast<float>(i - i % 8) / 4,
                      random.uniform_symmetric(8000), random.uniform()});
  }
  const Scan decoded = decode_tile(encode_tile(points, true)).points;
  RC_ASSERT(decoded.size() == points.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Eigen::Array4f error = Eigen::Array4f(&decoded[i].x) - Eigen::Array4f(&points[i].x);
    RC_ASSERT((error.abs() <= Eigen::Array4f(0.016F, 0.016F, 0.017F, 0)).all());
  }
}

TEST(CloudTile, AVoxelStoresItsCentroid) {
  const Scan decoded = decode_tile(encode_tile({{1.01F, 2, 3}, {1.21F, 2, 3}}, false)).points;
  ASSERT_EQ(decoded.size(), 1);
  EXPECT_NEAR(decoded[0].x, 1.11, 0.016);
}

TEST(CloudTile, TruncatedBytesAreRejected) {
  const std::string bytes = encode_tile({{1, 2, 3}, {4, 5, 6}}, false);
  for (std::size_t size = 1; size < bytes.size(); ++size)
    EXPECT_THAT([&] { return decode_tile(bytes.substr(0, size)); }, throws_error_with("corrupt"));
}

TEST(LruCache, EvictsTheLeastRecentlyUsedValueAboveItsLimit) {
  LruCache<int, Geometry> cache(2 * count_bytes(Geometry{}));
  std::vector<int> created;
  for (const int key : {1, 2, 1, 3, 1, 2})
    cache.get_or_create(key, [&] { return created.push_back(key), Geometry{}; });
  EXPECT_THAT(created, testing::ElementsAre(1, 2, 3, 2));
}

TEST(Viewpoints, CoverEveryRoomOfEveryFloorAndNotTheRoof) {
  for (const float scale : {1.F, kIndoorScale}) {
    const MergedCloud cloud = load_points(create_building(), scale);
    std::vector<Eigen::Vector3d> positions = select_viewpoints(cloud);
    for (Eigen::Vector3d& position : positions) {
      position = cloud.T_world_cloud * (position / scale);
      EXPECT_LT(std::min(std::abs(position.z() - 1.6), std::abs(position.z() - 4.9)), 0.5);
    }
    for (const double z : {1.6, 4.9}) {
      for (int x = 1; x < 30; x += 2) {
        EXPECT_TRUE(std::ranges::any_of(positions,
                                        [&](const Eigen::Vector3d& position) {
                                          return (position.x() < 20) == (x < 20) &&
                                                 std::abs(position.z() - z) < 1 &&
                                                 (position - Eigen::Vector3d(x, 6, z)).norm() < 5;
                                        }))
            << "scale " << scale << ", x " << x << ", z " << z;
      }
    }
  }
}

TEST(CloudRenderer, ShowsItsOwnRoomAndNoOther) {
  const MergedCloud cloud = load_points(create_building());
  const Eigen::Vector3d sensor(12, 6, 4.9);
  const Scan scan = cloud.renderer->render_scan(cloud.key, cloud.T_world_cloud.inverse() * sensor);
  const auto compute_fraction = [&](const Eigen::Vector3d& min, const Eigen::Vector3d& max) {
    const auto is_inside = [&](const Point& point) {
      return Eigen::AlignedBox3d(min, max).contains(sensor +
                                                    Eigen::Vector3f(&point.x).cast<double>());
    };
    return static_cast<double>(std::ranges::count_if(scan, is_inside)) / scan.size();
  };
  // The occlusion margin admits points up to about 1 m behind a surface.
  EXPECT_GT(compute_fraction({-1, -1, 2.4}, {21, 13, 7}), 0.97);
  EXPECT_GT(compute_fraction({-1, 1, 3.6}, {0.2, 11, 6.2}), 0.03) << "the far wall";
  EXPECT_GT(compute_fraction({1, 1, 3.3}, {19, 11, 3.5}), 0.1) << "the floor";
  EXPECT_EQ(compute_fraction({1, 1, 3}, {19, 11, 3.2}), 0) << "the underside of the floor";
}

}  // namespace
}  // namespace polarloc::test
