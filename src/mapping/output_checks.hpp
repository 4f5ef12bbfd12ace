#pragma once

#include <filesystem>

#include "core/errors.hpp"

namespace polarloc {

inline void check_not_input(const std::filesystem::path& output,
                            const std::filesystem::path& input) {
  if (std::error_code error; equivalent(input, output, error))
    throw_error("{}: is an input too; choose another output path", output.string());
}

inline void check_output_absent(const std::filesystem::path& output) {
  if (exists(output)) {
    throw_error("{}: exists already; choose another output path, or replace it with `force`",
                output.string());
  }
}

/// SQLite would replay a journal that a killed writer left beside an old map into its replacement.
inline void remove_map_journal(const std::filesystem::path& map_file) {
  std::filesystem::remove(map_file.string() + "-journal");
}

}  // namespace polarloc
