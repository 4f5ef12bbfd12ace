#include "descriptor/grid.hpp"

#include <numbers>

#include "registration/correlation_kernels.hpp"
#include "support.hpp"

namespace polarloc::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

constexpr GridSpec kPaper{.kind = GridKind::kDhi, .rings = 100, .sectors = 180, .range = 40};
constexpr GridSpec kBands{.kind = GridKind::kBands, .rings = 32, .sectors = 64, .range = 60};

/// Points of uneven density, inside and outside the crop, clear of the edges of the paper's cells.
Scan random_scan(std::uint64_t seed, int count) {
  Random random(seed);
  Scan scan;
  for (int i = 0; i < count; ++i) {
    const float range = 0.4F * (std::floor(120 * random.uniform() * random.uniform()) +
                                random.uniform(0.02F, 0.98F));
    const float azimuth =
        2 * kDegree *
        (static_cast<float>(random.uniform_index(180)) + random.uniform(0.02F, 0.98F));
    scan.push_back({range * std::cos(azimuth), range * std::sin(azimuth), random.uniform(-7, 12),
                    random.uniform(0, 255)});
  }
  return scan;
}

double percentile_99(std::vector<double> values) {
  std::ranges::sort(values);
  const double rank = 0.99 * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  return std::lerp(values[below], values[below + 1], rank - std::floor(rank));
}

/// Equations 2 to 7, a point at a time, in double precision.
std::vector<float> by_the_paper(const Scan& scan) {
  constexpr std::size_t kCells = 18'000;
  std::vector<double> n(kCells), h(kCells), intensity(kCells);
  for (const Point& p : scan) {
    const double range = std::hypot<double>(p.x, p.y);
    if (range > 40 || p.z < -5 || p.z > 10) continue;
    const double degrees =
        std::fmod(std::atan2<double>(p.y, p.x) * 180 / std::numbers::pi + 360, 360);
    const int cell = static_cast<int>(range / 0.4) * 180 + static_cast<int>(degrees / 2);
    n[cell] += 1;
    h[cell] = std::max(h[cell], p.z + 5.0);
    intensity[cell] += (p.intensity - intensity[cell]) / n[cell];
  }
  const double n99 = percentile_99(n), h99 = percentile_99(h),
               brightest = std::ranges::max(intensity);
  std::vector<float> grid(3 * kCells);
  for (std::size_t i = 0; i < kCells; ++i) {
    grid[i] = static_cast<float>(std::log(1 + std::min(n[i], n99)) / std::log(1 + n99));
    grid[kCells + i] = static_cast<float>(std::min(h[i], h99) / h99);
    grid[2 * kCells + i] = static_cast<float>(intensity[i] / brightest);
  }
  return grid;
}

TEST(Grid, EveryVectorTargetFollowsThePapersEquations) {
  for (const int count : {2'001, 50'003}) {
    const Scan scan = random_scan(count, count);
    const std::vector<float> expected = by_the_paper(scan);
    run_on_every_vector_target(
        [&] { EXPECT_THAT(create_dhi_grid(kPaper, scan), Pointwise(FloatNear(1e-5F), expected)); });
  }
}

TEST(Grid, AVerySparseScanDoesNotDivideByZero) {
  const Grid grid = create_dhi_grid(
      kPaper, Scan{{10.1F, 0.1F, 1, 0}, {NAN, 0, 0, 1}, {0, 0, 0, 1}, {INFINITY, 1, 1, 1}});
  Grid expected(grid.size());
  expected[4'500] = expected[18'000 + 4'500] = 1;  // Ring 25, sector 0: density and height.
  EXPECT_THAT(grid, Pointwise(FloatNear(1e-6F), expected));
}

TEST(Grid, AStridedViewGivesTheSameGrid) {
  const Scan scan = random_scan(1, 3'000);
  std::vector<std::array<float, 7>> records;
  for (const Point& p : scan) records.push_back({p.x, p.y, p.z, -1, -1, p.intensity, -1});
  EXPECT_EQ(create_dhi_grid(kPaper, {records.data(), records.size(), 28, 20}),
            create_dhi_grid(kPaper, scan));
}

TEST(Grid, TurningTheSceneShiftsTheBands) {
  Geometry geometry = extract_geometry(get_forward_sequence().scan(20));
  const Grid before = create_bands_grid(kBands, geometry);
  ASSERT_GT(std::ranges::count(before, 1.F), 50);
  for (Cloud* cloud : {&geometry.non_ground, &geometry.ground}) {
    for (Eigen::Vector3f& p : *cloud) p = Eigen::Vector3f(-p.y(), p.x(), p.z());
  }
  Grid expected = before;
  for (auto row = expected.begin(); row != expected.end(); row += 64)
    std::rotate(row, row + 48, row + 64);
  run_on_every_vector_target([&] {
    EXPECT_THAT(create_bands_grid(kBands, geometry), Pointwise(FloatNear(1e-3F), expected));
  });
}

TEST(Kernels, EveryVectorTargetFindsTheNewVoxels) {
  ChunkArray<Point> points;
  points.fill({NAN, 0, 0});
  points[3] = points[4] = points[100] = {1.2F, -3.7F, 0.3F};
  points[510] = {8, 0, 2};   // On the upper edges.
  points[7] = {0.5F, 0, 0};  // Too near.
  points[8] = {7, 7, 0};     // Too far.
  run_on_every_vector_target([&] {
    std::vector<std::uint8_t> bytes(1 + 16 * 16 * 4);
    bytes[0] = 1;
    std::uint8_t* const counts = &bytes[1];
    const auto count_points = [&] {
      NewVoxels voxels;
      count_voxels(points, {.min_range = 1, .max_range = 8, .min_z = -2, .max_z = 2}, 16, counts,
                   voxels);
      std::vector<std::pair<int, int>> pairs(voxels.size);
      for (std::size_t i = 0; i < voxels.size; ++i)
        pairs[i] = {voxels.point_indices[i], voxels.voxels[i]};
      return pairs;
    };
    constexpr int kVoxel = (2 * 16 + 4) * 16 + 9;
    EXPECT_THAT(count_points(),
                testing::ElementsAre(std::pair(3, kVoxel), std::pair(510, (3 * 16 + 8) * 16 + 15)));
    EXPECT_EQ(counts[kVoxel], 3);
    for (int i = 0; i < 100; ++i) EXPECT_THAT(count_points(), testing::IsEmpty());
    EXPECT_EQ(counts[kVoxel], UINT8_MAX);
  });
}

TEST(Kernels, EveryVectorTargetNoticesANoReturn) {
  run_on_every_vector_target([&] {
    Scan scan(1'000, {0, -1, 0, NAN});
    EXPECT_TRUE(are_all_returns(scan));
    for (const Point& bad : {Point{}, Point{1, NAN, 1}, Point{1, 1, -INFINITY}}) {
      for (const std::size_t at : {0, 517, 999}) {
        const Point good = std::exchange(scan[at], bad);
        EXPECT_FALSE(are_all_returns(scan));
        scan[at] = good;
      }
    }
  });
}

TEST(Kernels, EveryVectorTargetSumsWindows) {
  Random random(1);
  Eigen::ArrayXXf image = (32'000 * Eigen::ArrayXXf::Random(37, 37)).round();
  image.topRows(20) = 32'000;  // So that the sums come as near to overflow as they can.
  const Eigen::ArrayXX<std::int16_t> pixels = image.cast<std::int16_t>();
  std::vector<WeightedCell> taps;
  Eigen::ArrayXXf sum = Eigen::ArrayXXf::Zero(16, 16);
  for (int i = 0; i < 300; ++i) {
    const int x = i < 128 ? 2 : random.uniform_index(30) - 4,
              y = i < 128 ? 2 : random.uniform_index(30) - 4;
    const float weight = i < 128 ? 2 : random.uniform(0, 2);
    taps.push_back({Eigen::Vector2f(y, 3 - x).array() + Eigen::Array2f(0.1F, -0.1F), weight});
    if (std::min(x, y) == -1) taps.pop_back();  // It would be rounded towards 0.
    if (std::min(x, y) >= 0 && std::max(x, y) <= 21) sum += weight * image.block<16, 16>(x, y);
  }
  const Eigen::Affine2f pose = Eigen::Translation2f(3, 0) * Eigen::Rotation2Df(90 * kDegree);
  run_on_every_vector_target([&] {
    const Window window = sum_windows(pixels.data(), 37, taps, 2, pose);
    EXPECT_TRUE(Eigen::ArrayXXf::Map(window.data(), 16, 16).isApprox(sum, 3e-3F));
  });
}

TEST(Kernels, EveryVectorTargetDotsRows) {
  const Eigen::MatrixXf rows = Eigen::MatrixXf::Random(37, 42);
  for (const int length : {32, 35}) {
    const Eigen::VectorXf dots = rows.topRows(length).transpose() * rows.col(0).head(length);
    run_on_every_vector_target([&] {
      Eigen::VectorXf found(42);
      dot_rows({rows.data(), static_cast<std::size_t>(length)}, rows.data(), 37,
               {found.data(), 42});
      EXPECT_TRUE(found.isApprox(dots));
    });
  }
}

}  // namespace
}  // namespace polarloc::test
