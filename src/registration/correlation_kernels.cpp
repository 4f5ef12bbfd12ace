#include "registration/correlation_kernels.hpp"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "registration/correlation_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/dot/dot-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace polarloc::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, kWindowSize> kF;

constexpr hn::CappedTag<std::int16_t, kWindowSize> kShorts;

/// Four rows at a time share each load of the query.
void dot_rows(std::span<const float> query, const float* rows, std::size_t stride,
              std::span<float> out) {
  const std::size_t lanes = hn::Lanes(kF);
  std::size_t i = 0;
  for (; query.size() % lanes == 0 && i + 4 <= out.size(); i += 4) {
    auto a = hn::Zero(kF), b = a, c = a, d = a;
    for (std::size_t j = 0; j < query.size(); j += lanes) {
      const auto values = hn::LoadU(kF, &query[j]);
      const float* row = rows + i * stride + j;
      a = hn::MulAdd(values, hn::LoadU(kF, row), a);
      b = hn::MulAdd(values, hn::LoadU(kF, row + stride), b);
      c = hn::MulAdd(values, hn::LoadU(kF, row + 2 * stride), c);
      d = hn::MulAdd(values, hn::LoadU(kF, row + 3 * stride), d);
    }
    out[i] = hn::ReduceSum(kF, a);
    out[i + 1] = hn::ReduceSum(kF, b);
    out[i + 2] = hn::ReduceSum(kF, c);
    out[i + 3] = hn::ReduceSum(kF, d);
  }
  for (; i < out.size(); ++i)
    out[i] = hn::Dot::Compute<0>(kF, query.data(), rows + i * stride, query.size());
}

void dot_int16_rows(std::span<const std::int16_t> query, const std::int16_t* rows,
                    std::span<std::int32_t> out) {
  for (std::size_t i = 0; i < out.size(); ++i) {
    out[i] = hn::Dot::Compute<0>(hn::ScalableTag<std::int16_t>(), query.data(),
                                 rows + i * query.size(), query.size());
  }
}

/// Cells are summed in 16 bits this many at a time, so each may add a 64th of the range.
constexpr std::size_t kBatchSize = 64;
static_assert(sizeof(WeightedCell) == 3 * sizeof(float));
constexpr float kMaxQuantisedWeight = 511;

struct Batch {
  std::array<std::int32_t, kBatchSize> offsets;
  std::array<std::int16_t, kBatchSize> weights;
  std::size_t size;
};

/// Eight rows at a time, so that the sums stay in registers.
HWY_INLINE void add_batch(const std::int16_t* image, std::size_t pitch, const Batch& batch,
                          float* out) {
  constexpr std::size_t kSide = kWindowSize;
  std::array<std::int16_t, kSide * kSide> sums;
  for (std::size_t row = 0; row < kSide; row += 8) {
    for (std::size_t column = 0; column < kSide; column += hn::Lanes(kShorts)) {
      auto a = hn::Zero(kShorts), b = a, c = a, d = a, e = a, f = a, g = a, h = a;
      for (std::size_t i = 0; i < batch.size; ++i) {
        const std::int16_t* pixels = image + row * pitch + column + batch.offsets[i];
        const auto weight = hn::Set(kShorts, batch.weights[i]);
        for (auto* sum : {&a, &b, &c, &d, &e, &f, &g, &h}) {
          *sum = hn::Add(*sum, hn::MulFixedPoint15(weight, hn::LoadU(kShorts, pixels)));
          pixels += pitch;
        }
      }
      std::size_t at = row * kSide + column;
      for (const auto* sum : {&a, &b, &c, &d, &e, &f, &g, &h}) {
        hn::StoreU(*sum, kShorts, &sums[at]);
        at += kSide;
      }
    }
  }
  for (std::size_t i = 0; i < sums.size(); ++i) out[i] += static_cast<float>(sums[i]);
}

void sum_windows(const std::int16_t* image, int side, std::span<const WeightedCell> cells,
                 float max_weight, const float* pose, Window& out) {
  constexpr hn::RebindToSigned<decltype(kF)> kInts;
  constexpr hn::Rebind<std::int16_t, decltype(kF)> kNarrow;
  const float scale = kMaxQuantisedWeight / max_weight;
  std::array<WeightedCell, kBatchSize> padded_batch;
  for (Batch batch; !cells.empty(); cells = cells.subspan(batch.size)) {
    batch.size = std::min(kBatchSize, cells.size());
    if (batch.size < kBatchSize)
      std::fill(std::ranges::copy(cells, padded_batch.begin()).out, padded_batch.end(), cells[0]);
    const WeightedCell* const full_batch =
        batch.size < kBatchSize ? padded_batch.data() : cells.data();
    for (std::size_t i = 0; i < batch.size; i += hn::Lanes(kF)) {
      hn::Vec<decltype(kF)> x, y, weight;
      hn::LoadInterleaved3(kF, full_batch[i].position.data(), x, y, weight);
      const auto pixel = [&](int axis) HWY_ATTR {
        return hn::ConvertTo(kInts, hn::MulAdd(hn::Set(kF, pose[axis]), x,
                                               hn::MulAdd(hn::Set(kF, pose[3 + axis]), y,
                                                          hn::Set(kF, pose[6 + axis]))));
      };
      const auto column = pixel(0), row = pixel(1);
      const auto inside = hn::And(hn::Ge(hn::Min(column, row), hn::Zero(kInts)),
                                  hn::Le(hn::Max(column, row), hn::Set(kInts, side - kWindowSize)));
      hn::StoreU(hn::IfThenElseZero(inside, hn::MulAdd(row, hn::Set(kInts, side), column)), kInts,
                 &batch.offsets[i]);
      hn::StoreU(
          hn::DemoteTo(kNarrow, hn::IfThenElseZero(
                                    inside, hn::NearestInt(hn::Mul(weight, hn::Set(kF, scale))))),
          kNarrow, &batch.weights[i]);
    }
    add_batch(image, side, batch, out.data());
  }
  for (float& sum : out) sum *= 32768 / scale;
}

void sum_bit_windows(const std::uint8_t* bits, std::size_t row_bytes,
                     std::span<const std::uint32_t> corners, BitWindowSums& sums) {
  constexpr hn::CappedTag<std::uint8_t, 64> kBytes;
  for (std::size_t first = 0; first < corners.size(); first += UINT8_MAX) {
    const auto batch =
        corners.subspan(first, std::min<std::size_t>(UINT8_MAX, corners.size() - first));
    HWY_ALIGN std::array<std::array<std::uint8_t, 64>, kBitWindowSize> counts{};
    for (const std::uint32_t corner : batch) {
      for (std::size_t row = 0; row < kBitWindowSize; ++row) {
        std::uint64_t word = 0;
        std::memcpy(&word, bits + corner / 8 + row * row_bytes, sizeof(word));
        word >>= corner % 8;
        for (std::size_t column = 0; column < 64; column += hn::Lanes(kBytes)) {
          const std::uint64_t lane_bits = word >> column;
          const auto mask =
              hn::LoadMaskBits(kBytes, reinterpret_cast<const std::uint8_t*>(&lane_bits));
          std::uint8_t* const lanes = &counts[row][column];
          hn::Store(hn::Sub(hn::Load(kBytes, lanes), hn::VecFromMask(kBytes, mask)), kBytes, lanes);
        }
      }
    }
    for (std::size_t row = 0; row < kBitWindowSize; ++row) {
      for (std::size_t column = 0; column < 64; ++column) sums[row][column] += counts[row][column];
    }
  }
}

}  // namespace
}  // namespace polarloc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polarloc {

HWY_EXPORT(dot_rows);
HWY_EXPORT(dot_int16_rows);
HWY_EXPORT(sum_windows);
HWY_EXPORT(sum_bit_windows);

BitWindowSums sum_bit_windows(const std::uint8_t* bits, std::size_t row_bytes,
                              std::span<const std::uint32_t> corners) {
  BitWindowSums sums{};
  HWY_DYNAMIC_DISPATCH(sum_bit_windows)(bits, row_bytes, corners, sums);
  return sums;
}

void dot_rows(std::span<const float> query, const float* rows, std::size_t stride,
              std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(dot_rows)(query, rows, stride, out);
}

void dot_int16_rows(std::span<const std::int16_t> query, const std::int16_t* rows,
                    std::span<std::int32_t> out) {
  HWY_DYNAMIC_DISPATCH(dot_int16_rows)(query, rows, out);
}

Window sum_windows(const std::int16_t* image, int side, std::span<const WeightedCell> cells,
                   float max_weight, const Eigen::Affine2f& T_image_cells) {
  Window sums{};
  HWY_DYNAMIC_DISPATCH(sum_windows)(image, side, cells, max_weight, T_image_cells.data(), sums);
  return sums;
}

}  // namespace polarloc
#endif
