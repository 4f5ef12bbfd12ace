#pragma once

#include "html_report_writer.hpp"
#include "options.hpp"
#include "polarloc/mapping.hpp"

/// The commands that correct, merge and export maps.
namespace polarloc::cli {

struct OptimizeCommandOptions {
  std::vector<std::filesystem::path> sequences;
  std::filesystem::path out;
  InputOptions input;
  /// Each has none, one for all sequences, or one for each.
  std::vector<std::string> odometries, extrinsics, topics, formats;
  DescribeOptions describe;
  OptimizeOptions optimize;
  std::array<double, 2> odometry_sigma{OdometryNoise().metres, OdometryNoise().degrees};
  std::filesystem::path report;
};
void run_optimize(const OptimizeCommandOptions& options);

struct MergeCommandOptions {
  std::vector<std::filesystem::path> maps;
  std::filesystem::path out;
  std::array<double, 2> odometry_sigma{OdometryNoise().metres, OdometryNoise().degrees};
  bool force = false;
};
void run_merge(const MergeCommandOptions& options);

struct ExportOptions {
  std::filesystem::path map;
  std::filesystem::path cloud;
  std::filesystem::path trajectory;
  double voxel_size = OptimizeOptions().voxel_size;
  bool force = false;
};
void run_export(const ExportOptions& options);

/// A sentence that names `polarloc optimize`, or nothing if the map's passes agree.
std::optional<std::string> describe_pass_disagreement(const Map& map);

/// Draws `map`, which `optimize_sequences` wrote, at the poses before and after.
void write_optimize_report(const HtmlReportWriter& writer, const OptimizeResult& result,
                           const Map& map);

}  // namespace polarloc::cli
