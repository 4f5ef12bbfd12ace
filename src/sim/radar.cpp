#include "sim/radar.hpp"

#include <algorithm>

#include "sim/radar_paths.hpp"

namespace polarloc::sim {
namespace {

/// A receiver saturates this far above its noise, and the excess lifts the whole azimuth.
constexpr float kSaturation = 1e5F;
constexpr float kSidelobes = 0.002F;
constexpr float kDetectionDecibels = 10;
constexpr float kOneRayACell = 45;
/// Metres that other traffic moves during a single-chip radar's sweeps, at most.
constexpr float kTrail = 6;
/// In m/s.
constexpr float kDopplerNoise = 0.1F;
constexpr float kMaxTrafficSpeed = 14;

float convert_decibels(float decibels) {
  return std::exp(decibels * std::numbers::ln10_v<float> / 10);
}

/// The power of a sum of random phases: exponential, with a mean of 1.
float sample_speckle(Random& random) { return -std::log(1 - random.uniform()); }

float evaluate_gaussian(float offset, float width) {
  return std::exp(-2.77F * offset * offset / (width * width));
}

/// Ranges by azimuths, in cells of this many metres.
Eigen::ArrayXXf render_signal(const Radar& radar, const std::vector<Path>& paths, float cell,
                              Random& random) {
  Eigen::ArrayXXf sharp =
      Eigen::ArrayXXf::Zero(static_cast<int>(radar.range / cell) + 3, radar.azimuths);
  const float step = kTwoPi / static_cast<float>(radar.azimuths);
  for (const Path& path : paths) {
    const float power = convert_decibels(path.decibels) * sample_speckle(random) / 4;
    const auto row = static_cast<int>(path.range / cell);
    const auto column = static_cast<int>(std::lround(-path.azimuth / step) % radar.azimuths);
    sharp(row, column) += power;
    for (const int side : {std::max(row - 1, 0), row + 1}) sharp(side, column) += 0.3F * power;
  }
  Eigen::ArrayXXf blurred = Eigen::ArrayXXf::Zero(sharp.rows(), sharp.cols());
  const auto kernel_radius = static_cast<int>(2.5F * radar.beam / step);
  for (int offset = -kernel_radius; offset <= kernel_radius; ++offset) {
    const float angle = static_cast<float>(offset) * step;
    const float weight = evaluate_gaussian(angle, radar.beam) +
                         kSidelobes * evaluate_gaussian(angle, 2.5F * radar.beam);
    for (int a = 0; a < radar.azimuths; ++a)
      blurred.col(a) += weight * sharp.col((a + offset + radar.azimuths) % radar.azimuths);
  }
  return blurred;
}

RadarImage render_image(const Radar& radar, const std::vector<Path>& paths, Random& random) {
  // Drawing a logarithm for each pixel would take most of the time.
  static const Eigen::ArrayXf noises = [] {
    Random source(1);
    return Eigen::ArrayXf::NullaryExpr(
               1 << 16,
               [&] { return 0.9F * sample_speckle(source) + 0.1F * sample_speckle(source); })
        .eval();
  }();
  const float cell = std::max(radar.range_resolution, radar.metres_per_bin);
  const Eigen::ArrayXXf signal = render_signal(radar, paths, cell, random);
  const auto bins = static_cast<int>(std::lround(radar.range / radar.metres_per_bin));
  RadarImage image{.power = {}, .azimuths = {}, .metres_per_bin = radar.metres_per_bin};
  image.power.reserve(static_cast<std::size_t>(bins) * radar.azimuths);
  for (int a = 0; a < radar.azimuths; ++a) {
    const float floor = 1 + signal.col(a).maxCoeff() / kSaturation;
    const auto noise =
        noises.segment(random.uniform_index(noises.size() - signal.rows()), signal.rows());
    const Eigen::ArrayXf levels = (radar.noise_floor + 20 / std::numbers::ln10_v<float> *
                                                           (signal.col(a) + floor * noise).log())
                                      .max(0)
                                      .min(255);
    for (int bin = 0; bin < bins; ++bin) {
      image.power.push_back(static_cast<std::uint8_t>(levels[static_cast<int>(
          (static_cast<float>(bin) + 0.5F) * radar.metres_per_bin / cell)]));
    }
    image.azimuths.push_back(-kTwoPi * static_cast<float>(a) / static_cast<float>(radar.azimuths));
  }
  return image;
}

/// The strongest paths, with the errors of measuring them. Sweeps are moved into one frame.
RadarScan sample_detections(const Radar& radar, std::vector<Path> paths, Random& random) {
  const bool planar = radar.kind == RadarKind::kChip;
  for (Path& path : paths) {
    // A car's radars look furthest ahead and behind.
    const float pattern = radar.field > kPi ? 7 * std::pow(std::sin(path.azimuth), 2.F)
                                            : 30 * std::pow(path.azimuth / radar.field, 2.F);
    path.decibels += 10 * std::log10(sample_speckle(random) + 1e-6F) - pattern;
  }
  // Near the radar many rays fall in one resolution cell, which gives one detection.
  std::erase_if(paths, [&](const Path& path) {
    return path.decibels < kDetectionDecibels || !random.bernoulli(path.range / kOneRayACell);
  });
  std::ranges::stable_sort(paths, std::greater(), &Path::decibels);
  paths.resize(std::min<std::size_t>(paths.size(), radar.detections));
  for (auto i = static_cast<int>(radar.false_alarms * static_cast<float>(paths.size())); i >= 0;
       --i) {
    paths.push_back({random.uniform_symmetric(radar.field / 2),
                     random.uniform(radar.lowest, radar.highest), random.uniform(3, radar.range),
                     kDetectionDecibels, 0, random.bernoulli(0.5F)});
  }
  RadarScan scan{.kind = radar.kind};
  for (const Path& path : paths) {
    for (int i = random.uniform_index(radar.max_cluster_size); i >= 0; --i) {
      const float elevation =
          planar ? 0 : path.elevation + radar.elevation_noise * radar.beam * random.normal();
      const float range = path.range + radar.range_resolution / 2 * random.normal();
      const Eigen::Vector2f position =
          range * std::cos(elevation) *
          make_direction(path.azimuth + path.phase * radar.turn + radar.beam / 4 * random.normal());
      const float along = path.phase * (path.moving && radar.travel > 0 ? kTrail : radar.travel);
      scan.detections.push_back(
          {position.x() + along, position.y(), range * std::sin(elevation), path.decibels});
      if (!radar.speed) continue;
      scan.doppler.push_back(-*radar.speed * std::cos(path.azimuth) * std::cos(path.elevation) +
                             kDopplerNoise * random.normal() +
                             (path.moving ? random.uniform_symmetric(kMaxTrafficSpeed) : 0));
    }
  }
  return scan;
}

}  // namespace

Radar make_typical_radar(RadarKind kind) {
  if (kind == RadarKind::kScanning) return {.clutter = -23, .penetration = 0.35F};
  if (kind == RadarKind::k4d) {
    return {.kind = kind,
            .height = 0.8F,
            .field = 110 * kDegree,
            .lowest = -8 * kDegree,
            .highest = 10 * kDegree,
            .travel = 0,
            .detections = 700,
            .max_cluster_size = 3};
  }
  return {.kind = kind,
          .height = 0.6F,
          .lowest = -3 * kDegree,
          .highest = 5 * kDegree,
          .beam = 4 * kDegree,
          .range_resolution = 0.4F,
          .travel = 4,
          .detections = 700,
          .false_alarms = 0.15F};
}

Radar sample_radar(RadarKind kind, Random& random) {
  Radar radar = make_typical_radar(kind);
  const bool is_scanning = kind == RadarKind::kScanning;
  radar.height *= random.uniform(0.7F, kind == RadarKind::k4d ? 2.5F : 1.3F);
  radar.pitch = random.uniform_symmetric(kind == RadarKind::k4d ? 6 : 1.5F) * kDegree;
  if (kind == RadarKind::k4d) radar.field = random.uniform(70, 140) * kDegree;
  // One radar of a ring, or one alone.
  if (kind == RadarKind::kChip && random.bernoulli(0.25F))
    radar.field = random.uniform(90, 160) * kDegree;
  radar.highest *= random.uniform(0.5F, 2);
  radar.beam *= random.uniform(0.5F, 1.4F);
  radar.range = !is_scanning && random.bernoulli(0.1F) ? random.uniform(25, 60)
                                                       : random.uniform(is_scanning ? 70 : 60, 110);
  radar.range_resolution *= random.uniform(0.8F, 1.4F);
  radar.gain += random.uniform_symmetric(7);
  radar.clutter += random.uniform(-6, 13);
  radar.penetration = random.uniform(0.1F, 0.8F);
  radar.detour = random.uniform(6, 24);
  radar.multipath = random.uniform(0.03F, 0.45F);
  radar.travel *= random.uniform(0, 2);
  radar.turn = radar.travel * random.uniform_symmetric(1) * random.uniform() * 2 * kDegree;
  radar.foliage = random.uniform(is_scanning ? -16 : -24, -3);
  radar.roughness = random.uniform(5, 11);
  radar.patchiness = random.uniform(0, 8);
  radar.unmapped_density = random.uniform(0, 0.7F);
  radar.noise_floor = random.uniform(5, 35);
  radar.detections =
      static_cast<int>(static_cast<float>(radar.detections) * random.log_uniform(0.15F, 1.8F));
  radar.false_alarms *= random.log_uniform(0.3F, 4);
  if (kind == RadarKind::k4d) radar.max_cluster_size = 1 + random.uniform_index(8);
  radar.elevation_noise = random.log_uniform(0.5F, 2.5F);
  return radar;
}

Radar apply_snow(Radar radar, float snow) {
  radar.gain -= 3 * snow;
  radar.clutter += 3 * snow;
  radar.false_alarms += 0.05F * snow;
  return radar;
}

Eigen::Isometry3f compute_sensor_pose(const World& world, const Radar& radar,
                                      const Waypoint& vehicle) {
  return compute_sensor_pose(world, Lidar{.height = radar.height, .pitch = radar.pitch}, vehicle);
}

RadarScan cast_radar(const Scene& scene, std::span<const Box> traffic, const Radar& radar,
                     const Eigen::Isometry3f& T_world_radar, Random& random) {
  std::vector<Path> paths = trace_paths(scene, traffic, radar, T_world_radar, random);
  if (radar.kind == RadarKind::kScanning)
    return {.kind = radar.kind, .image = render_image(radar, paths, random)};
  return sample_detections(radar, std::move(paths), random);
}

}  // namespace polarloc::sim
