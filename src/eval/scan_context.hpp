#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <span>
#include <vector>

#include "polarloc/scan.hpp"

/// Scan Context (Kim and Kim, 2018), the baseline.
namespace polarloc::eval {

/// The maximum height in each of 20 rings and 60 sectors out to 80 m, from 2 m below the sensor.
/// Each sector's column is scaled to unit length. The result holds the Fourier transform of each
/// ring, which makes comparing at every shift cheap, and then which columns have points.
std::vector<float> compute_scan_context(const Scan& scan, const Eigen::Vector3f& up);

/// One minus the method's distance: at the best of all shifts, the mean cosine between the pairs of
/// columns in which both have points.
class ScanContextMatcher {
 public:
  explicit ScanContextMatcher(std::span<const float> query);
  [[nodiscard]] float compute_similarity(std::span<const float> place) const;

 private:
  std::vector<float> query_;
  std::uint64_t occupied_columns_;  ///< A bit for each column that has points.
};

}  // namespace polarloc::eval
