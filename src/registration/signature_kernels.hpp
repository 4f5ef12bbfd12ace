#pragma once

#include <cstddef>
#include <cstdint>

namespace polarloc {

/// The 64 cyclic cross-correlations of two images, summed over their rings. A ring has 32 real and
/// then 32 imaginary Fourier coefficients. `inverse_transform` is 64 by 64, and column-major.
void correlate_spectra(const float* query, const std::int8_t* place, std::size_t ring_count,
                       const float* inverse_transform, float* correlations);

}  // namespace polarloc
