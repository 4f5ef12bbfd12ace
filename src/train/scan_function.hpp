#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace polarloc::train {

/// descriptor/selective_scan.hpp over a batch, with autograd. The operands are in that order, and
/// the rates have no batch dimension. It runs on the CPU, whatever device they are on.
at::Tensor apply_selective_scan(const std::vector<at::Tensor>& operands);

}  // namespace polarloc::train
