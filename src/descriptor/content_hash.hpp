#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "core/random.hpp"
#include "polarloc/scan.hpp"

namespace polarloc {

/// Identifies a scan by its point count and the coordinates of 1,024 pseudo-randomly chosen points,
/// whatever file or buffer it is in. Maps store it, so it never changes. `scan` must not be empty.
inline std::uint64_t compute_content_hash(const ScanView& scan) {
  constexpr std::size_t kSampleCount = 1024;
  constexpr std::uint64_t kFnvPrime = 0x100000001b3;
  Random random(scan.size);
  std::uint64_t hash = scan.size;
  for (std::size_t i = 0; i < kSampleCount; ++i) {
    std::array<std::uint32_t, 3> xyz{};
    std::memcpy(xyz.data(), scan.data + random.uniform_index(scan.size) * scan.stride, sizeof(xyz));
    for (const std::uint32_t word : xyz) hash = std::rotl((hash ^ word) * kFnvPrime, 29);
  }
  // 0 means unknown.
  return std::max<std::uint64_t>(hash, 1);
}

}  // namespace polarloc
