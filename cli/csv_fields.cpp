#include "csv_fields.hpp"

#include <fmt/format.h>

namespace polarloc::cli {
namespace {

template <typename FormatElement>
std::string join_upper_triangle(const FormatElement& format_element) {
  std::string fields;
  for (int row = 0; row < 6; ++row) {
    for (int column = row; column < 6; ++column) fields += "," + format_element(row, column);
  }
  return fields;
}

}  // namespace

std::string format_empty_fields(std::size_t count) { return fmt::format("{:,<{}}", "", count); }

std::string format_pose(const Eigen::Isometry3d& pose, char separator) {
  const Eigen::Vector3d t = pose.translation();
  Eigen::Quaterniond q(pose.linear());
  if (q.w() < 0) q.coeffs() = -q.coeffs();
  return fmt::format("{0}{1:.4f}{0}{2:.4f}{0}{3:.4f}{0}{4:.7f}{0}{5:.7f}{0}{6:.7f}{0}{7:.7f}",
                     separator, t.x(), t.y(), t.z(), q.x(), q.y(), q.z(), q.w());
}

std::string format_upper_triangle(const Eigen::Matrix<double, 6, 6>& matrix) {
  return join_upper_triangle(
      [&](int row, int column) { return fmt::format("{:.9g}", matrix(row, column)); });
}

std::string format_triangle_header(std::string_view prefix) {
  return join_upper_triangle(
      [&](int row, int column) { return fmt::format("{}_{}{}", prefix, row, column); });
}

}  // namespace polarloc::cli
