#pragma once

#include <map>
#include <span>

#include "outputs.hpp"
#include "polarloc/pipeline.hpp"

namespace polarloc::cli {

/// The CSV of `loops` and `locate`.
class MatchCsvWriter {
 public:
  /// Opens `file` with `open_output`. Each of `statistic_names` gets a column.
  MatchCsvWriter(const std::filesystem::path& file, bool force,
                 std::span<const std::string_view> statistic_names);

  /// Writes a row for each match, or one row for a scan that failed.
  void add(const FrameResult& result, const std::string& name);
  /// Commits the file, and prints the count of each reason on standard error.
  void commit();

 private:
  void write_row(const std::string& name, std::string_view reason, const Match& match);

  OutputFile output_;
  std::span<const std::string_view> statistic_names_;
  std::size_t scan_count_ = 0;
  std::map<std::string_view, std::size_t> reason_counts_;
};

}  // namespace polarloc::cli
