
#include <fmt/format.h>

#include <set>

#include "io/timestamps.hpp"
#include "support.hpp"

namespace polarloc::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

std::vector<std::string> list_scan_names(const std::vector<std::string>& names) {
  TemporaryDirectory directory;
  for (const std::string& name : names) directory.write(name, "");
  std::vector<std::string> result;
  for (const auto& file : read_sequence(directory.path()).scans) result.push_back(file.filename());
  return result;
}

class TwoScans : public testing::Test {
 protected:
  TwoScans() {
    directory.write("scans/0.bin", "");
    directory.write("scans/1.bin", "");
  }

  std::vector<Time> read_times(const std::string& text) {
    directory.write("times.txt", text);
    return read_sequence(directory.path()).times;
  }

  Poses read_pose_text(const std::string& text) {
    directory.write("poses.txt", text);
    return read_poses(read_sequence(directory.path()));
  }

  TemporaryDirectory directory;
};

TEST(Sequence, ListsScansInNaturalOrder) {
  EXPECT_THAT(list_scan_names({"s/a10.pcd", "s/a9.PCD", "s/._a1.pcd", "notes.txt"}),
              ElementsAre("a9.PCD", "a10.pcd"));
  EXPECT_THAT(list_scan_names({"9.5.bin", "9.25.bin", "10.0.bin"}),
              ElementsAre("9.25.bin", "9.5.bin", "10.0.bin"));
}

RC_GTEST_PROP(Sequence, NumberedScansComeInNumericOrder, (const std::set<std::uint64_t>& numbers)) {
  RC_PRE(!numbers.empty());
  std::vector<std::string> names;
  names.reserve(numbers.size());
  for (const std::uint64_t number : numbers) names.push_back(std::to_string(number) + ".bin");
  RC_ASSERT(list_scan_names(names) == names);
}

TEST(Sequence, ATimeAtTheVeryEndOfABufferIsNotReadPast) {
  const std::vector<char> unterminated{'n', 'a', 'n'};
  EXPECT_THAT([&] { return parse_times({unterminated.data(), 3}); },
              throws_error_with("out of range"));
}

TEST(Sequence, RejectsAnAmbiguousDirectory) {
  EXPECT_THAT([] { return list_scan_names({"a/0.bin", "b/0.bin"}); },
              throws_error_with("several subdirectories"));
  EXPECT_THAT([] { return list_scan_names({"0.bin", "0.pcd"}); }, throws_error_with("mixes"));
  EXPECT_THAT([] { return list_scan_names({"notes.txt"}); }, throws_error_with("has no scans"));
}

TEST(Sequence, MergedMapsBesideTheKeyframesAreNotScans) {
  for (const std::vector<std::string>& maps :
       {std::vector<std::string>{"GlobalMap.pcd", "SurfMap.pcd", "trajectory.pcd", "mesh.ply"},
        {"map_0.1.pcd", "map_0.2.pcd", "map_0.5.pcd"},
        {"a.pcd", "b.pcd", "tiles/0.pcd"},
        {"Scans/map.pcd"}}) {
    std::vector<std::string> names{"Scans/0.pcd", "Scans/1.pcd"};
    names.append_range(maps);
    EXPECT_THAT(list_scan_names(names), ElementsAre("0.pcd", "1.pcd")) << maps[0];
  }
  EXPECT_THAT(list_scan_names({"a.pcd", "b.pcd"}), ElementsAre("a.pcd", "b.pcd"));
}

TEST(Sequence, ReadsKittiRawWithItsTimestamps) {
  TemporaryDirectory directory;
  for (const char* name : {"0000000000", "0000000001"}) {
    directory.write(fmt::format("velodyne_points/data/{}.bin", name), "");
    directory.write(fmt::format("oxts/data/{}.txt", name), "");
  }
  directory.write("velodyne_points/timestamps.txt",
                  "2011-09-26 13:02:25.951199337\n2011-09-26 13:02:26.054281661\n");
  for (const char* subdirectory : {"", "velodyne_points", "velodyne_points/data"}) {
    EXPECT_THAT(read_sequence(directory.path() / subdirectory).times,
                ElementsAre(Time(1'317'042'145'951'199'337), Time(1'317'042'146'054'281'661)));
  }
}

RC_GTEST_PROP(Sequence, TimesSincePowerOnHaveOneUnit, (std::uint64_t seed)) {
  Random random(seed);
  const Time unit = random.uniform_index(2) == 0 ? Time(1ns) : Time(1us);
  const Time start = std::chrono::seconds(random.uniform_index(20'000));
  const Time period = std::chrono::milliseconds(25 + random.uniform_index(2000));
  std::string text;
  std::vector<Time> expected;
  for (int i = 0; i < 6; ++i)
    text += fmt::format("{}\n", expected.emplace_back(start + i * period) / unit);
  RC_ASSERT(parse_times(text) == expected);
}

TEST_F(TwoScans, RelativePoseTimesTakeTheUnitThatCoversTheScans) {
  read_times("0.002\n0.008\n");
  const Poses result = read_pose_text("0 0 0 0 0 0 0 1\n5 5 0 0 0 0 0 1\n10 10 0 0 0 0 0 1\n");
  EXPECT_NEAR(result[1].value().translation().x(), 8, 1e-9);
}

TEST_F(TwoScans, TimesReadTheSameHoweverTheyWereSaved) {
  for (const char* text :
       {"0\n1.5\n", "\xEF\xBB\xBFtime\r\n0.0\r\n\r\n1.5", "# run\n0;\n\"1.500000e+00\";  # last\n",
        "0\n1,5\n", ",0\n0,0.0\n1,1.5\n", "time [ms]\n0\n1500\n", "# time in us\n0\n1500000\n",
        "t,file\n0,a.bin\n1.5,b.bin\n", "0\r+1.5\r"}) {
    EXPECT_THAT(read_times(text), ElementsAre(0ms, 1500ms)) << text;
  }
}

TEST_F(TwoScans, ASubsetOfALongerSequenceTakesRowsByFrameNumber) {
  EXPECT_THAT([&] { return read_times("0\n1\n2\n3\n4\n"); },
              throws_error_with("has 5 rows for 2 scans"));
  directory.write("scans/003.bin", "");
  EXPECT_THAT(read_times("0\n1\n2\n3\n4\n"), ElementsAre(0s, 1s, 3s));
}

TEST_F(TwoScans, UnixTimesAreExactInAnyUnit) {
  const Time second(1'566'279'796'000'000'000);
  EXPECT_THAT(read_times("1566279795.718079314\n1566279796\n"),
              ElementsAre(Time(1'566'279'795'718'079'314), second));
  EXPECT_THAT(read_times("1566279795718079314\n1566279796000000000\n"),
              ElementsAre(Time(1'566'279'795'718'079'314), second));
  EXPECT_THAT(read_times("1566279795718\n1566279796000\n"), ElementsAre(second - 282ms, second));
  EXPECT_THAT(read_times("2019-08-20 05:43:15.718079314\n2019-08-20T07:43:16+02:00\n"),
              ElementsAre(Time(1'566'279'795'718'079'314), second));
}

TEST_F(TwoScans, InvalidTimesNameTheLine) {
  EXPECT_THAT([&] { return read_times("2\n1\n"); },
              throws_error_with("times.txt: line 2: time runs backwards"));
  EXPECT_THAT([&] { return read_times("0,0\n0,1\n"); }, throws_error_with("has 2 columns"));
  EXPECT_THAT([&] { return read_times("1566279795.7\n1566279796000\n"); },
              throws_error_with("line 2: the time changes its unit"));
  EXPECT_THAT(read_times("0\n30\n"), ElementsAre(0s, 30s));
  EXPECT_THAT([&] { return read_times("0\n100\n"); },
              throws_error_with("could be seconds or milliseconds"));
  EXPECT_THAT([&] { return read_times("0\nsoon\n"); },
              throws_error_with("line 2: \"soon\" is not"));
  EXPECT_THAT([&] { return read_times("0\nnan\n"); },
              throws_error_with("line 2: the time is out of range"));
  EXPECT_THAT([&] { return read_times("0\n"); }, throws_error_with("has 1 rows for 2 scans"));
}

TEST_F(TwoScans, PosesAreRowMajorAndChecked) {
  const std::string first = "1 0 0 0 0 1 0 0 0 0 1 0\n";
  const Eigen::Isometry3d second =
      read_pose_text(first + "0 -1 0 353050.123456 1 0 0 2 0 0 1 3\n")[1].value();
  EXPECT_LT((second * Eigen::Vector3d(1, 0, 0) - Eigen::Vector3d(353050.123456, 3, 3)).norm(),
            1e-9);
  EXPECT_THAT([&] { return read_pose_text(first + "1 0 0 0 1 0 0 0 1 5 5 5\n"); },
              throws_error_with("poses.txt: line 2 is not a rigid pose"));
  EXPECT_EQ(read_sequence(directory.path()).scans.size(), 2U);
}

}  // namespace
}  // namespace polarloc::test
