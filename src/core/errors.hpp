#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <utility>

#include "polarloc/error.hpp"

namespace polarloc {

template <typename... Args>
[[noreturn]] void throw_error(fmt::format_string<Args...> text, Args&&... args) {
  throw Error(fmt::format(text, std::forward<Args>(args)...));
}

/// Runs `work`, and puts the name of `file` in front of any `Error` that it throws.
template <typename Work>
auto with_path_context(const std::filesystem::path& file, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw_error("{}: {}", file.string(), error.what());
  }
}

}  // namespace polarloc
