#pragma once

#include "cloud/merged_cloud.hpp"

namespace polarloc {

/// The most common surface normal within 40 degrees of the cloud's +z, or +z if none stands out.
Eigen::Vector3d estimate_ground_normal(const MergedCloud& cloud);

/// Whether a levelled cloud's structure hangs below its horizontal surfaces. It cannot tell
/// indoors, where the structure is between two of them.
bool is_upside_down(const MergedCloud& cloud);

}  // namespace polarloc
