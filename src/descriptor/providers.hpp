#pragma once

#include <string>
#include <vector>

namespace Ort {
struct SessionOptions;
}

namespace polarloc {

/// "cuda" for ONNX Runtime's CUDAExecutionProvider, and so on.
std::vector<std::string> list_providers();

/// Throws if this ONNX Runtime lacks the provider. By default it would fall back on the CPU.
void append_provider(Ort::SessionOptions& options, const std::string& name);

}  // namespace polarloc
