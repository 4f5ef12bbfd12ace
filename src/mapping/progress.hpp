#pragma once

#include "polarloc/mapping.hpp"

namespace polarloc {

/// Counts the steps of one stage, and reports each.
class StageProgress {
 public:
  StageProgress(const MappingCallback& callback, std::string stage, std::size_t total_count,
                std::size_t done_count = 0)
      : callback_(&callback), progress_{std::move(stage), done_count, total_count} {
    if (callback) callback(progress_);
  }

  void advance(const std::string& error = {}) {
    ++progress_.done_count;
    progress_.error = error;
    if (*callback_) (*callback_)(progress_);
  }

 private:
  const MappingCallback* callback_;
  MappingProgress progress_;
};

}  // namespace polarloc
