#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "polarloc/output_file.hpp"

/// The rules for every file that a command writes.
namespace polarloc::cli {

/// The first bytes of each output, by which a later run recognises it.
inline constexpr std::string_view kMatchCsvPrefix =
    "query,match,accepted,score,x,y,z,qx,qy,qz,qw,reason";
inline constexpr std::string_view kTrackCsvPrefix = "query,time,state,world_x";
inline constexpr std::string_view kJsonReportPrefix = R"({"generator":"polarloc",)";
inline constexpr std::string_view kHtmlReportPrefix =
    "<!doctype html>\n<meta name=\"generator\" content=\"polarloc\">\n";

enum class OutputKind : std::uint8_t { kMatchCsv, kTrackCsv, kTrajectory, kReport, kPoseGraph };

/// An empty `file` means standard output. Without `force`, it replaces only an empty file, or an
/// earlier CSV or report with one of the same kind. Open outputs before the work starts, so
/// that an unwritable path fails at once, and commit none if every scan failed.
OutputFile open_output(const std::filesystem::path& file, OutputKind kind, bool force);

struct OutputOption {
  std::string_view name;       ///< Such as "--report".
  std::filesystem::path file;  ///< If empty, standard output for "--out", and otherwise unused.
};

/// Throws if an output is another output or an input, under any name or link. Every file in an
/// input directory counts as an input, except an earlier output of polarloc.
void check_distinct_outputs(std::vector<OutputOption> outputs,
                            std::span<const std::filesystem::path> inputs);

}  // namespace polarloc::cli
