#pragma once

#include <algorithm>
#include <vector>

namespace polarloc {

/// The value with `fraction` of `values` below it. `values` must not be empty.
template <typename T>
T quantile(std::vector<T> values, double fraction) {
  const auto rank = static_cast<std::ptrdiff_t>(fraction * static_cast<double>(values.size()));
  const auto nth = values.begin() + std::min(rank, std::ssize(values) - 1);
  std::ranges::nth_element(values, nth);
  return *nth;
}

template <typename T>
T median(std::vector<T> values) {
  return quantile(std::move(values), 0.5);
}

}  // namespace polarloc
