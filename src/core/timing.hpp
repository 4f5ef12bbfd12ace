#pragma once

#include <chrono>

namespace polarloc {

/// Returns `work()`, and adds its wall-clock time to `milliseconds`.
template <typename Work>
auto measure_milliseconds(double& milliseconds, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  auto result = work();
  milliseconds +=
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace polarloc
