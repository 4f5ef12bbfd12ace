#include "descriptor/transformer_kernels.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "descriptor/transformer_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/aligned_allocator.h>
#include <hwy/contrib/algo/transform-inl.h>
#include <hwy/contrib/math/fast_math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace polarloc::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 16> kF;
constexpr hn::RebindToSigned<decltype(kF)> kI;
constexpr hn::Repartition<std::int16_t, decltype(kF)> kShorts;
using Vec = hn::Vec<decltype(kF)>;
using Ints = hn::Vec<decltype(kI)>;
/// A tile has this many vectors in a row, with a lane for each query.
constexpr std::size_t kVectors = 2;
/// Rows of a tile that are summed at once. With `kVectors`, they fill AVX2's registers.
constexpr std::size_t kRows = 6;

// Attention multiplies in 16 bits, which is twice as fast as in float. Each 32-bit value is a pair:
// one term from the first half of the axis that is summed over, and one from the second.

struct Matrix {
  const std::int32_t* first;
  std::size_t rows, row_stride;
  std::size_t columns, column_stride;
};

/// The largest factors of which `terms` products sum within 32 bits.
float compute_max_factor(std::size_t terms) {
  return std::floor(32'767 / std::sqrt(std::ceil(static_cast<float>(terms) / 2)));
}

/// The factor that makes the largest of the values `largest`.
float compute_gain(float largest, std::span<const float> values) {
  Vec top = hn::Set(kF, 1e-9F);
  hn::Foreach(kF, values.data(), values.size(), top,
              [&](auto, Vec x) HWY_ATTR { top = hn::Max(top, hn::Abs(x)); });
  return largest / hn::ReduceMax(kF, top);
}

HWY_INLINE Ints pack_pair(Vec low, Vec high, float gain) {
  const auto whole = [&](Vec x) HWY_ATTR { return hn::NearestInt(hn::Mul(x, hn::Set(kF, gain))); };
  return hn::Or(hn::And(whole(low), hn::Set(kI, 0xFFFF)), hn::ShiftLeft<16>(whole(high)));
}

/// Pairs the first `half` values with the rest. `out` must have room for a further vector.
HWY_INLINE void pack(std::span<const float> values, std::size_t half, float gain,
                     std::int32_t* out) {
  for (std::size_t i = 0; i < half; i += hn::Lanes(kF)) {
    const std::span high = values.subspan(std::min(half + i, values.size()));
    hn::StoreU(pack_pair(hn::LoadN(kF, &values[i], half - i),
                         hn::LoadN(kF, high.data(), high.size()), gain),
               kI, out + i);
  }
}

HWY_INLINE Ints add_products(Ints a, Ints b, Ints sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
  return hn::SatWidenMulPairwiseAccumulate(kI, hn::BitCast(kShorts, a), hn::BitCast(kShorts, b),
                                           sum);
#else
  return hn::Add(sum,
                 hn::WidenMulPairwiseAdd(kI, hn::BitCast(kShorts, a), hn::BitCast(kShorts, b)));
#endif
}

/// out = left * tile. `out` must have room for a multiple of `kRows` rows. Inlined, it would lose
/// registers to its caller.
HWY_NOINLINE void multiply(const Matrix& left, const std::int32_t* tile, std::int32_t* out) {
  const std::size_t lanes = hn::Lanes(kF);
  for (std::size_t row = 0; row < left.rows; row += kRows) {
    std::array<const std::int32_t*, kRows> from{};
    for (std::size_t i = 0; i < kRows; ++i)
      from[i] = left.first + std::min(row + i, left.rows - 1) * left.row_stride;
    Ints a0 = hn::Zero(kI), a1 = a0, b0 = a0, b1 = a0, c0 = a0, c1 = a0;
    Ints d0 = a0, d1 = a0, e0 = a0, e1 = a0, f0 = a0, f1 = a0;
    const auto each_row = [&](const auto& visit) HWY_ATTR {
      visit(0, a0, a1), visit(1, b0, b1), visit(2, c0, c1);
      visit(3, d0, d1), visit(4, e0, e1), visit(5, f0, f1);
    };
    for (std::size_t k = 0; k < left.columns; ++k) {
      const std::int32_t* const line = tile + k * kVectors * lanes;
      const Ints x = hn::Load(kI, line), y = hn::Load(kI, line + lanes);
      each_row([&](std::size_t i, Ints& first, Ints& second) HWY_ATTR {
        const Ints factor = hn::Set(kI, from[i][k * left.column_stride]);
        first = add_products(factor, x, first);
        second = add_products(factor, y, second);
      });
    }
    each_row([&](std::size_t i, Ints first, Ints second) HWY_ATTR {
      hn::Store(first, kI, out + (row + i) * kVectors * lanes);
      hn::Store(second, kI, out + (row + i) * kVectors * lanes + lanes);
    });
  }
}

/// Turns one vector's column of products into pairs of weights of up to `largest`, and returns
/// their sum. Key j's logit is its product times `unit`, and its biases begin at `biases - j`.
HWY_INLINE Vec exponentiate(const std::int32_t* products, std::size_t keys, float unit,
                            const float* biases, float largest, std::int32_t* weights) {
  const std::size_t pitch = kVectors * hn::Lanes(kF);
  const auto logit = [&](std::size_t j) HWY_ATTR {
    return hn::MulAdd(hn::ConvertTo(kF, hn::Load(kI, products + j * pitch)), hn::Set(kF, unit),
                      hn::LoadU(kF, biases - j));
  };
  Vec highest = logit(0);
  for (std::size_t j = 1; j < keys; ++j) highest = hn::Max(highest, logit(j));
  const auto share = [&](std::size_t j) HWY_ATTR {
    return j < keys ? hn::FastExpMinusOrZero(kF, hn::Sub(logit(j), highest)) : hn::Zero(kF);
  };
  Ints sum = hn::Zero(kI);
  for (std::size_t half = (keys + 1) / 2, j = 0; j < half; ++j) {
    const Ints pair = pack_pair(share(j), share(j + half), largest);
    hn::Store(pair, kI, weights + j * pitch);
    sum = add_products(pair, hn::Set(kI, 0x10001), sum);
  }
  return hn::ConvertTo(kF, sum);
}

void circular_attention(const AttentionSizes& sizes, const AttentionOperands& in, float* outputs) {
  const auto [tokens, heads, depth] = sizes;
  const std::size_t width = heads * depth;
  const std::size_t pitch = kVectors * hn::Lanes(kF);
  const std::size_t half_depth = (depth + 1) / 2, half_tokens = (tokens + 1) / 2;
  const float query_gain = compute_gain(compute_max_factor(depth), {in.queries, tokens * width});
  const float key_gain = compute_gain(compute_max_factor(depth), {in.keys, tokens * width});
  const float value_gain = compute_gain(compute_max_factor(tokens), {in.values, tokens * width});
  const float unit = 1 / (query_gain * key_gain * std::sqrt(static_cast<float>(depth)));

  std::vector<std::int32_t> values(half_tokens * width + pitch);
  pack({in.values, tokens * width}, half_tokens * width, value_gain, values.data());
  std::vector<std::int32_t> keys(tokens * half_depth + pitch), query(half_depth + pitch);
  hwy::AlignedVector<std::int32_t> tile(std::max(half_depth, half_tokens) * pitch);
  hwy::AlignedVector<std::int32_t> products((std::max(tokens, depth) + kRows) * pitch);
  std::vector<float> backwards(2 * tokens + pitch), factors(pitch);
  for (std::size_t head = 0; head < heads; ++head) {
    for (std::size_t i = 0; i < tokens; ++i) {
      backwards[i] = backwards[tokens + i] = in.biases[head * tokens + (i == 0 ? 0 : tokens - i)];
      pack({in.keys + i * width + head * depth, depth}, half_depth, key_gain,
           &keys[i * half_depth]);
    }
    for (std::size_t first = 0; first < tokens; first += pitch) {
      const std::size_t count = std::min(pitch, tokens - first);
      const std::size_t corner = first * width + head * depth;
      for (std::size_t i = 0; i < count; ++i) {
        pack({in.queries + corner + i * width, depth}, half_depth, query_gain, query.data());
        for (std::size_t d = 0; d < half_depth; ++d) tile[d * pitch + i] = query[d];
      }
      multiply({keys.data(), tokens, half_depth, half_depth, 1}, tile.data(), products.data());
      for (std::size_t i = 0; i < pitch; i += hn::Lanes(kF)) {
        const Vec sum = exponentiate(&products[i], tokens, unit, &backwards[tokens + first + i],
                                     compute_max_factor(tokens), &tile[i]);
        hn::StoreU(hn::Div(hn::Set(kF, 1 / value_gain), sum), kF, &factors[i]);
      }
      multiply({&values[head * depth], depth, 1, half_tokens, width}, tile.data(), products.data());
      for (std::size_t i = 0; i < count; ++i) {
        for (std::size_t d = 0; d < depth; ++d)
          outputs[corner + i * width + d] =
              factors[i] * static_cast<float>(products[d * pitch + i]);
      }
    }
  }
}

}  // namespace
}  // namespace polarloc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polarloc {

HWY_EXPORT(circular_attention);

void circular_attention(const AttentionSizes& sizes, const AttentionOperands& operands,
                        float* outputs) {
  HWY_DYNAMIC_DISPATCH(circular_attention)(sizes, operands, outputs);
}

}  // namespace polarloc
#endif
