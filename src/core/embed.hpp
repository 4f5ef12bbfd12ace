#pragma once

#include <string_view>

/// Defines `std::string_view name()`, the bytes of a file in the source tree. The assembler reads
/// the file, so `polarloc_embed` in cmake/Helpers.cmake must declare the dependency.
// clang-format off
#define POLARLOC_EMBED(name, file)                                                   \
  asm(".pushsection .rodata\n.balign 16\n"                                           \
      "polarloc_" #name "_begin: .incbin \"" POLARLOC_SOURCE_DIR "/" file "\"\n"     \
      "polarloc_" #name "_end:\n.popsection");                                       \
  extern "C" [[gnu::visibility("hidden")]] const char polarloc_##name##_begin[];     \
  extern "C" [[gnu::visibility("hidden")]] const char polarloc_##name##_end[];       \
  namespace {                                                                        \
  std::string_view name() { return {polarloc_##name##_begin, polarloc_##name##_end}; } \
  }
// clang-format on
