#pragma once

#include "polarloc/sequence.hpp"

namespace polarloc {

/// The default locations of a data set's pose file, in order of preference.
std::vector<std::filesystem::path> list_default_pose_files(const Sequence& sequence);

/// As `read_poses`, but without a data set's conversion from its camera or base to the LiDAR: for
/// callers that apply an extrinsic themselves.
Poses read_unconverted_poses(const Sequence& sequence, const std::filesystem::path& file);

}  // namespace polarloc
