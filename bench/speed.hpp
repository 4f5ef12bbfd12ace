#pragma once

#include <filesystem>

#include "polarloc/model.hpp"

namespace polarloc::bench {

/// Prints the time of each stage from a file to its match, on one thread.
/// With no `sequence` it simulates a sequence of 120,000-point scans.
void measure_speed(const Model& model, const std::filesystem::path& sequence);

}  // namespace polarloc::bench
