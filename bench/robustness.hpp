#pragma once

#include <string>

#include "polarloc/model.hpp"

namespace polarloc::bench {

struct RobustnessOptions {
  std::string only;  ///< Runs just the cases whose name has this in it.
  std::uint32_t seed = 1000;
};

/// Prints a Markdown table of recall and false matches, a row for each simulated case.
void measure_robustness(const Model& model, const RobustnessOptions& options);

}  // namespace polarloc::bench
