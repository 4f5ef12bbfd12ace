#include "registration/neighbour_grid.hpp"

#include <set>

#include "registration/voxel_correlation.hpp"
#include "support.hpp"

namespace polarloc::test {
namespace {

Eigen::Vector3f draw_point(float metres, Random& random) {
  return {random.uniform_symmetric(metres), random.uniform_symmetric(metres),
          random.uniform_symmetric(2)};
}

void expect_brute_force_result(const Cloud& cloud, NeighbourGrid& grid,
                               const Eigen::Vector3f& centre, float radius,
                               std::size_t neighbour_count) {
  std::vector<float> distances;
  for (const Eigen::Vector3f& point : cloud) distances.push_back((point - centre).norm());
  std::ranges::sort(distances);
  const auto count_within = [&](float metres) {
    return std::min<std::size_t>(neighbour_count,
                                 std::ranges::upper_bound(distances, metres) - distances.begin());
  };
  std::vector<std::uint32_t> indices(neighbour_count);
  indices.resize(grid.find_neighbours(centre, radius, indices));
  ASSERT_GE(indices.size(), count_within(radius));
  ASSERT_LE(indices.size(), count_within(1.01F * radius));
  EXPECT_EQ(std::set(indices.begin(), indices.end()).size(), indices.size());
  for (std::size_t i = 0; i < indices.size(); ++i)
    EXPECT_NEAR((grid.get_point(indices[i]) - centre).norm(), distances[i], 0.01F * distances[i]);
}

TEST(NeighbourGrid, FindsWhatBruteForceFindsInAnyCloudAndBeyondItsEdge) {
  run_on_every_vector_target([] {
    Random random(1);
    for (const int size : {0, 1, 9, 300, 6'400}) {
      for (const float metres : {3.F, 20.F, 1.5F * kMaxRangeMetres}) {
        Cloud cloud(size);
        for (Eigen::Vector3f& point : cloud) point = draw_point(metres, random);
        NeighbourGrid grid(cloud);
        for (const float radius : {0.8F, 2.5F, 12.F, 4 * kMaxRangeMetres}) {
          for (const std::size_t neighbour_count : {1, 7, 7, 30})
            expect_brute_force_result(cloud, grid, draw_point(metres, random), radius,
                                      neighbour_count);
        }
      }
    }
  });
}

TEST(NeighbourGrid, FindsNothingNearAPointThatIsNotFinite) {
  NeighbourGrid grid(Cloud(20, {kMaxRangeMetres, kMaxRangeMetres, 0}));
  std::array<std::uint32_t, 7> indices{};
  EXPECT_EQ(grid.find_neighbours({kMaxRangeMetres, kMaxRangeMetres, 0}, 1, indices),
            indices.size());
  for (const float coordinate : {NAN, -NAN, INFINITY, -INFINITY})
    EXPECT_EQ(grid.find_neighbours({coordinate, coordinate, 0}, 1, indices), 0U);
}

TEST(NeighbourGrid, TheNeighbourhoodOfFewPointsIncludesAllOfThem) {
  NeighbourGrid grid(Cloud{{-60, 1, 2}, {0, 1, 2}, {60, 1, 5}});
  const Eigen::Matrix3f covariance{{2'400, 0, 60}, {0, 0, 0}, {60, 0, 2}};
  for (const std::uint32_t i : {0, 1, 2})
    EXPECT_LT((grid.get_point_covariance(i) - covariance).norm(), 0.01);
}

RC_GTEST_PROP(VoxelCorrelation, FindsTheTranslationOfARandomCloud, (std::uint64_t seed)) {
  constexpr float kResolution = 0.25F;
  Random random(seed);
  Cloud target(600);
  for (Eigen::Vector3f& point : target) point = draw_point(20, random) + Eigen::Vector3f(0, 0, 3);
  const Eigen::Vector3f expected(random.uniform_symmetric(6.5F), random.uniform_symmetric(6.5F), 0);
  run_on_every_vector_target([&] {
    const auto [best, second] = find_voxel_correlation_peaks(
        target, target, Eigen::Isometry3f(Eigen::Translation3f(-expected)), kResolution, 1);
    RC_ASSERT((best - expected).norm() < kResolution);
    RC_ASSERT((second - best).norm() > 1);
  });
}

}  // namespace
}  // namespace polarloc::test
