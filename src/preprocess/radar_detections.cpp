#include "preprocess/radar_detections.hpp"

#include <algorithm>
#include <numeric>

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "core/median.hpp"
#include "preprocess/diagnose.hpp"
#include "preprocess/radar_sweeps.hpp"

namespace polarloc {
namespace {

/// Closer returns are the vehicle, and a scanning radar's own leakage.
constexpr float kMinRange = 3;
constexpr float kBinMetres = 0.25F;
/// In noise sigmas: the detection threshold, and the minimum excess over it that has weight 1.
constexpr float kThreshold = 3.5F;
constexpr float kMinSaturatingExcess = 4;
/// Radars differ in gain, so weight is measured against this quantile of a scan's own peaks.
constexpr double kSaturatingQuantile = 0.9;
/// A peak below this ratio to the same range in a nearby azimuth is a side lobe.
constexpr float kSideLobeRatio = 0.8F;
constexpr std::size_t kPeaksPerAzimuth = 8;
/// Metres above a 4D radar, at which a detection has weight 0 and 1.
constexpr float kMinHeight = -0.5F;
constexpr float kMaxHeight = 5;
constexpr float kPlanarWeight = 0.4F;
constexpr int kMaxColumnHeight = 4;

/// Subtracts each azimuth's median, which removes saturation streaks, and divides by the noise
/// sigma.
Eigen::ArrayXXf compute_signal_to_noise(const RadarImage& image) {
  const float max_range = image.first_range + image.metres_per_bin *
                                                  static_cast<float>(image.power.size()) /
                                                  static_cast<float>(image.azimuths.size());
  const auto bin_count = static_cast<int>(std::min(max_range, kMaxRangeMetres) / kBinMetres);
  const Eigen::ArrayXXf raw =
      resample_radar_image(image, bin_count, static_cast<float>(bin_count) * kBinMetres);
  Eigen::ArrayXXf smooth = raw;
  smooth.middleRows(1, bin_count - 2) =
      (raw.topRows(bin_count - 2) + 2 * raw.middleRows(1, bin_count - 2) +
       raw.bottomRows(bin_count - 2)) /
      4;
  std::vector<float> noise_sigmas;
  for (auto column : smooth.colwise()) {
    const auto sample = column(Eigen::seq(0, Eigen::placeholders::last, 4));
    column -= median(std::vector<float>(sample.begin(), sample.end()));
    // Detections only add power, so values below the median are noise.
    noise_sigmas.push_back(std::sqrt(2 * column.min(0).square().mean()));
  }
  return smooth / std::max(median(std::move(noise_sigmas)), 1.F);
}

std::vector<Detection> detect_peaks(const RadarImage& image) {
  const Eigen::ArrayXXf power = compute_signal_to_noise(image);
  const Eigen::Index columns = power.cols();
  const Eigen::Index beam = std::max<Eigen::Index>(1, columns / 200);
  std::vector<Detection> detections;
  std::vector<Detection> peaks;
  for (Eigen::Index a = 0; a < columns; ++a) {
    const auto get_neighbour_power = [&](Eigen::Index r, Eigen::Index step) {
      return power(r, (a + columns + step) % columns);
    };
    const Eigen::Vector2f direction(std::cos(image.azimuths[a]), std::sin(image.azimuths[a]));
    peaks.clear();
    for (auto r = static_cast<Eigen::Index>(kMinRange / kBinMetres); r + 1 < power.rows(); ++r) {
      const float value = power(r, a);
      if (value < kThreshold || value < power(r - 1, a) || value <= power(r + 1, a)) continue;
      // Noise does not repeat in the next azimuth, and a detection does.
      if (std::max(get_neighbour_power(r, -1), get_neighbour_power(r, 1)) < kThreshold / 2)
        continue;
      if (value <
          kSideLobeRatio * std::max({get_neighbour_power(r, -beam), get_neighbour_power(r, -1),
                                     get_neighbour_power(r, 1), get_neighbour_power(r, beam)}))
        continue;
      peaks.push_back(
          {(static_cast<float>(r) + 0.5F) * kBinMetres * direction, value - kThreshold});
    }
    std::ranges::stable_sort(peaks, std::greater(), &Detection::weight);
    peaks.resize(std::min(peaks.size(), kPeaksPerAzimuth));
    detections.insert(detections.end(), peaks.begin(), peaks.end());
  }
  std::vector<float> excesses{0};
  for (const Detection& detection : detections) excesses.push_back(detection.weight);
  const float saturating_excess =
      std::max(quantile(std::move(excesses), kSaturatingQuantile), kMinSaturatingExcess);
  for (Detection& detection : detections)
    detection.weight = std::min(detection.weight / saturating_excess, 1.F);
  return detections;
}

FieldOfView estimate_fov(const std::vector<Detection>& detections) {
  std::vector<float> angles;
  angles.reserve(detections.size());
  for (const Detection& detection : detections)
    angles.push_back(std::atan2(detection.position.y(), detection.position.x()));
  std::ranges::sort(angles);
  // A gap may hold a hundredth of the detections: false alarms fall anywhere.
  const std::size_t outlier_count = 1 + angles.size() / 100;
  FieldOfView fov{.half_width = kPi};
  for (std::size_t i = 0; i < angles.size(); ++i) {
    const float gap = angles[(i + outlier_count) % angles.size()] - angles[i] +
                      (i + outlier_count >= angles.size() ? kTwoPi : 0);
    if (gap > kPi / 2 && kPi - gap / 2 < fov.half_width)
      fov = {angles[i] + gap / 2 + kPi, kPi - gap / 2};
  }
  return fov;
}

}  // namespace

void validate_radar_calibration(const RadarCalibration& calibration) {
  if (calibration.T_lidar_radar && !calibration.T_lidar_radar->matrix().allFinite())
    throw_error("RadarCalibration.T_lidar_radar must be finite");
  if (const double height = calibration.height_metres.value_or(0); !(height >= 0 && height <= 20))
    throw_error("RadarCalibration.height_metres must be from 0 to 20, got {}", height);
  if (const double fov = calibration.fov_degrees.value_or(360); !(fov >= 10 && fov <= 360))
    throw_error("RadarCalibration.fov_degrees must be from 10 to 360, got {}", fov);
}

bool resembles_radar(const Scan& points, bool has_doppler) {
  constexpr std::size_t kMaxDetectionCount = 10'000;
  // Half of a LiDAR's returns are nearer than this, since its rays diverge and meet the ground.
  constexpr float kMinMedianRangeMetres = 12;
  if (points.empty() || points.size() > kMaxDetectionCount) return false;
  if (has_doppler) return true;
  std::vector<Detection> detections;
  std::vector<float> ranges;
  for (const Point& point : points) {
    detections.push_back({{point.x, point.y}, 1});
    ranges.push_back(detections.back().position.norm());
  }
  return median(std::move(ranges)) > kMinMedianRangeMetres &&
         estimate_fov(detections).half_width < kPi / 2;
}

void validate_radar_scan(const RadarScan& scan) {
  validate_radar_calibration(scan.calibration);
  if (!scan.doppler.empty() && scan.doppler.size() != scan.detections.size()) {
    throw_error("RadarScan.doppler must be empty or have a value for each of {} detections, got {}",
                scan.detections.size(), scan.doppler.size());
  }
  if (scan.kind != RadarKind::kScanning) {
    if (scan.detections.empty()) throw_error("the radar scan has no detections");
    check_units(scan.detections);
    return;
  }
  const RadarImage& image = scan.image;
  if (!scan.detections.empty()) throw_error("a scanning radar gives an image, not detections");
  if (image.azimuths.size() < 16 || image.power.size() % image.azimuths.size() != 0 ||
      !std::ranges::all_of(image.azimuths, [](float angle) { return std::abs(angle) < 100; })) {
    throw_error(
        "a radar image needs at least 16 azimuths, in radians, and a row of power for each");
  }
  const std::size_t bin_count = image.power.size() / image.azimuths.size();
  const float max_range = image.metres_per_bin * static_cast<float>(bin_count);
  if (!(image.metres_per_bin <= 2 && max_range >= 20 && std::abs(image.first_range) <= 5)) {
    throw_error(
        "{} bins of {} m from {} m are not a radar's; the range resolution is in metres a bin",
        bin_count, image.metres_per_bin, image.first_range);
  }
}

Eigen::ArrayXXf resample_radar_image(const RadarImage& image, int bin_count, float range) {
  const auto source_bin_count =
      static_cast<std::ptrdiff_t>(image.power.size() / image.azimuths.size());
  std::vector<std::ptrdiff_t> edges(bin_count + 1);
  for (int i = 0; i <= bin_count; ++i) {
    const float metres = range * static_cast<float>(i) / static_cast<float>(bin_count);
    edges[i] = std::clamp<std::ptrdiff_t>(
        std::lround((metres - image.first_range) / image.metres_per_bin), 0, source_bin_count);
  }
  Eigen::ArrayXXf means = Eigen::ArrayXXf::Zero(bin_count, std::ssize(image.azimuths));
  for (Eigen::Index a = 0; a < means.cols(); ++a) {
    const auto row = image.power.begin() + a * source_bin_count;
    for (int i = 0; i < bin_count && edges[i] < source_bin_count; ++i) {
      const std::ptrdiff_t count = std::max<std::ptrdiff_t>(edges[i + 1] - edges[i], 1);
      means(i, a) = static_cast<float>(std::accumulate(row + edges[i], row + edges[i] + count, 0)) /
                    static_cast<float>(count);
    }
  }
  return means;
}

std::vector<Detection> extract_detections(const RadarScan& scan) {
  std::vector<Detection> detections =
      scan.kind == RadarKind::kScanning ? detect_peaks(scan.image) : std::vector<Detection>();
  const StaticDetections static_detections = find_static_detections(scan);
  for (const Point& point : static_detections.points) {
    const float height = std::clamp((point.z - kMinHeight) / (kMaxHeight - kMinHeight), 0.F, 1.F);
    detections.push_back(
        {{point.x, point.y}, scan.kind == RadarKind::k4d ? height : kPlanarWeight});
  }
  std::erase_if(detections, [](const Detection& detection) {
    return !(detection.position.norm() > kMinRange &&
             detection.position.norm() < kMaxRangeMetres - kVoxelSize && detection.weight >= 0);
  });
  return detections;
}

RadarView estimate_radar_view(const RadarScan& scan, const std::vector<Detection>& detections) {
  RadarView view{.kind = scan.kind, .fov = {.half_width = kPi}, .calibration = scan.calibration};
  if (const std::optional<double> degrees = scan.calibration.fov_degrees) {
    view.fov.half_width = static_cast<float>(*degrees) * kDegree / 2;
  } else {
    view.fov = estimate_fov(detections);
  }
  if (scan.kind != RadarKind::kScanning) return view;
  const std::vector<float>& azimuths = scan.image.azimuths;
  view.first_azimuth = azimuths[0];
  view.rotation_direction =
      std::copysign(1.F, std::sin(azimuths[azimuths.size() / 4] - azimuths[0]));
  return view;
}

Geometry create_radar_geometry(const std::vector<Detection>& detections) {
  constexpr auto kSide = static_cast<std::size_t>(2 * kMaxRangeMetres / kVoxelSize);
  std::vector<std::uint8_t> heights(kSide * kSide);
  Geometry geometry;
  for (const Detection& detection : detections) {
    const Eigen::Array2i cell =
        ((detection.position.array() + kMaxRangeMetres) / kVoxelSize).cast<int>();
    std::uint8_t& height = heights[cell.y() * kSide + cell.x()];
    // Further detections in a cell raise it too.
    const auto new_height = static_cast<std::uint8_t>(
        std::min(kMaxColumnHeight,
                 std::max(height + 1, 1 + static_cast<int>(detection.weight * kMaxColumnHeight))));
    for (; height < new_height; ++height) {
      geometry.non_ground.emplace_back(detection.position.x(), detection.position.y(),
                                       static_cast<float>(height + 1));
    }
  }
  return geometry;
}

}  // namespace polarloc
