#pragma once

#include <numbers>

namespace polarloc {

inline constexpr float kPi = std::numbers::pi_v<float>;
inline constexpr float kTwoPi = 2 * kPi;
inline constexpr float kDegree = kPi / 180;

}  // namespace polarloc
