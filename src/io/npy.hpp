#pragma once

#include <Eigen/Core>
#include <string_view>

namespace polarloc {

/// A two-dimensional NumPy array of finite floats, with a column here for each of its rows.
Eigen::MatrixXf parse_npy_rows(std::string_view bytes);

}  // namespace polarloc
