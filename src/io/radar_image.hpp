#pragma once

#include <string_view>

#include "polarloc/radar.hpp"

namespace polarloc {

/// The largest public scans have 2.7 million.
inline constexpr std::size_t kMaxRadarPixels = 50'000'000;

/// A Navtech PNG: in Oxford's format, with a row for each azimuth that begins with its time and
/// angle, or without metadata, as `RadarImageOptions` says.
RadarImage parse_radar_image(std::string_view bytes, const RadarImageOptions& options);

/// Oxford's format, as MulRan has it. `nanoseconds` is the time of the first azimuth.
std::string encode_radar_image(const RadarImage& image, std::int64_t nanoseconds);

/// `format` is as for `read_scan`.
RadarScan read_radar_detections(const std::filesystem::path& file, RadarKind kind,
                                std::string_view format);

inline constexpr float kMulranMetresPerBin = 200.F / 3360;

}  // namespace polarloc
