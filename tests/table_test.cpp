#include <fmt/ranges.h>

#include "io/parsers.hpp"
#include "io/trajectory.hpp"
#include "support.hpp"

namespace polarloc::test {
namespace {

using namespace std::chrono_literals;

Scan parse_points(const std::string& text) { return parse_text_points(text, kScanLimits).points; }

TEST(Table, AHeaderDecidesTheColumnsAndUnitsOfPoints) {
  for (const char* text : {
           "# intensity,x [m],y [m],z [m]\n7,1.5,2,3\n",
           "# intensity,x [m],y [m],z [m]\n7 1.5 2 3\n",
           "# columns: intensity x y z\n7 1.5 2 3\n",
           "# x y z in metres\n1.5 2 3 7\n",
           "# z up, x forward, y left\n1.5 2 3 7\n",
           "Intensity X (mm) Y (mm) Z (cm)\n7 1500 2000 300\n",
           "z_mm;y_mm;x_mm;reflectivity\n3000;2000;1500,0;7\n",
           "x,y,z,i\nmm,mm,mm,-\n1500,2000,3000,7\n",
           "normal_x,PosX,PosY,PosZ,Intensity\n9,1.5,2,3,7\n",
           "//X,Y,Z,Scalar_Intensity\n1.5,2,3,7\n",
           ",x,y,z,intensity\n0,1.5,2,3,7\n",
           ",0,1,2,3\n0,1.5,2,3,7\n",
           "0,1,2,3\n1.5,2,3,7\n",
           "\"V1\",\"V2\",\"V3\",\"V4\"\n1.5,2,3,7\n",
           "label,x,y,range,z,intensity\n,1.5,2,,3,7\n",
           ("Slot ID,Error Code,Timestamp Type,Timestamp,X,Y,Z,Reflectivity,Ori_x\n"
            "1,0x00000000,0,10,1.5,2,3,7,1500\n"),
           "Version,LiDAR Index,X,Y,Z,Reflectivity\n47MDN5,0.0,0.0,0.0\n0,0,1.5,2,3,7\n",
       }) {
    SCOPED_TRACE(text);
    EXPECT_EQ(serialise(parse_points(text)), serialise({{1.5F, 2, 3, 7}}));
  }
}

TEST(Table, AnEmptyFieldIsNanAndShiftsNoColumn) {
  const Scan scan = parse_points("1,2,3,4,5\n1,,3,4,5\n6,7,8,,5\n");
  EXPECT_TRUE(std::isnan(scan.at(1).y));
  EXPECT_EQ(serialise({scan.at(2)}), serialise({{6, 7, 8, 0}}));
}

TEST(Table, AmbiguousPointsAreErrors) {
  for (const auto& test_case : std::vector<std::pair<std::string, std::string>>{
           {"# amplitude,u,v,depth\n1,2,3,4\n", "must name the columns x, y and z"},
           {"x,y,z\n1,2,3,4\n", "has 3 names, but the first row of numbers has 4"},
           {"# intensity x y z and more\n1 2 3 4 5\n", "has 6 names"},
           {"x [yd],y [yd],z [yd]\n1,2,3\n", "has the unit \"yd\""},
           {"x,y,z,X\n1,2,3,4\n", "name the same coordinate"},
           {"1,2,3\n4 5 6\n7,8,9\n", "line 2 has 1 values, expected 3 separated by ','"},
           {",2,3,4\n1,2,3,4\n", "line 2: field 1 has a value"}}) {
    EXPECT_THAT([&] { return parse_points(test_case.first); }, throws_error_with(test_case.second))
        << test_case.first;
  }
}

TEST(Table, AHeaderDecidesTheColumnsAndUnitsOfPoses) {
  Eigen::Isometry3d expected(Eigen::Quaterniond(0.8, 0, 0, 0.6));
  expected.translation() = Eigen::Vector3d(1, 2, 3);
  for (const char* text : {
           "#timestamp [ns],p_RS_R_x [m],p_RS_R_y [m],p_RS_R_z [m],q_RS_w [],q_RS_x [],q_RS_y [],"
           "q_RS_z [],v_RS_R_x [m s^-1]\n1500000000,1,2,3,0.8,0,0,0.6,9\n",
           "# timestamp_s tx ty tz qx qy qz qw\n1.5 1 2 3 0 0 0.6 0.8\n",
           "# format: t x y z qw qx qy qz\n# run 2\n1.5 1 2 3 0.8 0 0 0.6\n",
           "# ground truth trajectory of the left sensor frame\n1.5 1 2 3 0 0 0.6 0.8\n",
           "#sec,nsec,x,y,z,qx,qy,qz,qw\n1,500000000,1,2,3,0,0,0.6,0.8\n",
           "%time,field.header.stamp,field.pose.position.x,field.pose.position.y,"
           "field.pose.position.z,field.pose.orientation.w,field.pose.orientation.x,"
           "field.pose.orientation.y,field.pose.orientation.z\n9,1.5,1,2,3,0.8,0,0,0.6\n",
           "time_ms,x_mm,y_mm,z_mm,yaw_deg,pitch_deg,roll_deg\n1500,1000,2000,3000,73.739795,0,0\n",
           "t x y z r11 r12 r13 r21 r22 r23 r31 r32 r33\n1.5 1 2 3 .28 -.96 0 .96 .28 0 0 0 1\n",
           ",time,x,y,z,qx,qy,qz,qw\n0,1,,,,,,,\n1,1.5,1,2,3,0,0,0.6,0.8\n",
       }) {
    SCOPED_TRACE(text);
    const Trajectory trajectory = parse_trajectory(text);
    EXPECT_THAT(trajectory.times, testing::ElementsAre(1500ms));
    EXPECT_TRUE(trajectory.poses.at(0).isApprox(expected, 1e-6));
  }
}

TEST(Table, APoseHeaderThatIsNotUnderstoodIsAnError) {
  for (const auto& test_case : std::vector<std::pair<std::string, std::string>>{
           {"# time x y z q0 q1 q2 q3", "must name x, y, z and either"},
           {"# stamp pos0 pos1 pos2 q0 q1 q2 q3", "must name x, y, z and either"},
           {"# zeit x y z qx qy qz qw", "\"zeit\" is not recognised"}}) {
    EXPECT_THAT([&] { return parse_trajectory(test_case.first + "\n1 0 0 0 1 0 0 0\n"); },
                throws_error_with(test_case.second));
  }
}

RC_GTEST_PROP(Table, EveryDialectGivesTheSamePoints, (std::uint64_t seed)) {
  Random random(seed);
  const auto choose = [&](const std::vector<std::string>& choices) {
    return choices[random.uniform_index(choices.size())];
  };
  const std::string delimiter = choose({" ", "   ", "\t", ",", ", ", ";", "|"});
  const std::string quote = choose({"", "\""});
  const std::string line_end = choose({"", delimiter}) + choose({"\n", "\r\n", "\r", "\n\n"});
  const char mark =
      (!delimiter.contains(',') || !quote.empty()) && random.uniform_index(2) == 0 ? ',' : '.';
  const auto format_row = [&](const std::vector<std::string>& fields) {
    return quote + fmt::format("{}", fmt::join(fields, quote + delimiter + quote)) + quote +
           line_end;
  };
  std::string text = choose({"", "\xEF\xBB\xBF"}) + choose({"", "Scan 12\n", "2024 export\n\n"});
  const bool has_header = random.uniform_index(2) == 0;
  if (has_header) text += choose({"", "# "}) + format_row({"intensity", "x [m]", "y [m]", "z [m]"});
  Scan expected;
  for (int row = 0; row < 4; ++row) {
    std::array<float, 4> values{};
    std::vector<std::string> fields;
    for (float& value : values) {
      value = static_cast<float>(random.uniform_index(800)) / 4 - 100;
      std::ranges::replace(fields.emplace_back(fmt::format("{}", value)), '.', mark);
    }
    if (has_header) std::ranges::rotate(fields, fields.end() - 1);
    text += format_row(fields);
    expected.push_back({values[0], values[1], values[2], values[3]});
  }
  RC_LOG() << text;
  RC_ASSERT(serialise(parse_points(text)) == serialise(expected));
}

}  // namespace
}  // namespace polarloc::test
