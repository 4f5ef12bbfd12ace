#pragma once

#include "train/branches.hpp"

/// What is measured of a model on held-out scans.
namespace polarloc::train {

/// The fraction of queries whose nearest map descriptor is not of a different place.
double compute_recall_at_one(Branches& branches, const Batch& validation_set, const Recipe& recipe);

/// A model file in int8, calibrated on `validation_set`. A radar model's LiDAR branch stays as it
/// is.
std::string quantise_model(const std::string& model, const Batch& validation_set,
                           at::Device device);

}  // namespace polarloc::train
