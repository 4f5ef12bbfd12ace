#pragma once

#include <ATen/core/Tensor.h>

#include "train/batch.hpp"
#include "train/recipe.hpp"

namespace polarloc::train {

/// How the n views of a batch relate. Each member is n by n.
struct Relations {
  at::Tensor positive;     ///< Another view of the same place.
  at::Tensor negative;     ///< A different place. Pairs at a distance in between are neither.
  at::Tensor compared;     ///< Whether the pair counts at all.
  at::Tensor revolutions;  ///< The row's heading less the column's, in revolutions.
};

/// While radar is aligned with LiDAR only pairs across them count, from radar to LiDAR unless both
/// are trained. Otherwise only pairs from the same kind of sensor do.
Relations compute_relations(const std::vector<View>& views, const Recipe& recipe,
                            at::Device device);

/// The paper's equation 12: each anchor's hardest positive against its hardest negative.
at::Tensor compute_triplet_loss(const at::Tensor& descriptors, const Relations& relations,
                                float margin);

/// InfoNCE: each positive pair against all of its anchor's negatives.
at::Tensor compute_contrastive_loss(const at::Tensor& descriptors, const Relations& relations,
                                    float temperature);

/// InfoNCE over places and yaw together, on the cyclic correlation of azimuth features: a positive
/// at its true shift competes with its other shifts, and with every negative at every shift.
at::Tensor compute_azimuth_loss(const at::Tensor& features, const Relations& relations,
                                float temperature);

}  // namespace polarloc::train
