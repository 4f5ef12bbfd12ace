// A libFuzzer target over every parser written here. The first byte chooses the parser.
#include <cstdint>

#include "core/files.hpp"
#include "io/las_units.hpp"
#include "io/npy.hpp"
#include "io/nuscenes.hpp"
#include "io/parsers.hpp"
#include "io/radar_image.hpp"
#include "io/raw_layouts.hpp"
#include "io/timestamps.hpp"
#include "io/trajectory.hpp"
#include "map/geometry_codec.hpp"
#include "map/index.hpp"
#include "polarloc/error.hpp"

namespace polarloc {
namespace {

/// Low, so that an inflated count in a header is rejected before the fuzzer's memory limit is
/// reached.
constexpr Limits kLimits{.points = 100'000, .bytes = 1 << 24, .has_large_coordinates = true};

std::filesystem::path write_temporary_file(const std::string& name, std::string_view bytes) {
  static const AtomicFile directory(std::filesystem::temp_directory_path() / "polarloc-fuzz");
  create_directory(directory.path());
  write_file(directory.path() / name, bytes);
  return directory.path() / name;
}

/// One table a line.
void parse_nuscenes(std::string_view bytes) {
  std::filesystem::path tables;
  for (const std::string name :
       {"log", "scene", "sample", "calibrated_sensor", "ego_pose", "sample_data"}) {
    const std::string_view line = bytes.substr(0, bytes.find('\n'));
    tables = write_temporary_file(name + ".json", line).parent_path();
    bytes.remove_prefix(std::min(line.size() + 1, bytes.size()));
  }
  read_nuscenes_poses(tables, read_nuscenes_radars(tables, "").frames);
}

void search_saved_graph(std::string_view bytes) {
  Index index(2);
  for (const float x : {0.F, 0.6F, 0.8F}) index.add(std::array{x, std::sqrt(1 - x * x)});
  index.get_graph().deserialise(bytes);
  std::ignore = index.search(std::array{1.F, 0.F}, 3, 3);
  index.get_graph().grow_to(3);
}

void parse(char choice, std::string_view bytes) {
  // clang-format off
  switch (choice) {
    case 'c': parse_pcd(bytes, kLimits); break;
    case 'y': parse_ply(bytes, kLimits); break;
    case 'n': parse_npy(bytes, kLimits); break;
    case 'l': parse_las(bytes, kLimits); break;
    case 'x': parse_text_points(bytes, kLimits); break;
    case 't': parse_times(bytes); break;
    case 'p': interpolate(parse_trajectory(bytes, true), {Time(0), Time(1'500'000'000)}); break;
    case 'f': parse_raw(bytes.substr(bytes.find(' ') + 1), bytes.substr(0, bytes.find(' ')), "0", kLimits); break;
    case 'L': if (bytes.size() >= 227) parse_las_units(bytes); break;
    case 'd': parse_npy_rows(bytes); break;
    case 'r': parse_radar_image(bytes, {0.1F, true}); break;
    case 'g': encode_geometry(decode_geometry(bytes)); break;
    case 'u': parse_nuscenes(bytes); break;
    case 's': read_nuscenes_sweep(write_temporary_file("sweep.pcd", bytes)); break;
    case 'm': read_transform(write_temporary_file("mount.txt", bytes)); break;
    case 'k': read_transform(write_temporary_file("calib.txt", bytes), "Tr:"); break;
    case 'h': search_saved_graph(bytes); break;
    default: parse_raw(bytes, kRawFormats.at(static_cast<unsigned char>(choice) % kRawFormats.size()), "0", kLimits);
  }
  // clang-format on
}

}  // namespace
}  // namespace polarloc

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  try {
    if (!input.empty()) polarloc::parse(input[0], input.substr(1));
  } catch (const polarloc::Error&) {  // NOLINT(bugprone-empty-catch): rejection is a valid result
  }
  return 0;
}
