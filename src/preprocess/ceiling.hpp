#pragma once

#include <optional>

#include "preprocess/geometry.hpp"

namespace polarloc {

/// The height of a flat ceiling over a sensor `sensor_height` up, if there is one. From above, a
/// ceiling covers the walls with rings that travel with the sensor, so it must be cut off.
std::optional<float> find_ceiling(const Cloud& non_ground, float sensor_height);

}  // namespace polarloc
