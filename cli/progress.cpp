#include "progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <indicators/progress_bar.hpp>

namespace polarloc::cli {
namespace {

namespace option = indicators::option;

constexpr std::size_t kMaxRedrawCount = 500;
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

Progress::Progress(const std::string& label, std::size_t total_count) : total_count_(total_count) {
  if (isatty(STDERR_FILENO) == 0) return;
  bar_ = std::make_unique<indicators::ProgressBar>(
      option::PrefixText(label + " "), option::BarWidth(25), option::MaxProgress(total_count),
      option::ShowRemainingTime(true), option::Stream(std::cerr));
}

Progress::~Progress() {
  if (bar_) std::cerr << kEraseLine;
}

void Progress::update(std::size_t done_count, const std::string& detail) {
  if (!bar_ || done_count >= total_count_ ||
      (done_count - displayed_count_) * kMaxRedrawCount < total_count_)
    return;
  displayed_count_ = done_count;
  bar_->set_option(option::PostfixText(fmt::format("{}/{} {}", done_count, total_count_, detail)));
  bar_->set_progress(done_count);
}

void Progress::print_line(const std::string& line) const {
  fmt::print(stderr, "{}{}\n", bar_ ? kEraseLine : "", line);
}

}  // namespace polarloc::cli
