#include "descriptor/providers.hpp"

#include <fmt/ranges.h>
#include <onnxruntime_cxx_api.h>

#include <algorithm>

#include "core/errors.hpp"
#include "io/text.hpp"

namespace polarloc {
namespace {

std::string abbreviate_provider(const std::string& provider) {
  return to_lower_case(provider.substr(0, provider.rfind("ExecutionProvider")));
}

}  // namespace

std::vector<std::string> list_providers() {
  std::vector<std::string> names = Ort::GetAvailableProviders();
  std::ranges::transform(names, names.begin(), abbreviate_provider);
  return names;
}

void append_provider(Ort::SessionOptions& options, const std::string& name) try {
  const std::vector<std::string> available = Ort::GetAvailableProviders();
  const auto match = std::ranges::find(available, name, abbreviate_provider);
  if (match == available.end()) {
    throw_error(
        "this ONNX Runtime has no provider {:?}, only {}; build polarloc with one that has it",
        name, fmt::join(list_providers(), ", "));
  }
  // CUDA and TensorRT cannot be appended by name, and the CPU provider is implicit.
  if (name == "cuda") {
    options.AppendExecutionProvider_CUDA_V2(*Ort::CUDAProviderOptions());
  } else if (name == "tensorrt") {
    options.AppendExecutionProvider_TensorRT_V2(*Ort::TensorRTProviderOptions());
  } else if (name != "cpu") {
    options.AppendExecutionProvider(*match);
  }
} catch (const Ort::Exception& error) {
  throw_error("the provider {:?} cannot start: {}", name, error.what());
}

}  // namespace polarloc
