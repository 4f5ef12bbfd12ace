#include <atomic>
#include <numeric>

#include "core/random.hpp"
#include "preprocess/submap.hpp"
#include "support.hpp"

namespace polarloc::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

const Eigen::Vector3d kLandmark(20, 5, 1);

/// A sensor at 10 m/s that turns left at 1 rad/s: a circle of 10 m radius.
Eigen::Isometry3d get_circular_pose(double seconds) {
  return Eigen::Translation3d(10 * std::sin(seconds), 10 - 10 * std::cos(seconds), 0) *
         Eigen::AngleAxisd(seconds, Eigen::Vector3d::UnitZ());
}

/// From rest at time -0.2 s, at 4 m/s^2 and 1 rad/s^2.
Eigen::Isometry3d get_accelerating_pose(double seconds) {
  const double half_square = (seconds + 0.2) * (seconds + 0.2) / 2;
  return Eigen::Translation3d(4 * half_square, 0, 0) *
         Eigen::AngleAxisd(half_square, Eigen::Vector3d::UnitZ());
}

Point observe_landmark(const Eigen::Isometry3d& T_world_sensor) {
  const Eigen::Vector3f point = (T_world_sensor.inverse() * kLandmark).cast<float>();
  return {point.x(), point.y(), point.z()};
}

double compute_distance(const Point& a, const Point& b) {
  return std::hypot(a.x - b.x, a.y - b.y, a.z - b.z);
}

/// The maximum error of a deskewed sweep of 0.1 s that begins `start` seconds after its stamp.
double measure_deskew_error(Eigen::Isometry3d (*get_pose)(double), double start, double origin,
                            double units_per_second) {
  constexpr Time kScanTime = 1'700'000'000s;
  Frame frame{{kScanTime, get_pose(0)}};
  std::vector<double> raw_times;
  for (int i = 0; i <= 10; ++i) {
    frame.points.push_back(observe_landmark(get_pose(start + 0.01 * i)));
    raw_times.push_back((origin + start + 0.01 * i) * units_per_second);
  }
  frame.point_times = convert_point_times(raw_times, kScanTime);
  Preprocessor preprocessor;
  preprocessor.skip_frame({kScanTime - 200ms, get_pose(-0.2)});
  preprocessor.skip_frame({kScanTime - 100ms, get_pose(-0.1)});
  double max_error = 0;
  for (const Point& point : preprocessor.process(frame).points)
    max_error = std::max(max_error, compute_distance(point, observe_landmark(get_pose(0))));
  return max_error;
}

TEST(Preprocessor, DeskewsWhateverTheUnitAndOriginOfThePointTimes) {
  for (const auto& [start, origin, units_per_second] : {std::array<double, 3>{0, 0, 1},
                                                        {-0.1, 0, 1e3},
                                                        {0, 0, 1e9},
                                                        {-0.1, 1.7e9, 1},
                                                        {0, 1.7e9, 1e9},
                                                        {-0.05, 500, 1e6}}) {
    EXPECT_LT(measure_deskew_error(get_circular_pose, start, origin, units_per_second), 0.02)
        << start << " " << origin << " " << units_per_second;
  }
}

TEST(Preprocessor, DeskewsUnderAccelerationAsWellAsACentralDifference) {
  // At the exact velocity of the stamp, the landmark is 0.108 m off at the end of the sweep. At
  // the mean velocity of the last interval it would be twice that.
  EXPECT_LT(measure_deskew_error(get_accelerating_pose, 0, 0, 1), 0.115);
  EXPECT_LT(measure_deskew_error(get_accelerating_pose, -0.1, 0, 1), 0.03);
}

TEST(Preprocessor, AccumulatesEarlierSparseFramesWithTheirPointTimes) {
  const auto accumulate = [](const PreprocessorOptions& options) {
    Preprocessor preprocessor(options);
    Frame submap;
    for (int i = 0; i <= 6; ++i) {
      submap = preprocessor.process({{i * 100ms, get_circular_pose(0.1 * i)},
                                     {observe_landmark(get_circular_pose(0.1 * i + 0.05))},
                                     {0.05F}});
    }
    return submap;
  };
  const auto count_inliers = [](const Frame& submap) {
    return std::ranges::count_if(submap.points, [](const Point& point) {
      return compute_distance(point, observe_landmark(get_circular_pose(0.6))) < 0.02;
    });
  };
  EXPECT_EQ(count_inliers(accumulate({})), 6);  // The first frame has no velocity.
  EXPECT_EQ(count_inliers(accumulate({.deskew = false})), 0);
  EXPECT_THAT(accumulate({.indoor = true}).point_times,
              testing::Pointwise(testing::FloatNear(1e-6F), {0.05F, -0.05F, -0.15F}));
}

TEST(Preprocessor, AccumulatesOnlySparseOrNarrowScans) {
  Scan scan = get_forward_sequence().scan(0);
  EXPECT_FALSE(needs_submap({.points = scan}));
  for (Point& point : scan) point = {std::abs(point.x), std::abs(point.y), point.z};
  EXPECT_TRUE(needs_submap({.points = scan}));
}

TEST(Preprocessor, RejectsPointTimesOfAnotherLength) {
  EXPECT_THAT([] { std::ignore = Preprocessor().process({{}, {{1, 2, 3}}, {0, 0}}); },
              throws_error_with("point_times"));
}

TEST(PointCloud2, IsDecodedWithPointTimesInSeconds) {
  const std::array<float, 12> values{1, 2, 3, 0, NAN, 0, 0, 50, 4, 5, 6, 100};
  const Frame frame =
      decode_point_cloud2({.height = 1,
                           .width = 3,
                           .fields = {{"x", 0, 7}, {"y", 4, 7}, {"z", 8, 7}, {"time", 12, 7}},
                           .point_step = 16,
                           .data = {reinterpret_cast<const char*>(values.data()), sizeof(values)}},
                          {5s});
  EXPECT_EQ(frame.stamp.time, 5s);
  EXPECT_THAT(frame.points,
              ElementsAre(testing::FieldsAre(1, 2, 3, 0), testing::FieldsAre(4, 5, 6, 0)));
  EXPECT_THAT(frame.point_times, ElementsAre(0, testing::FloatEq(0.1F)));
}

/// Sparse random clouds at irregular times, of which every eleventh is unreadable.
class CountingBag final : public BagReader {
 public:
  static constexpr std::size_t kSize = 60;

  explicit CountingBag(std::uint64_t seed) : seed_(seed) {}

  [[nodiscard]] std::vector<Time> list_times() const override {
    std::vector<Time> times{0s};
    for (Random random(seed_); times.size() < kSize;)
      times.push_back(times.back() + 1ms * static_cast<int>(random.uniform(20, 350)));
    return times;
  }

  [[nodiscard]] RadarScan read_radar_scan(std::size_t index, RadarKind kind,
                                          const RadarImageOptions& /*options*/) const override {
    return {.kind = kind, .detections = read_frame(index, {}).points};
  }

  [[nodiscard]] Frame read_frame(std::size_t index, const Stamp& stamp) const override {
    ++read_counts.at(index);
    if (index % 11 == 5) throw Error("is damaged");
    Frame frame{stamp};
    for (Random random = Random(seed_).fork(index); frame.points.size() < 50;) {
      frame.points.push_back(
          {random.uniform(-30, 30), random.uniform(-30, 30), random.uniform(-2, 5)});
      frame.point_times.push_back(random.uniform(0, 0.1F));
    }
    return frame;
  }

  [[nodiscard]] Poses read_poses(const std::string& /*source*/, bool /*of_body*/) const override {
    Poses poses;
    for (const Time time : list_times())
      poses.emplace_back(get_circular_pose(std::chrono::duration<double>(time).count() / 3));
    return poses;
  }

  mutable std::array<std::atomic<int>, kSize> read_counts{};

 private:
  std::uint64_t seed_;
};

ScanReader open_counting_bag(const std::shared_ptr<CountingBag>& bag) {
  return ScanReader("mock.bag", {.up = Eigen::Vector3f::UnitZ(),
                                 .odometry = "tf:odom",
                                 .is_world_frame = false,
                                 .open_bag = [bag](auto&&...) { return bag; }});
}

TEST(ScanPipeline, GivesTheResultsOfOnePreprocessorInOrderAndReadsEachScanOnce) {
  for (const std::uint64_t seed : {1, 2, 3}) {
    const auto bag = std::make_shared<CountingBag>(seed);
    const ScanReader reader = open_counting_bag(bag);
    const ScanPipeline pipeline(reader, get_builtin_model());
    std::vector<FrameResult> results;
    pipeline.run([&](const FrameResult& result) { results.push_back(result); });
    ASSERT_EQ(results.size(), reader.size());
    for (const auto& count : bag->read_counts) EXPECT_EQ(count.load(), 1);

    Preprocessor preprocessor;
    for (std::size_t i = 0; i < reader.size(); ++i) {
      EXPECT_EQ(results[i].index, i);
      if (i % 11 == 5) {
        EXPECT_THAT(results[i].error, testing::HasSubstr(reader.get_name(i) + ": is damaged"));
        preprocessor.skip_frame(reader.get_stamps()[i]);
        continue;
      }
      const Frame expected = preprocessor.process(reader.read_frame(i));
      EXPECT_EQ(serialise(pipeline.read_frame(i).points), serialise(expected.points)) << i;
      EXPECT_TRUE(std::ranges::equal(results[i].description.value().descriptor(),
                                     get_builtin_model().describe(expected.points).descriptor()));
    }
  }
}

TEST(ScanPipeline, ReadsOnlyWhatTheSelectedFramesNeed) {
  const auto bag = std::make_shared<CountingBag>(1);
  const ScanPipeline pipeline(open_counting_bag(bag), get_builtin_model());
  const ScanPipeline selected = pipeline.select_frames(std::array<std::size_t, 1>{50});
  selected.run([](const FrameResult& result) { EXPECT_EQ(result.index, 0U); });
  EXPECT_EQ(std::accumulate(bag->read_counts.begin(), bag->read_counts.end(), 0), 8);
  EXPECT_EQ(selected.get_name(0), pipeline.get_name(50));
  EXPECT_EQ(serialise(selected.read_frame(0).points), serialise(pipeline.read_frame(50).points));
}

TEST(ScanPipeline, RethrowsACallbacksException) {
  const ScanPipeline pipeline(open_counting_bag(std::make_shared<CountingBag>(1)),
                              get_builtin_model());
  EXPECT_THAT([&] { pipeline.run([](const FrameResult&) { throw Error("stop"); }); },
              throws_error_with("stop"));
}

TEST(Options, AreRejectedByNameIfNotFiniteOrNegative) {
  const Description description = get_builtin_model().describe(get_forward_sequence().scan(0));
  Map map = Map::in_memory();
  map.add({.T_world_sensor = Eigen::Isometry3d::Identity()}, description);
  const std::array stamps{Stamp{0s, Eigen::Isometry3d::Identity()}};
  for (const double value : {double{NAN}, double{INFINITY}, -1.0}) {
    SCOPED_TRACE(value);
    const auto locate = [&](const QueryOptions& options) {
      return [&, options] { std::ignore = map.locate(description, options); };
    };
    const auto detect = [](const LoopOptions& options) {
      return [options] { std::ignore = LoopDetector(get_builtin_model(), options); };
    };
    const auto export_graph = [&](const OdometryNoise& noise) {
      return [&, noise] { std::ignore = G2oGraph(stamps, noise); };
    };
    EXPECT_THAT(locate({.threshold = value}), throws_error_with("threshold"));
    EXPECT_THAT(locate({.radius = value}), throws_error_with("radius"));
    EXPECT_THAT(detect({.gap_seconds = value}), throws_error_with("gap_seconds"));
    EXPECT_THAT(detect({.gap_metres = value}), throws_error_with("gap_metres"));
    EXPECT_THAT(detect({.drift = value}), throws_error_with("drift"));
    EXPECT_THAT(export_graph({.metres = value}), throws_error_with("metres"));
    EXPECT_THAT(export_graph({.degrees = value}), throws_error_with("degrees"));
    EXPECT_THAT(
        [&] { read_radar("absent.png", RadarKind::kScanning, {static_cast<float>(value)}); },
        throws_error_with("metres_per_bin"));
  }
  EXPECT_THAT([] { ScanReader("scan.bin", {.up = Eigen::Vector3f(NAN, 0, 1)}); },
              throws_error_with("up"));
  EXPECT_THAT(
      [] { ScanPipeline(ScanReader("scan.bin"), get_builtin_model(), {.thread_count = -1}); },
      throws_error_with("thread_count"));
}

}  // namespace
}  // namespace polarloc::test
