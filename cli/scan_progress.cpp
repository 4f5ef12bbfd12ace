#include "scan_progress.hpp"

#include "core/errors.hpp"
#include "front.hpp"

namespace polarloc::cli {

ScanProgress::ScanProgress(const char* label, std::size_t scan_count)
    : progress_(std::in_place, label, scan_count) {}

void ScanProgress::add(const FrameResult& result) {
  ++processed_count_;
  failed_count_ += result.error.empty() ? 0 : 1;
  if (!progress_) return;
  if (!result.error.empty())
    progress_->print_line("polarloc: " + translate_option_names(result.error));
  progress_->update(processed_count_);
}

void ScanProgress::finish() {
  progress_.reset();
  if (failed_count_ == processed_count_) throw_error("no scan could be used");
}

void ScanProgress::report_failed_scans() const {
  if (failed_count_ > 0) {
    throw PartlyDone(
        fmt::format("{} of {} scans could not be used", failed_count_, processed_count_));
  }
}

}  // namespace polarloc::cli
