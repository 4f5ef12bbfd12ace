#include "registration/signature_kernels.hpp"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "registration/signature_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace polarloc::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

void correlate_spectra(const float* query, const std::int8_t* place, std::size_t ring_count,
                       const float* inverse_transform, float* correlations) {
  constexpr std::size_t kSize = 64;
  constexpr hn::CappedTag<float, 16> kFloats;
  constexpr hn::RebindToSigned<decltype(kFloats)> kInts;
  constexpr hn::Rebind<std::int8_t, decltype(kFloats)> kBytes;
  const std::size_t lanes = hn::Lanes(kFloats);
  const auto load_place = [&](std::size_t i) HWY_ATTR {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(kBytes, place + i)));
  };
  // conj(query) * place. Four independent sums hide the latency of an addition.
  std::array<float, kSize> product;
  for (std::size_t first = 0; first < kSize / 2; first += lanes) {
    auto a = hn::Zero(kFloats), b = a, c = a, d = a;
    for (std::size_t i = first; i < ring_count * kSize; i += kSize) {
      const auto real = load_place(i), imaginary = load_place(i + kSize / 2);
      const auto query_real = hn::LoadU(kFloats, query + i),
                 query_imaginary = hn::LoadU(kFloats, query + i + kSize / 2);
      a = hn::MulAdd(query_real, real, a);
      b = hn::MulAdd(query_imaginary, imaginary, b);
      c = hn::MulAdd(query_real, imaginary, c);
      d = hn::MulAdd(query_imaginary, real, d);
    }
    hn::StoreU(hn::Add(a, b), kFloats, &product[first]);
    hn::StoreU(hn::Sub(c, d), kFloats, &product[first + kSize / 2]);
  }
  for (std::size_t first = 0; first < kSize; first += 4 * lanes) {
    auto a = hn::Zero(kFloats), b = a, c = a, d = a;
    for (std::size_t k = 0; k < kSize; ++k) {
      const float* column = inverse_transform + k * kSize + first;
      for (auto* sum : {&a, &b, &c, &d}) {
        *sum = hn::MulAdd(hn::Set(kFloats, product[k]), hn::LoadU(kFloats, column), *sum);
        column += lanes;
      }
    }
    for (const auto* sum : {&a, &b, &c, &d}) {
      hn::StoreU(*sum, kFloats, correlations);
      correlations += lanes;
    }
  }
}

}  // namespace
}  // namespace polarloc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polarloc {

HWY_EXPORT(correlate_spectra);

void correlate_spectra(const float* query, const std::int8_t* place, std::size_t ring_count,
                       const float* inverse_transform, float* correlations) {
  HWY_DYNAMIC_DISPATCH(correlate_spectra)(query, place, ring_count, inverse_transform,
                                          correlations);
}

}  // namespace polarloc
#endif
