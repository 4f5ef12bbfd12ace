#include <CLI/CLI.hpp>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/parallel.hpp"
#include "front.hpp"
#include "io/radar_image.hpp"
#include "progress.hpp"
#include "radar_options.hpp"
#include "sim/reverse_benchmark.hpp"

namespace polarloc::cli {
namespace {

/// An image's clock only has to look like MulRan's.
constexpr std::int64_t kFirstNanoseconds = 1'000'000'000'000'000'000;

constexpr std::array<std::string_view, 3> kPatternNames{"spinning", "scattered", "tilting"};

std::vector<std::string_view> list_world_names() {
  std::vector<std::string_view> names(sim::kWorldProfiles.size());
  std::ranges::transform(sim::kWorldProfiles, names.begin(), &sim::WorldProfile::name);
  return names;
}

/// The enumerator whose index is that of `name` in `names`.
template <typename Enum>
Enum parse_enum(std::span<const std::string_view> names, std::string_view name) {
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

/// Angles are in degrees here.
struct Options {
  std::filesystem::path out;
  std::string world = "town";
  RadarOptions radar;
  bool benchmark = false;
  std::optional<float> length;
  std::uint32_t seed = 1;
  int blocks = 4;
  sim::Visit visit;
  sim::Route route;
  std::optional<float> lane;
  double speed = 8;
  sim::Rig rig;
  std::string pattern = "spinning";
  std::string companion = "none";
  std::array<float, 2> elevations{-25, 3};
  float roll = 0;
  float pitch = 0;
  float sway = 0;
  float smoothing_metres = 0;
};

/// A triangular moving average over `radius` waypoints to each side. A planned route is a polyline,
/// whose heading changes in steps.
std::vector<sim::Waypoint> smooth_route(const std::vector<sim::Waypoint>& waypoints, int radius) {
  std::vector<sim::Waypoint> smoothed = waypoints;
  const int count = static_cast<int>(waypoints.size());
  for (int i = 0; i < count; ++i) {
    const int width = 1 + std::min({radius, i, count - 1 - i});
    for (int offset = 1 - width; offset < width; ++offset) {
      const float weight =
          static_cast<float>(width - std::abs(offset)) / static_cast<float>(width * width);
      const sim::Waypoint& other = waypoints[i + offset];
      smoothed[i].position += weight * (other.position - waypoints[i].position);
      smoothed[i].yaw += weight * std::remainder(other.yaw - waypoints[i].yaw, kTwoPi);
      smoothed[i].elevation += weight * (other.elevation - waypoints[i].elevation);
      smoothed[i].grade += weight * (other.grade - waypoints[i].grade);
    }
  }
  return smoothed;
}

void write_sequence(const sim::Sequence& sequence, const std::filesystem::path& directory,
                    const std::optional<sim::Radar>& radar = {}) {
  create_directories(directory / "scans");
  std::string times;
  std::string poses;
  Progress progress("simulate", sequence.size());
  const auto write_scan = [&](std::size_t i) {
    const RadarScan scan =
        radar ? sequence.scan(i, *radar) : RadarScan{.detections = sequence.scan(i)};
    const std::string name = directory / "scans" / fmt::format("{:06}", i);
    if (scan.image.power.empty()) {
      write_file(name + ".bin", {reinterpret_cast<const char*>(scan.detections.data()),
                                 scan.detections.size() * sizeof(Point)});
    } else {
      write_file(
          name + ".png",
          encode_radar_image(scan.image, kFirstNanoseconds + std::llround(sequence.time(i) * 1e9)));
    }
    return radar ? sequence.pose(i, *radar) : sequence.pose(i);
  };
  for_each_ordered(sequence.size(), write_scan, [&](std::size_t i, const Eigen::Isometry3f& pose) {
    times += fmt::format("{:.6f}\n", sequence.time(i));
    for (int j = 0; j < 12; ++j)
      poses += fmt::format("{}{}", pose(j / 4, j % 4), j < 11 ? ' ' : '\n');
    progress.update(i + 1);
  });
  write_file(directory / "times.txt", times);
  write_file(directory / "poses.txt", poses);
  fmt::print(stderr, "{}: {} simulated scans\n", directory.string(), sequence.size());
}

void write_benchmark(const Options& options) {
  const float length = options.length.value_or(3000);
  if (length < 200 || length > 10'000)
    throw_error("the benchmark's --length must be from 200 to 10,000 m");
  const sim::ReverseBenchmark benchmark(options.seed, length, options.route.spacing);
  for (const auto& [name, visit, route] : benchmark.laps) {
    write_sequence(sim::Sequence(benchmark.world, visit, route, benchmark.lidar),
                   options.out / name);
  }
}

void simulate(Options options) {
  if (exists(options.out) && !(is_directory(options.out) && is_empty(options.out))) {
    throw_error("{}: exists already; choose a new or empty directory", options.out.string());
  }
  if (options.benchmark) {
    write_benchmark(options);
    return;
  }
  options.route.length = options.length.value_or(options.route.length);
  options.rig.lidar.lowest = options.elevations[0] * kDegree;
  options.rig.lidar.highest = options.elevations[1] * kDegree;
  options.rig.lidar.roll = options.roll * kDegree;
  options.rig.lidar.pitch = options.pitch * kDegree;
  options.rig.sway = options.sway * kDegree;
  options.rig.lidar.pattern = parse_enum<sim::ScanPattern>(kPatternNames, options.pattern);
  options.rig.companion = parse_enum<sim::Companion>(sim::kCompanionNames, options.companion);
  const auto kind = parse_enum<sim::WorldKind>(list_world_names(), options.world);
  options.route.lane = options.lane.value_or(sim::get_world_profile(kind).lane);
  const sim::World world = sim::make_world(kind, options.seed, options.blocks);
  const sim::Sequence sequence(
      world, options.visit,
      smooth_route(sim::plan_route(world, options.route),
                   static_cast<int>(options.smoothing_metres / options.route.spacing)),
      options.rig, options.route.spacing / options.speed);
  std::optional<sim::Radar> radar;
  if (const std::optional<RadarKind> sensor = options.radar.get_kind()) {
    radar = sim::apply_snow(sim::make_typical_radar(*sensor), options.rig.lidar.snow);
    radar->metres_per_bin = kMulranMetresPerBin;
    if (sensor == RadarKind::kScanning) radar->range = 200;
  }
  write_sequence(sequence, options.out, radar);
}

void add_options(CLI::App& command, Options& o) {
  command.option_defaults()->always_capture_default();
  const auto add_number = [&](const char* name, auto& value, double low, double high,
                              const char* help) {
    return command.add_option(name, value, help)->check(CLI::Range(low, high).description(""));
  };
  const auto add_choice = [&](const char* name, std::string& value,
                              std::span<const std::string_view> choices, const char* help) {
    command.add_option(name, value, help)
        ->check(CLI::IsMember(std::vector<std::string>(choices.begin(), choices.end())));
  };
  command.add_option("--out", o.out, "A new directory for the sequence")->required();
  add_choice("--world", o.world, list_world_names(), "The kind of world");
  command.add_option("--seed", o.seed, "Chooses the world");
  add_number("--blocks", o.blocks, 1, 40, "The world's width, in blocks of about 100 m");
  command.add_option("--route", o.route.seed, "Chooses the turns");
  add_number("--length", o.length, 5, 200'000, "Metres to drive; by default 1000");
  add_number("--spacing", o.route.spacing, 0.05, 100, "Metres between scans");
  add_number("--lane", o.lane, -10, 10, "Metres to the right of the centre line; 1.5 on streets");
  add_number("--speed", o.speed, 0.1, 100, "Metres a second, for the times");
  add_number("--smooth", o.smoothing_metres, 0, 10,
             "Average the route over this many metres to each side");
  command.add_flag("--reverse", o.route.reversed, "Drive the route from its end");
  command.add_option("--visit", o.visit.seed, "Chooses the parked cars, traffic and growth");
  add_number("--cars-changed", o.visit.cars_changed, 0, 1,
             "Fraction of cars and pallets that are resampled");
  add_number("--leaves", o.visit.leaves, 0, 1, "1 in summer, 0 in winter");
  add_choice("--pattern", o.pattern, kPatternNames, "The scan pattern");
  add_number("--beams", o.rig.lidar.beams, 16, 128, "The sensor's beams");
  add_number("--columns", o.rig.lidar.columns, 64, 4096, "Firings in a revolution");
  add_number("--elevations", o.elevations, -90, 90, "Of the lowest and highest beam, in degrees");
  add_number("--range", o.rig.lidar.range, 5, 300, "The sensor's maximum range in metres");
  add_number("--height", o.rig.lidar.height, 0.1, 20, "Metres above the ground");
  add_number("--roll", o.roll, -180, 180, "Of the mount, in degrees");
  add_number("--pitch", o.pitch, -180, 180, "Of the mount, in degrees; positive looks down");
  add_number("--sway", o.sway, 0, 30, "Maximum random tilt of each LiDAR scan, in degrees");
  o.radar.add_sensor_to(command);
  add_number("--snow", o.rig.lidar.snow, 0, 1, "1 is heavy snow");
  add_number("--visibility", o.rig.lidar.visibility, 10, INFINITY, "Metres, in fog");
  add_number("--dust", o.rig.lidar.dust, 0, 1, "Fraction of rays that return from dust or flakes");
  add_number("--wetness", o.rig.lidar.wetness, 0, 1,
             "Fraction of ground returns that are mirrored");
  add_number("--voxel", o.rig.voxel_size, 0.01, 5,
             "Reduce scans to centroids of voxels of this size")
      ->default_str("");
  add_number("--max-points", o.rig.max_points, 100, 1e6,
             "Subsample scans to about this many points")
      ->default_str("");
  command.add_flag("--shuffle", o.rig.shuffled, "Write the points in random order");
  add_choice("--companion", o.companion, sim::kCompanionNames,
             "An object that moves with the sensor");
  CLI::Option* const benchmark =
      command.add_flag("--reverse-benchmark", o.benchmark,
                       "Write two off-road circuits of 3 km, each driven both ways");
  for (CLI::Option* const option : command.get_options()) {
    constexpr std::array<std::string_view, 6> kAllowed{"--help", "--threads", "--out",
                                                       "--seed", "--length",  "--spacing"};
    if (option != benchmark && !std::ranges::contains(kAllowed, option->get_name()))
      benchmark->excludes(option);
  }
}

}  // namespace
}  // namespace polarloc::cli

int main(int argc, char** argv) {
  using namespace polarloc::cli;
  Options options;
  return run(argc, argv, [&](CLI::App& app) {
    add_options(add_command(app, "simulate", "Write a simulated drive",
                            "polarloc simulate --world suburb --seed 7 --length 2000 --out drive/",
                            [&](int) { simulate(options); }),
                options);
  });
}
