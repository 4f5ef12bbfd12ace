#pragma once

#include <string_view>

#include "polarloc/sequence.hpp"

namespace polarloc {

/// Poses further apart than this are not interpolated.
inline constexpr Time kMaxInterpolationGap = std::chrono::seconds(2);

struct Trajectory {
  std::vector<Eigen::Isometry3d> poses;
  std::vector<Time> times;              ///< Of each pose, in order; or empty.
  bool has_inferred_time_unit = false;  ///< The file's header did not state the unit.
};

/// Rows of 12 or 16 values (a matrix), 13 (time and matrix) or 8 (time x y z qx qy qz qw), or the
/// columns that a header names. With `allows_euler_rows`, also 7 (time x y z roll pitch yaw). Timed
/// rows that contain NaN are skipped.
Trajectory parse_trajectory(std::string_view text, bool allows_euler_rows = false);
Trajectory read_trajectory(const std::filesystem::path& file, bool allows_euler_rows = false);

/// The 12 or 16 values of one matrix: the whole file, or the row that begins with `label`.
Eigen::Isometry3d read_transform(const std::filesystem::path& file, std::string_view label = {});

/// The pose at each of `times`, if the trajectory has one at that time or on both sides of it.
Poses interpolate(const Trajectory& trajectory, const std::vector<Time>& times);

/// Rz(yaw) Ry(pitch) Rx(roll).
Eigen::Matrix3d from_roll_pitch_yaw(const Eigen::Vector3d& radians);

}  // namespace polarloc
