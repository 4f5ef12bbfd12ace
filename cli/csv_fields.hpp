#pragma once

#include <Eigen/Geometry>
#include <string>

/// Groups of CSV fields. Each field is preceded by its separator.
namespace polarloc::cli {

/// The reason in the row of a scan that could not be used.
inline constexpr std::string_view kBadScanReason = "bad_scan";
inline constexpr std::size_t kPoseColumnCount = 7;
inline constexpr std::size_t kTriangleColumnCount = 21;

std::string format_empty_fields(std::size_t count);
/// x, y, z, qx, qy, qz, qw.
std::string format_pose(const Eigen::Isometry3d& pose, char separator = ',');
/// Row by row.
std::string format_upper_triangle(const Eigen::Matrix<double, 6, 6>& matrix);
/// The names of those columns, such as info_01 for the prefix "info".
std::string format_triangle_header(std::string_view prefix);

}  // namespace polarloc::cli
