#include "descriptor/selective_scan.hpp"

#include <algorithm>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "descriptor/selective_scan.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace polarloc::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

using Operands = ScanOperands<const float>;
constexpr hn::CappedTag<float, ScanSizes::kChannelStep> kF;
/// Times between the states that the backward pass keeps. A run's states fit in the cache.
constexpr std::size_t kRun = 32;

/// One time step: from the state `before` to `after`, which may be the same array.
HWY_INLINE void step_forward(const ScanSizes& sizes, const Operands& in, std::size_t t,
                             const float* before, float* after, float* decays, float* outputs) {
  for (std::size_t d = 0; d < sizes.channels; d += hn::Lanes(kF)) {
    const auto step = hn::LoadU(kF, in.steps + t * sizes.channels + d);
    const auto driven = hn::Mul(step, hn::LoadU(kF, in.inputs + t * sizes.channels + d));
    auto sum = hn::Zero(kF);
    for (std::size_t n = 0; n < sizes.states; ++n) {
      const std::size_t at = n * sizes.channels + d;
      // The floor keeps the products clear of subnormal numbers, which are slow.
      const auto decay = hn::Exp(
          kF, hn::Max(hn::Neg(hn::Mul(step, hn::LoadU(kF, in.rates + at))), hn::Set(kF, -30)));
      const auto state = hn::MulAdd(decay, hn::LoadU(kF, before + at),
                                    hn::Mul(driven, hn::Set(kF, in.writes[t * sizes.states + n])));
      hn::StoreU(decay, kF, decays + at);
      hn::StoreU(state, kF, after + at);
      sum = hn::MulAdd(state, hn::Set(kF, in.reads[t * sizes.states + n]), sum);
    }
    hn::StoreU(sum, kF, outputs + d);
  }
}

void forward(const ScanSizes& sizes, const Operands& in, float* outputs) {
  std::vector<float> state(sizes.states * sizes.channels);
  std::vector<float> decays(state.size());
  for (std::size_t t = 0; t < sizes.length; ++t) {
    step_forward(sizes, in, t, state.data(), state.data(), decays.data(),
                 outputs + t * sizes.channels);
  }
}

HWY_INLINE void accumulate_lanes(float* sums, hn::Vec<decltype(kF)> values) {
  hn::StoreU(hn::Add(hn::LoadU(kF, sums), values), kF, sums);
}

/// One time step backwards. `states` has the state before it and then the one after; `carried` is
/// the gradient of the latter from later times, and becomes that of the former.
HWY_INLINE void step_backward(const ScanSizes& sizes, const Operands& in, std::size_t t,
                              const float* states, const float* decays,
                              const float* output_gradients, float* carried,
                              const ScanOperands<float>& out) {
  for (std::size_t n = 0; n < sizes.states; ++n) {
    const auto write = hn::Set(kF, in.writes[t * sizes.states + n]);
    const auto read = hn::Set(kF, in.reads[t * sizes.states + n]);
    auto of_write = hn::Zero(kF);
    auto of_read = hn::Zero(kF);
    for (std::size_t d = 0; d < sizes.channels; d += hn::Lanes(kF)) {
      const std::size_t at = n * sizes.channels + d;
      const std::size_t now = t * sizes.channels + d;
      const auto pull = hn::LoadU(kF, output_gradients + now);
      const auto step = hn::LoadU(kF, in.steps + now);
      const auto input = hn::LoadU(kF, in.inputs + now);
      const auto of_state = hn::MulAdd(pull, read, hn::LoadU(kF, carried + at));
      const auto of_before = hn::Mul(of_state, hn::LoadU(kF, decays + at));
      const auto of_exponent = hn::Neg(hn::Mul(of_before, hn::LoadU(kF, states + at)));
      const auto of_driven = hn::Mul(of_state, write);
      of_read =
          hn::MulAdd(pull, hn::LoadU(kF, states + sizes.states * sizes.channels + at), of_read);
      of_write = hn::MulAdd(of_state, hn::Mul(step, input), of_write);
      accumulate_lanes(out.inputs + now, hn::Mul(of_driven, step));
      accumulate_lanes(
          out.steps + now,
          hn::MulAdd(of_driven, input, hn::Mul(of_exponent, hn::LoadU(kF, in.rates + at))));
      accumulate_lanes(out.rates + at, hn::Mul(of_exponent, step));
      hn::StoreU(of_before, kF, carried + at);
    }
    out.writes[t * sizes.states + n] = hn::ReduceSum(kF, of_write);
    out.reads[t * sizes.states + n] = hn::ReduceSum(kF, of_read);
  }
}

void backward(const ScanSizes& sizes, const Operands& in, const float* output_gradients,
              const ScanOperands<float>& out) {
  const std::size_t size = sizes.states * sizes.channels;
  const std::size_t runs = (sizes.length + kRun - 1) / kRun;
  std::vector<float> starts((runs + 1) * size);
  std::vector<float> states((kRun + 1) * size);
  std::vector<float> decays(kRun * size);
  std::vector<float> unused(sizes.channels);
  const auto replay = [&](std::size_t run) HWY_ATTR {
    const std::size_t count = std::min(kRun, sizes.length - run * kRun);
    std::copy_n(&starts[run * size], size, states.begin());
    for (std::size_t i = 0; i < count; ++i) {
      step_forward(sizes, in, run * kRun + i, &states[i * size], &states[(i + 1) * size],
                   &decays[i * size], unused.data());
    }
    return count;
  };
  for (std::size_t run = 0; run < runs; ++run)
    std::copy_n(&states[replay(run) * size], size, &starts[(run + 1) * size]);
  std::vector<float> carried(size);
  for (std::size_t run = runs; run-- > 0;) {
    for (std::size_t i = replay(run); i-- > 0;) {
      step_backward(sizes, in, run * kRun + i, &states[i * size], &decays[i * size],
                    output_gradients, carried.data(), out);
    }
  }
}

}  // namespace
}  // namespace polarloc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polarloc {

HWY_EXPORT(forward);
HWY_EXPORT(backward);

void selective_scan(const ScanSizes& sizes, const ScanOperands<const float>& operands,
                    float* outputs) {
  HWY_DYNAMIC_DISPATCH(forward)(sizes, operands, outputs);
}

void selective_scan_gradients(const ScanSizes& sizes, const ScanOperands<const float>& operands,
                              const float* output_gradients, const ScanOperands<float>& gradients) {
  HWY_DYNAMIC_DISPATCH(backward)(sizes, operands, output_gradients, gradients);
}

}  // namespace polarloc
#endif
