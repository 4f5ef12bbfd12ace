#pragma once

#include "sim/rig.hpp"

/// Distributions of sensors and conditions, wide enough that a model learns none in particular.
namespace polarloc::sim {

/// A spinning LiDAR that may be tilted, cropped, partly blocked, skewed or without ground points.
Rig sample_spinning_rig(Random& random);

/// A level, unblocked sensor on a car's roof, as in the public driving data sets.
Rig sample_car_rig(Random& random);

/// Like a Livox Mid-360: 20,000 rays from -7° to 52°.
Lidar make_mid360_lidar();

/// Like a tilting Hokuyo: 270° wide and 30 m in range. It casts `2 * step_count²` rays.
Lidar make_tilting_lidar(int step_count);

/// Any rig that suits `kind`, with at most 30,000 rays. Some have a companion, a voxel filter or
/// shuffled points.
Rig sample_rig(WorldKind kind, Random& random);

/// `rig` with the dust and wet ground of one visit. Most visits have neither.
Rig sample_weather(Rig rig, WorldKind kind, Random& random);

Visit sample_visit(Random random);

}  // namespace polarloc::sim
