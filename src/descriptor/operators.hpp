#pragma once

namespace Ort {
struct SessionOptions;
}

/// polarloc's own ONNX operators.
namespace polarloc {

inline constexpr const char* kOperatorDomain = "polarloc";
inline constexpr const char* kSelectiveScan = "SelectiveScan";
/// A model that uses this one also defines it in standard operators, for any other runtime.
inline constexpr const char* kCircularAttention = "CircularAttention";

/// Added to the variance in layer norm and batch norm.
inline constexpr float kNormEpsilon = 1e-5F;

void add_operators(Ort::SessionOptions& options);

}  // namespace polarloc
