#pragma once

#include <optional>

#include "polarloc/pipeline.hpp"
#include "progress.hpp"

namespace polarloc::cli {

/// Shows the progress of a run on standard error, and names and counts the scans that failed.
class ScanProgress {
 public:
  ScanProgress(const char* label, std::size_t scan_count);

  void add(const FrameResult& result);
  /// Removes the bar. Throws if every scan failed, so call it before committing any output.
  void finish();
  /// Throws `PartlyDone` if any scan failed, so call it last.
  void report_failed_scans() const;

 private:
  std::optional<Progress> progress_;
  std::size_t processed_count_ = 0;
  std::size_t failed_count_ = 0;
};

}  // namespace polarloc::cli
