#include "registration/neighbour_kernels.hpp"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "registration/neighbour_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace polarloc::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, kMaxOverrunCount> kF;
constexpr hn::RebindToUnsigned<decltype(kF)> kKeys;

/// The minimum of the keys from `floor` up, or `UINT32_MAX`. Subtracting `floor` wraps the lower
/// keys around.
HWY_INLINE std::uint32_t find_min_key(std::uint32_t floor, std::span<const std::uint32_t> keys) {
  auto min_keys = hn::Set(kKeys, UINT32_MAX - floor);
  for (std::size_t i = 0; i < keys.size(); i += hn::Lanes(kKeys))
    min_keys = hn::Min(min_keys, hn::Sub(hn::LoadU(kKeys, &keys[i]), hn::Set(kKeys, floor)));
  return hn::ReduceMin(kKeys, min_keys) + floor;
}

// A key is a squared distance with its point's index in the lowest bits. Keys sort as distances
// do, and a point that two runs reach has the same key in both.
std::size_t find_nearest(const std::array<std::span<const float>, 3>& axes,
                         std::span<const Run> runs, const float* centre, float radius,
                         std::uint32_t* keys, std::span<std::uint32_t> indices) {
  const std::uint32_t index_mask = std::bit_ceil(axes[0].size()) - 1;
  const float *const xs = axes[0].data(), *const ys = axes[1].data(), *const zs = axes[2].data();
  const auto x = hn::Set(kF, centre[0]), y = hn::Set(kF, centre[1]), z = hn::Set(kF, centre[2]);
  std::size_t size = 0;
  auto min_keys = hn::Set(kKeys, UINT32_MAX);
  for (const auto [first, end] : runs) {
    for (std::uint32_t i = first; i < end; i += hn::Lanes(kF), size += hn::Lanes(kF)) {
      const auto dx = hn::Sub(hn::LoadU(kF, xs + i), x);
      const auto dy = hn::Sub(hn::LoadU(kF, ys + i), y);
      const auto dz = hn::Sub(hn::LoadU(kF, zs + i), z);
      const auto square = hn::MulAdd(dx, dx, hn::MulAdd(dy, dy, hn::Mul(dz, dz)));
      const auto key = hn::BitwiseIfThenElse(hn::Set(kKeys, index_mask), hn::Iota(kKeys, i),
                                             hn::BitCast(kKeys, square));
      min_keys = hn::Min(min_keys, key);
      hn::StoreU(key, kKeys, keys + size);
    }
  }
  const std::uint32_t limit = std::bit_cast<std::uint32_t>(radius * radius) | index_mask;
  std::uint32_t key = 0;
  for (std::size_t count = 0; count < indices.size(); ++count) {
    key = count == 0 ? hn::ReduceMin(kKeys, min_keys) : find_min_key(key + 1, {keys, size});
    if (key > limit) return count;
    indices[count] = key & index_mask;
  }
  return indices.size();
}

}  // namespace
}  // namespace polarloc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polarloc {

HWY_EXPORT(find_nearest);

std::size_t find_nearest(const std::array<std::span<const float>, 3>& axes,
                         std::span<const Run> runs, const Eigen::Vector3f& centre, float radius,
                         std::uint32_t* keys, std::span<std::uint32_t> indices) {
  return HWY_DYNAMIC_DISPATCH(find_nearest)(axes, runs, centre.data(), radius, keys, indices);
}

}  // namespace polarloc
#endif
