#pragma once

#include <Eigen/Geometry>
#include <array>
#include <cstdint>
#include <span>

/// The vector loops of retrieval and planar search, dispatched at run time.
namespace polarloc {

/// out[i] = query . the query.size() values from rows[i * stride].
void dot_rows(std::span<const float> query, const float* rows, std::size_t stride,
              std::span<float> out);

/// The same for contiguous rows. No sum may overflow 32 bits.
void dot_int16_rows(std::span<const std::int16_t> query, const std::int16_t* rows,
                    std::span<std::int32_t> out);

inline constexpr int kWindowSize = 16;
using Window = std::array<float, static_cast<std::size_t>(kWindowSize) * kWindowSize>;

struct WeightedCell {
  Eigen::Vector2f position;
  float weight;
};

/// The weighted sum of the windows that begin at `T_image_cells * position`, in a square image.
/// Windows that cross its border are skipped. Weights are quantised to 1 part in 500 of
/// `max_weight`.
Window sum_windows(const std::int16_t* image, int side, std::span<const WeightedCell> cells,
                   float max_weight, const Eigen::Affine2f& T_image_cells);

inline constexpr int kBitWindowSize = 56;
/// Each row has 8 spare values at its end.
using BitWindowSums = std::array<std::array<std::uint16_t, 64>, kBitWindowSize>;

/// The sum of the square windows of a bit image that begin at each of `corners`, which are bit
/// indices. 8 bytes after the last window must be readable.
BitWindowSums sum_bit_windows(const std::uint8_t* bits, std::size_t row_bytes,
                              std::span<const std::uint32_t> corners);

}  // namespace polarloc
