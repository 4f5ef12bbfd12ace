#pragma once

#include <span>
#include <vector>

namespace polarloc {

struct YawEstimate {
  float similarity;  ///< From -1 to 1.
  /// Yaws of `T_query_place` in radians: the best, then any other that is nearly as good.
  std::vector<float> yaws;
};

/// Finds the cyclic shifts at which a place's azimuth features correlate with the query's.
class YawMatcher {
 public:
  YawMatcher(std::span<const float> query, int sector_count);

  [[nodiscard]] YawEstimate match(std::span<const float> place) const;

 private:
  std::vector<float> repeated_features_;  ///< Two copies, so that every shift is contiguous.
  int sector_count_;
};

}  // namespace polarloc
