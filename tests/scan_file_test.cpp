#include <fmt/format.h>
#include <lzf.h>

#include "io/parsers.hpp"
#include "io/scan_file.hpp"
#include "support.hpp"

namespace polarloc::test {
namespace {

const Scan kPoints{{1.5F, -2, 3, 200}, {-4.25F, 5, -6, 7}, {70, 8, 9, 0}};

template <typename T>
std::string to_bytes(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

/// `kPoints`, with shuffled fields of mixed types, and padding.
std::string create_pcd(const std::string& encoding) {
  std::string text =
      "# .PCD v0.7\nVERSION 0.7\nFIELDS intensity z _ x y\nSIZE 1 2 1 8 4\nTYPE U I U F F\n"
      "COUNT 1 1 3 1 1\nWIDTH 3\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 3\nDATA " +
      encoding + "\n";
  std::array<std::string, 5> columns;
  for (const Point& p : kPoints) {
    const std::array<std::string, 5> fields{to_bytes(static_cast<std::uint8_t>(p.intensity)),
                                            to_bytes(static_cast<std::int16_t>(p.z)), "\n\r\n",
                                            to_bytes<double>(p.x), to_bytes(p.y)};
    if (encoding == "ascii") text += fmt::format("{} {} 0 0 0 {} {}\n", p.intensity, p.z, p.x, p.y);
    for (std::size_t i = 0; i < fields.size(); ++i) {
      columns.at(i) += fields.at(i);
      if (encoding == "binary") text += fields.at(i);
    }
  }
  if (encoding != "binary_compressed") return text;
  const std::string planar = columns[0] + columns[1] + columns[2] + columns[3] + columns[4];
  std::string packed(200, '\0');
  packed.resize(lzf_compress(planar.data(), planar.size(), packed.data(), packed.size()));
  return text + to_bytes<std::uint32_t>(packed.size()) + to_bytes<std::uint32_t>(planar.size()) +
         packed;
}

std::string replace_first(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

Records parse_scan_pcd(std::string_view bytes) { return parse_pcd(bytes, kScanLimits); }

const std::vector<std::string> kEncodings{"ascii", "binary", "binary_compressed"};

TEST(ScanFile, ReadsEveryPcdEncodingWithAnyFieldOrderAndType) {
  TemporaryDirectory directory;
  for (const std::string& encoding : kEncodings) {
    EXPECT_EQ(serialise(read_scan(directory.write("a.PCD", create_pcd(encoding)))),
              serialise(kPoints))
        << encoding;
  }
  EXPECT_EQ(serialise(parse_scan_pcd(create_pcd("binary") + std::string(100, '\0')).points),
            serialise(kPoints));
}

TEST(ScanFile, ReadsAsciiPcdAsWindowsSavesIt) {
  const Scan scan =
      parse_scan_pcd(
          "\xEF\xBB\xBF"
          "FIELDS X Y Z\r\nSIZE 4 4 4\r\nTYPE F F F\r\nWIDTH 1\r\nHEIGHT 2\r\nDATA ascii\r\n"
          "+1\t2e0 3\r\n\r\nnan nan nan")
          .points;
  ASSERT_EQ(scan.size(), 2U);
  EXPECT_EQ(serialise({scan[0]}), serialise({{1, 2, 3, 0}}));
}

TEST(ScanFile, ALargeFirstCoordinateDoesNotReducePrecision) {
  EXPECT_EQ(read_scan(TemporaryDirectory().write("a.xyz", "1e8 1e8 1e8\n1.001 2 3\n"))[1].x,
            1.001F);
}

TEST(ScanFile, ReadsKittiWithoutItsNoReturns) {
  Scan scan = kPoints;
  scan.insert(scan.begin() + 1, {{NAN, 0, 0, 0}, {0, 0, 0, 1}, {1, INFINITY, 1, 1}});
  EXPECT_EQ(serialise(read_scan(TemporaryDirectory().write("a.bin", serialise(scan)))),
            serialise(kPoints));
}

TEST(ScanFile, ReadsABinWithAStatedNumberOfFloatColumns) {
  TemporaryDirectory directory;
  std::string singles;
  std::string doubles;
  for (const Point& p : kPoints) {
    for (const float value : {p.x, p.y, p.z, p.intensity, -1.F, 2.F, 3.F}) {
      singles += to_bytes(value);
      doubles += to_bytes<double>(value);
    }
  }
  EXPECT_EQ(serialise(read_scan(directory.write("a.bin", singles), "float32x7")),
            serialise(kPoints));
  const auto file = directory.write("a.bin", doubles);
  EXPECT_EQ(serialise(read_scan(file, "float64x7")), serialise(kPoints));
  EXPECT_THAT([&] { return read_scan(file, "float64x5"); },
              throws_error_with("40-byte point size"));
  EXPECT_THAT([&] { return read_scan(file, "float32x2"); }, throws_error_with("3 to 64 columns"));
}

TEST(ScanFile, AMergedBinMayExceedTheLimitOfAScan) {
  TemporaryDirectory directory;
  const auto file = directory.write("a.bin", serialise(kPoints));
  // The rest is a hole in the file, and reads as no-returns.
  resize_file(file, (kScanLimits.points + 1) * sizeof(Point));
  EXPECT_THAT([&] { return read_scan(file); }, throws_error_with("the limit is 20000000"));
  EXPECT_EQ(serialise(read_merged_cloud(file).points), serialise(kPoints));
}

TEST(ScanFile, ErrorsNameTheFileAndTheCause) {
  TemporaryDirectory directory;
  std::string five_floats;
  for (int i = 0; i < 400; ++i) five_floats += serialise({kPoints[1]}) + to_bytes(3.F);
  const std::vector<std::array<std::string, 3>> cases{
      {"a.bin", "", "is empty"},
      {"a.bin", serialise(kPoints).substr(3), "is truncated"},
      {"a.bin", serialise(Scan(9, {NAN, NAN, NAN})), "has no valid point: all 9 are NaN"},
      {"a.bin", five_floats, "is truncated or not in the kitti layout: its values are implausible"},
      {"a.csv", "1,5;2;3\n1.070;2;3\n", "line 2: numbers have both points and commas"},
      {"a.xyz", "n/a 2 3\n1 2 3\n", "line 1: \"n/a\" is not a valid number"},
      {"a.las", "LASF" + std::string(92, '\0') + to_bytes(227) + std::string(127, '\0'),
       "is truncated or corrupt: its header does not fit its size"},
      {"a.las",
       "LASF" + std::string(90, '\0') + to_bytes(std::uint16_t{227}) + to_bytes(227) +
           std::string(127, '\0'),
       "is corrupt: point format 0 cannot have 0 bytes"},
      {"a.jpg", "picture", "is not a scan"},
      {"a.pcd", "VERSION 0.7\n", "has no DATA line"},
      {"a.pcd", replace_first(create_pcd("binary"), "POINTS 3", "POINTS 0"), "is empty"},
      {"a.pcd", replace_first(create_pcd("binary"), "POINTS 3", "POINTS 4"), "is truncated"},
      {"a.pcd", replace_first(create_pcd("ascii"), "POINTS 3", "POINTS 4"), "is truncated"},
      {"a.pcd", replace_first(create_pcd("ascii"), "POINTS 3", "POINTS 2"), "line 14: more points"},
      {"a.pcd", replace_first(create_pcd("binary_compressed"), "POINTS 3", "POINTS 9999999"),
       "is corrupt"},
      {"a.pcd", replace_first(create_pcd("binary"), "POINTS 3", "POINTS 99999999999"),
       "has 99999999999 points; the limit"},
      {"a.pcd", replace_first(create_pcd("binary"), " x y", " u y"), "has no field named x"},
      {"a.pcd", replace_first(create_pcd("binary"), "SIZE 1 2 1 8", "SIZE 1 2 1 3"),
       "a field of type 'F' cannot have size 3"},
      {"a.pcd", replace_first(create_pcd("ascii"), "1.5", "1 5"), "line 12 has 8 values"}};
  for (const auto& [name, bytes, cause] : cases) {
    const auto file = directory.write(name, bytes);
    EXPECT_THAT([&] { return read_scan(file); }, throws_error_with(file.string() + ": " + cause));
  }
  EXPECT_THAT([&] { return read_scan(directory.path() / "gone.bin"); },
              throws_error_with("gone.bin: cannot be read: No such file"));
  EXPECT_THAT([&] { return read_scan(directory.path()); }, throws_error_with("Is a directory"));
}

TEST(ScanFile, EveryTruncationOfABinaryPcdIsAnError) {
  for (const std::string& complete : {create_pcd("binary"), create_pcd("binary_compressed")}) {
    for (std::size_t size = 0; size < complete.size(); ++size)
      EXPECT_THROW(parse_scan_pcd(complete.substr(0, size)), Error) << size;
  }
}

RC_GTEST_PROP(ScanFile, ACorruptPcdGivesAnErrorOrNoMorePointsThanBytes, (std::uint64_t seed)) {
  Random random(seed);
  std::string bytes = create_pcd(kEncodings[random.uniform_index(3)]);
  for (int i = 0; i < 2; ++i)
    bytes[random.uniform_index(bytes.size())] = "0189 \nF\xff"[random.uniform_index(8)];
  try {
    RC_ASSERT(parse_scan_pcd(bytes).points.size() <= bytes.size());
  } catch (const Error& error) {
    RC_ASSERT(std::string(error.what()).size() > 10U);
  }
}

}  // namespace
}  // namespace polarloc::test
