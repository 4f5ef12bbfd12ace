#pragma once

#include <cmath>
#include <cstdint>

#include "core/angles.hpp"

namespace polarloc {

/// SplitMix64. The distributions of <random> differ between standard libraries; these do not, so
/// a seed means the same world everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  /// An independent stream for each `key`. This stream does not advance.
  [[nodiscard]] Random fork(std::uint64_t key) const {
    return Random(Random(Random(state_).bits() + key).bits());
  }

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  /// In [0, 1).
  float uniform() { return static_cast<float>(bits() >> 40) * 0x1p-24F; }
  float uniform(float low, float high) { return low + (high - low) * uniform(); }
  float uniform_symmetric(float limit) { return uniform(-limit, limit); }
  float log_uniform(float low, float high) { return low * std::pow(high / low, uniform()); }
  bool bernoulli(float probability) { return uniform() < probability; }

  /// In [0, count).
  int uniform_index(std::size_t count) { return static_cast<int>(((bits() >> 32) * count) >> 32); }

  /// Near-normal with unit variance: the sum of four uniform values.
  float normal() {
    const std::uint64_t b = bits();
    const auto sum = (b & 0xffff) + ((b >> 16) & 0xffff) + ((b >> 32) & 0xffff) + (b >> 48);
    return (static_cast<float>(sum) / 65535 - 2) * std::numbers::sqrt3_v<float>;
  }

 private:
  std::uint64_t state_;
};

}  // namespace polarloc
