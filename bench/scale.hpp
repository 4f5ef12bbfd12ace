#pragma once

#include <filesystem>

#include "polarloc/model.hpp"

namespace polarloc::bench {

/// Times a map of 10,000 simulated places, and maps that synthetic distractors make ten times
/// larger each, up to `max_place_count`; then a loop detector. The maps stay in `directory`, and a
/// later run reuses them.
void measure_scale(const Model& model, const std::filesystem::path& directory,
                   std::size_t max_place_count);

}  // namespace polarloc::bench
