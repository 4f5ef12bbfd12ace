#pragma once

#include <algorithm>
#include <cstdint>

namespace polarloc {

/// Selects `sample_count` of `size` indices at even intervals, without a division for each.
class EvenSampler {
 public:
  EvenSampler(std::size_t size, std::size_t sample_count)
      : step_(static_cast<double>(size) / get_divisor(sample_count)),
        offset_(0.5 / get_divisor(sample_count)) {}

  /// `sample * size / sample_count`, rounded down.
  [[nodiscard]] std::size_t get_index(std::size_t sample) const {
    return static_cast<std::int64_t>(
        static_cast<double>(static_cast<std::int64_t>(sample)) * step_ + offset_);
  }

 private:
  static double get_divisor(std::size_t count) { return std::max(static_cast<double>(count), 1.0); }

  double step_;
  double offset_;  ///< Keeps an exact quotient from being rounded to just below itself.
};

}  // namespace polarloc
