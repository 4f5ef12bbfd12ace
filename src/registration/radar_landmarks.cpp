#include "registration/radar_landmarks.hpp"

#include <cmath>
#include <cstring>

#include "registration/radar_beam.hpp"

namespace polarloc {
namespace {

/// The radius of a neighbourhood, in cells. A row of them must fit in 8 bytes.
constexpr int kFineRadius = 3;
constexpr int kCoarseRadius = 2;

/// For each cell, how many are occupied around it, itself included.
std::vector<std::uint8_t> count_occupied_neighbours(const BevOccupancy& occupancy) {
  const int radius =
      occupancy.cell_metres < BevCorrelator::kCoarseCellMetres ? kFineRadius : kCoarseRadius;
  const auto side = static_cast<int>(2 * occupancy.max_range / occupancy.cell_metres) + 8;
  std::vector<std::uint8_t> occupied(static_cast<std::size_t>(side) * side);
  const auto get_corner = [&](const BevOccupancy::Cell& cell) {
    const Eigen::Array2i index =
        ((cell.position.array() + occupancy.max_range) / occupancy.cell_metres).cast<int>();
    return &occupied[index.y() * side + index.x()];
  };
  for (const BevOccupancy::Cell& cell : occupancy.cells)
    get_corner(cell)[radius * side + radius] = 1;
  std::vector<std::uint8_t> counts;
  counts.reserve(occupancy.cells.size());
  for (const BevOccupancy::Cell& cell : occupancy.cells) {
    std::uint64_t columns = 0;
    for (std::ptrdiff_t row = 0; row <= std::ptrdiff_t{2} * radius; ++row) {
      std::uint64_t bytes = 0;
      std::memcpy(&bytes, get_corner(cell) + row * side, sizeof(bytes));
      columns += bytes;
    }
    // Byte n of the product is the sum of bytes 0 to n.
    counts.push_back(static_cast<std::uint8_t>(columns * 0x0101010101010101 >> 16 * radius));
  }
  return counts;
}

}  // namespace

Landmarks create_landmarks(BevOccupancy occupancy, bool uses_weights) {
  const std::vector<std::uint8_t> counts = count_occupied_neighbours(occupancy);
  float energy = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    float& weight = occupancy.cells[i].weight;
    weight = (uses_weights ? weight / occupancy.max_weight : 1) / static_cast<float>(counts[i]);
    energy += weight;
  }
  for (BevOccupancy::Cell& cell : occupancy.cells) cell.weight = std::sqrt(cell.weight / energy);
  occupancy.max_weight = energy > 0 ? 1 / std::sqrt(energy) : 1;
  return {std::move(occupancy), std::sqrt(energy)};
}

// A limited field of view needs the full range. With 360 degrees, a shorter one is enough and
// faster.
LandmarkCorrelator::LandmarkCorrelator(const RadarView& radar, const Cloud& detections,
                                       float cell_metres)
    : radar_(radar),
      detections_(create_landmarks(
          {detections, cell_metres,
           radar.has_limited_fov() ? kMaxRangeMetres : BevOccupancy::kDefaultMaxRangeMetres},
          true)),
      correlator_(detections_) {}

Landmarks LandmarkCorrelator::extract_landmarks(const Cloud& non_ground, const PlanarFit& fit,
                                                float fov_margin) const {
  return create_landmarks({select_visible_points(radar_, non_ground, fit, fov_margin),
                           detections_.cell_metres, detections_.max_range},
                          false);
}

LandmarkFit LandmarkCorrelator::search(const Landmarks& place, const PlanarFit& initial_guess,
                                       int yaw_step_count) const {
  return add_raw_correlation(correlator_.search(place, initial_guess, yaw_step_count), place);
}

LandmarkFit LandmarkCorrelator::find_second_best_pose(const Landmarks& place, const PlanarFit& fit,
                                                      bool may_reverse) const {
  return add_raw_correlation(correlator_.find_second_best_pose(place, fit, may_reverse), place);
}

float LandmarkCorrelator::measure_noise(const Landmarks& place, const PlanarFit& fit) const {
  // The windows lie diagonally, and miss the ridge of a wall along either axis.
  const float offset = (kWindowSize / 2.F + 2) * detections_.cell_metres;
  float mean_square = 0;
  for (const float x : {-offset, offset}) {
    for (const float y : {-offset, offset}) {
      const Window window =
          correlator_.correlate(place, fit.yaw, fit.translation + Eigen::Vector2f(x, y));
      mean_square += Eigen::ArrayXf::Map(window.data(), std::ssize(window)).square().mean() / 4;
    }
  }
  return std::sqrt(mean_square) * detections_.weight_norm * place.weight_norm;
}

LandmarkFit LandmarkCorrelator::add_raw_correlation(const PlanarFit& fit,
                                                    const Landmarks& place) const {
  return {fit, fit.correlation * detections_.weight_norm * place.weight_norm};
}

}  // namespace polarloc
