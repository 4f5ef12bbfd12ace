#pragma once

#include "options.hpp"

namespace polarloc::cli {

struct TrackOptions {
  std::filesystem::path map;
  std::filesystem::path sequence;
  InputOptions input;
  DescribeOptions describe;
  QueryOptions query;
  std::vector<double> near;
  std::vector<double> initial_pose;  ///< x and y in metres, and yaw in degrees.
  std::filesystem::path csv;
  std::filesystem::path tum;
  std::filesystem::path report;
  bool force = false;
};
void run_track(const TrackOptions& options);

}  // namespace polarloc::cli
