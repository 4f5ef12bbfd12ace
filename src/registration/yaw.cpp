#include "registration/yaw.hpp"

#include <algorithm>

#include "core/angles.hpp"
#include "registration/correlation_kernels.hpp"

namespace polarloc {
namespace {

/// A second peak this close to the first is tried too. Streets are nearly symmetric under 180
/// degrees.
constexpr float kSecondPeakMargin = 0.15F;

}  // namespace

YawMatcher::YawMatcher(std::span<const float> query, int sector_count)
    : repeated_features_(query.begin(), query.end()), sector_count_(sector_count) {
  repeated_features_.append_range(query);
}

YawEstimate YawMatcher::match(std::span<const float> place) const {
  std::vector<float> correlations(sector_count_);
  dot_rows(place, repeated_features_.data(), place.size() / sector_count_, correlations);

  std::vector<std::pair<float, float>> peaks;
  for (int shift = 0; shift < sector_count_; ++shift) {
    const float before = correlations[(shift == 0 ? sector_count_ : shift) - 1];
    const float after = correlations[shift + 1 == sector_count_ ? 0 : shift + 1];
    if (correlations[shift] < before || correlations[shift] <= after) continue;
    const float vertex =
        (after - before) / (2 * ((correlations[shift] - before) + (correlations[shift] - after)));
    peaks.emplace_back(correlations[shift], (static_cast<float>(shift) + vertex) * kTwoPi /
                                                static_cast<float>(sector_count_));
  }
  if (peaks.empty()) return {.similarity = correlations[0], .yaws = {0}};
  std::ranges::sort(peaks, std::greater());
  YawEstimate estimate{.similarity = peaks[0].first, .yaws = {peaks[0].second}};
  if (peaks.size() > 1 && peaks[1].first > peaks[0].first - kSecondPeakMargin) {
    estimate.yaws.push_back(peaks[1].second);
  }
  return estimate;
}

}  // namespace polarloc
