#pragma once

#include <fmt/ranges.h>

#include <filesystem>

#include "io/g2o_format.hpp"

namespace polarloc {

inline bool is_tum_file(const std::filesystem::path& file) { return file.extension() == ".tum"; }

/// One line of `file`: seconds and a quaternion pose if it is a TUM file, or else 12 columns.
inline std::string format_trajectory_row(const std::filesystem::path& file, Time time,
                                         const Eigen::Isometry3d& pose) {
  if (!is_tum_file(file)) {
    const Eigen::Matrix<double, 4, 3> columns = pose.affine().transpose();
    return fmt::format("{:.9f}\n", fmt::join(std::span(columns.data(), 12), " "));
  }
  // A double cannot hold the nanoseconds of a Unix time.
  const auto [seconds, nanoseconds] = std::div(std::abs(time.count()), Time::rep{1'000'000'000});
  return fmt::format("{}{}.{:09} {}\n", time.count() < 0 ? "-" : "", seconds, nanoseconds,
                     format_quaternion_pose(pose));
}

}  // namespace polarloc
