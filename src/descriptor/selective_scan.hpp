#pragma once

#include <cstddef>

/// Mamba's selective scan, for one sequence. With h starting at 0, for each time t:
///
///     h[n, d] = exp(-steps[t, d] rates[n, d]) h[n, d] + steps[t, d] writes[t, n] inputs[t, d]
///     outputs[t, d] = the sum over n of reads[t, n] h[n, d]
namespace polarloc {

struct ScanSizes {
  /// The channels must be a multiple of this.
  static constexpr std::size_t kChannelStep = 16;

  std::size_t length;
  std::size_t channels;
  std::size_t states;
};

/// Dense arrays, indexed as above.
template <typename T>
struct ScanOperands {
  T* inputs;
  T* steps;
  T* rates;
  T* writes;
  T* reads;
};

void selective_scan(const ScanSizes& sizes, const ScanOperands<const float>& operands,
                    float* outputs);

/// `gradients` must begin as zeros. States are computed again, a short run at a time, and not kept.
void selective_scan_gradients(const ScanSizes& sizes, const ScanOperands<const float>& operands,
                              const float* output_gradients, const ScanOperands<float>& gradients);

}  // namespace polarloc
