#pragma once

#include <span>

#include "options.hpp"

/// From a command's options to the library's readers, models and pipelines.
namespace polarloc::cli {

/// A directory or a bag.
bool is_sequence(const std::filesystem::path& path);

/// The reader prints its warnings on standard error.
ReaderOptions create_reader_options(const InputOptions& options);
/// Throws unless `path` is a directory or a bag.
ScanReader open_sequence(const std::filesystem::path& path, const ReaderOptions& options);
/// The files that the options name, which no output may replace.
std::vector<std::filesystem::path> list_input_files(const InputOptions& input,
                                                    const DescribeOptions& describe);

Model load_model(const DescribeOptions& options);
/// Throws if an option is for LiDAR only.
RadarModel load_radar_model(const InputOptions& input, const DescribeOptions& describe);

ScanPipeline create_lidar_pipeline(const ScanReader& reader, const Model& model,
                                   const DescribeOptions& describe);

/// For LiDAR or radar scans that are to be found in `map`.
ScanPipeline create_query_pipeline(const ScanReader& reader, const Map& map,
                                   const std::filesystem::path& map_file, const InputOptions& input,
                                   DescribeOptions describe);

/// For commands whose gaps are in seconds.
void warn_if_untimed(const ScanReader& reader, const std::filesystem::path& path);

}  // namespace polarloc::cli
