#include "registration/bev_correlation.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/angles.hpp"
#include "preprocess/point_kernels.hpp"

namespace polarloc {
namespace {

constexpr float kLeverArmMetres = 24;
constexpr float kMinPeakSeparationMetres = 2;
/// Covers the error of a yaw from azimuth features, about 7 degrees.
constexpr int kCoarseYawStepCount = 3;
/// A cell's weight grows with its point count up to this many, so walls and poles outweigh clutter.
constexpr float kSaturatingPointCount = 6;
/// Pixels around the image, so that every window that touches structure is inside it.
constexpr int kBorder = kWindowSize;

constexpr int kKernelRadius = 4;
constexpr int kKernelSide = 2 * kKernelRadius + 1;
using BandPassKernel = Eigen::Array<float, kKernelSide, kKernelSide>;

/// A difference of Gaussians, with zero sum and a peak of 1.
const BandPassKernel& get_band_pass_kernel() {
  static const BandPassKernel kernel = [] {
    const auto gaussian = [](float sigma) -> BandPassKernel {
      const Eigen::Vector<float, kKernelSide> line =
          (Eigen::Array<float, kKernelSide, 1>::LinSpaced(-kKernelRadius, kKernelRadius).square() /
           (-2 * sigma * sigma))
              .exp();
      return (line * line.transpose()).array() / (line.sum() * line.sum());
    };
    const BandPassKernel difference = gaussian(0.7F) - gaussian(2);
    return BandPassKernel(difference / difference.maxCoeff());
  }();
  return kernel;
}

/// Of the window's entry `i`, in cells from its centre.
Eigen::Vector2f get_window_offset(std::ptrdiff_t i) {
  const std::ptrdiff_t row = i / kWindowSize;
  return Eigen::Vector2f(i % kWindowSize, row).array() - kWindowSize / 2;
}

struct Peak {
  float value = 0;
  Eigen::Vector2f offset = Eigen::Vector2f::Zero();
};

/// The highest entry that is further than `min_distance` cells from `excluded_offset`.
Peak find_peak(const Window& window,
               const Eigen::Vector2f& excluded_offset = Eigen::Vector2f::Zero(),
               float min_distance = -1) {
  Peak peak;
  for (std::ptrdiff_t i = 0; i < std::ssize(window); ++i) {
    if (window[i] > peak.value && (get_window_offset(i) - excluded_offset).norm() > min_distance)
      peak = {window[i], get_window_offset(i)};
  }
  return peak;
}

}  // namespace

BevOccupancy::BevOccupancy(const Cloud& points, float cell_size, float range)
    : cell_metres(cell_size), max_range(range) {
  // One addition counts a point, and sums its x and y within the cell in 256ths.
  constexpr unsigned kFieldBits = 24;
  constexpr std::uint64_t kMask = (1U << kFieldBits) - 1;
  const int side = static_cast<int>(2 * range / cell_metres) + 1;
  thread_local std::vector<std::uint64_t> scratch;
  scratch.resize(std::max<std::size_t>(scratch.size(), side * side + 1));
  std::uint64_t* const sums = &scratch[-kOutside];
  sums[kOutside] = 1;
  std::vector<std::int32_t> occupied_cells;
  occupied_cells.reserve(points.size());
  ChunkArray<std::int32_t> indices;
  ChunkArray<std::int32_t> offsets;
  ChunkArray<std::int32_t> new_cells;
  for (std::size_t first = 0; first < points.size(); first += kChunkSize) {
    const std::size_t count = std::min(kChunkSize, points.size() - first);
    compute_planar_cells(std::span(points).subspan(first, count), range, cell_metres, side, indices,
                         offsets);
    // Whether a cell is new is unpredictable, so each is stored, and retained if it is.
    std::size_t new_count = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint64_t offset = static_cast<std::uint32_t>(offsets[i]);
      const std::uint64_t sum = sums[indices[i]];
      sums[indices[i]] =
          sum + (std::uint64_t{1} << 2 * kFieldBits | offset >> 16 << kFieldBits | (offset & 255));
      new_cells[new_count] = indices[i];
      new_count += sum == 0 ? 1 : 0;
    }
    occupied_cells.insert(occupied_cells.end(), new_cells.data(), new_cells.data() + new_count);
  }

  const float max_point_count = kSaturatingPointCount * cell_metres / kVoxelSize;
  const float inverse_side = 1 / static_cast<float>(side);
  float energy = 0;
  cells.resize(occupied_cells.size());
  for (std::size_t i = 0; i < occupied_cells.size(); ++i) {
    const auto y = static_cast<int>((static_cast<float>(occupied_cells[i]) + 0.5F) * inverse_side);
    const int x = occupied_cells[i] - y * side;
    const std::uint64_t sum = std::exchange(sums[occupied_cells[i]], 0);
    const auto point_count = static_cast<float>(static_cast<int>(sum >> 2 * kFieldBits));
    const Eigen::Array2f offset_sum(static_cast<int>(sum & kMask),
                                    static_cast<int>(sum >> kFieldBits & kMask));
    cells[i] = {
        (Eigen::Array2f(x, y) + (offset_sum / point_count + 0.5F) / 256) * cell_metres - range,
        std::min(point_count, max_point_count)};
    energy += cells[i].weight;
  }
  for (Cell& cell : cells) cell.weight = std::sqrt(cell.weight / energy);
  max_weight = std::sqrt(max_point_count / std::max(energy, 1.F));
}

Eigen::Isometry3f PlanarFit::T_query_place() const {
  Eigen::Isometry3f pose = Eigen::Isometry3f::Identity();
  pose.linear().topLeftCorner<2, 2>() = Eigen::Rotation2Df(yaw).matrix();
  pose.translation().head<2>() = translation;
  return pose;
}

PlanarFit to_planar_fit(const Eigen::Isometry3f& T_query_place) {
  return {.yaw = std::atan2(T_query_place(1, 0), T_query_place(0, 0)),
          .translation = T_query_place.translation().head<2>()};
}

BevCorrelator::BevCorrelator(const BevOccupancy& query)
    : cell_metres_(query.cell_metres),
      max_range_(query.max_range),
      side_(static_cast<int>(2 * max_range_ / cell_metres_) + 2 * kBorder),
      image_(static_cast<std::size_t>(side_) * side_) {
  thread_local std::vector<float> scratch;
  scratch.assign(image_.size(), 0);
  auto image = Eigen::ArrayXXf::Map(scratch.data(), side_, side_);
  const BandPassKernel& kernel = get_band_pass_kernel();
  for (const BevOccupancy::Cell& cell : query.cells) {
    const Eigen::Array2i first =
        ((cell.position.array() + max_range_) / cell_metres_).cast<int>() + kBorder - kKernelRadius;
    image.block<kKernelSide, kKernelSide>(first.x(), first.y()) += cell.weight * kernel;
  }
  quantisation_step_ = std::max(image.abs().maxCoeff(), 1e-6F) / 32'000;
  std::ranges::transform(std::span(image.data(), image_.size()), image_.begin(),
                         [scale = 1 / quantisation_step_](float pixel) {
                           return static_cast<std::int16_t>(pixel * scale);
                         });
}

Window BevCorrelator::correlate(const BevOccupancy& place, float yaw,
                                const Eigen::Vector2f& translation) const {
  const Eigen::Vector2f origin =
      (translation.array() + max_range_) / cell_metres_ + (kBorder - kWindowSize / 2);
  Window window = sum_windows(
      image_.data(), side_, place.cells, place.max_weight,
      Eigen::Translation2f(origin) * Eigen::Rotation2Df(yaw) * Eigen::Scaling(1 / cell_metres_));
  for (float& sum : window) sum *= quantisation_step_;
  return window;
}

PlanarFit BevCorrelator::search(const BevOccupancy& place, const PlanarFit& initial_guess,
                                int yaw_step_count) const {
  PlanarFit best;
  for (int step = -yaw_step_count; step <= yaw_step_count; ++step) {
    const float yaw = initial_guess.yaw +
                      static_cast<float>(step) * cell_metres_ /
                          (kLeverArmMetres * max_range_ / BevOccupancy::kDefaultMaxRangeMetres);
    const Window window = correlate(place, yaw, initial_guess.translation);
    if (std::max(Eigen::ArrayXf::Map(window.data(), std::ssize(window)).maxCoeff(), 0.F) <=
        best.correlation)
      continue;
    const Peak peak = find_peak(window);
    best = {.yaw = yaw,
            .translation = initial_guess.translation + cell_metres_ * peak.offset,
            .correlation = peak.value,
            .second_best_correlation =
                find_peak(window, peak.offset, kMinPeakSeparationMetres / cell_metres_).value};
  }
  return best;
}

PlanarFit BevCorrelator::search(const BevOccupancy& place, std::span<const float> yaws) const {
  PlanarFit best;
  for (const float yaw : yaws) {
    const PlanarFit fit = search(place, {.yaw = yaw}, kCoarseYawStepCount);
    if (fit.correlation > best.correlation) best = fit;
  }
  return best;
}

PlanarFit BevCorrelator::correlate_pose(const BevOccupancy& place,
                                        const Eigen::Isometry3f& T_query_place) const {
  PlanarFit fit = to_planar_fit(T_query_place);
  const Window window = correlate(place, fit.yaw, fit.translation);
  fit.correlation = Eigen::Array<float, kWindowSize, kWindowSize>::Map(window.data())
                        .block<3, 3>(kWindowSize / 2 - 1, kWindowSize / 2 - 1)
                        .maxCoeff();
  return fit;
}

PlanarFit BevCorrelator::find_second_best_pose(const BevOccupancy& place, const PlanarFit& fit,
                                               bool may_reverse) const {
  PlanarFit best;
  for (const bool is_reversed : {false, true}) {
    if (is_reversed && !may_reverse) break;
    const float yaw = fit.yaw + (is_reversed ? kPi : 0);
    for (const int row : {-kWindowSize, 0, kWindowSize}) {
      for (const int column : {-kWindowSize, 0, kWindowSize}) {
        const Eigen::Vector2f offset(column, row);
        const Eigen::Vector2f translation = fit.translation + cell_metres_ * offset;
        const Peak peak = find_peak(correlate(place, yaw, translation), -offset,
                                    is_reversed ? -1 : kMinPeakSeparationMetres / cell_metres_);
        if (peak.value > best.correlation)
          best = {yaw, translation + cell_metres_ * peak.offset, peak.value};
      }
    }
  }
  return best;
}

}  // namespace polarloc
