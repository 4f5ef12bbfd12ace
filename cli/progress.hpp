#pragma once

#include <memory>
#include <string>

namespace indicators {
class ProgressBar;
}

namespace polarloc::cli {

/// A bar on standard error if that is a terminal, and silent otherwise.
class Progress {
 public:
  Progress(const std::string& label, std::size_t total_count);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void update(std::size_t done_count, const std::string& detail = "");
  /// Prints a line on standard error, above the bar.
  void print_line(const std::string& line) const;

 private:
  std::unique_ptr<indicators::ProgressBar> bar_;
  std::size_t total_count_;
  std::size_t displayed_count_ = 0;
};

}  // namespace polarloc::cli
