#pragma once

#include <string>
#include <string_view>

#include "train/recipe.hpp"

namespace polarloc::train {

/// An untrained model of an RLPR `recipe`, whose ResNet has the weights of a ResNet-18.
/// `safetensors` holds float32 tensors with the names of torchvision and timm. The stem's kernels
/// are summed over the three colours, which equals repeating the grid in each.
std::string create_model_from_resnet(const Recipe& recipe, std::string_view safetensors);

}  // namespace polarloc::train
