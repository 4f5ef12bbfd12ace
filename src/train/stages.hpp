#pragma once

#include "polarloc/model.hpp"
#include "train/onnx_backend.hpp"

namespace polarloc::train {

/// JSON for the paper's Figure 7: the grid, each stage's features and the descriptor, with the scan
/// rotated by 0, 60, 120 and 180 degrees about `options.up`.
std::string render_rotated_stages(const StoredModel& model, const Scan& scan,
                                  const ScanOptions& options);

}  // namespace polarloc::train
