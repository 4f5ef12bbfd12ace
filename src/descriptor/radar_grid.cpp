#include "descriptor/radar_grid.hpp"

#include <algorithm>

#include "core/angles.hpp"

namespace polarloc {
namespace {

Grid create_power_grid(const GridSpec& spec, const RadarImage& image) {
  const Eigen::ArrayXXf power = resample_radar_image(image, spec.rings, spec.range);
  Eigen::ArrayXXf sums = Eigen::ArrayXXf::Zero(spec.sectors, spec.rings);
  Eigen::ArrayXf counts = Eigen::ArrayXf::Zero(spec.sectors);
  for (Eigen::Index a = 0; a < power.cols(); ++a) {
    if (const std::optional<int> sector = spec.find_sector(image.azimuths[a])) {
      sums.row(*sector) += power.col(a).transpose();
      counts[*sector] += 1;
    }
  }
  sums.colwise() /= 255 * counts.max(1);
  return {sums.data(), sums.data() + sums.size()};
}

}  // namespace

Grid create_radar_grid(const GridSpec& spec, const RadarScan& scan,
                       const std::vector<Detection>& detections) {
  if (spec.kind == GridKind::kCounts) {
    return scan.kind == RadarKind::kScanning ? create_power_grid(spec, scan.image)
                                             : create_counts_grid(spec, scan.detections);
  }
  Grid grid(spec.size());
  for (const Detection& detection : detections) {
    const float revolutions =
        std::atan2(-detection.position.y(), -detection.position.x()) / kTwoPi + 0.5F;
    for (int band = 0; band < spec.get_channel_count(); ++band) {
      const float weight =
          std::min(4 * detection.weight + 0.4F - 1.1F * static_cast<float>(band), 1.F);
      if (weight > 0)
        add_to_band(spec, band, detection.position.norm(), revolutions, weight / 2, grid);
    }
  }
  for (float& cell : grid) cell = std::min(cell, 1.F);
  return grid;
}

}  // namespace polarloc
