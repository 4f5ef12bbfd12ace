#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "polarloc/preprocessor.hpp"
#include "polarloc/scan_reader.hpp"

namespace polarloc {

/// Gives the results of a `Preprocessor` in any order and on many threads. A scan is read and
/// deskewed when the first submap needs it, and is freed after the last that could.
class FrameCache {
 public:
  /// `indices` lists the calls of `take_frame` that will follow.
  FrameCache(ScanReader reader, const PreprocessorOptions& options,
             std::span<const std::size_t> indices);

  /// Throws `Error` if that scan is unreadable. An unreadable predecessor is left out.
  [[nodiscard]] std::shared_ptr<const Frame> take_frame(std::size_t index);

 private:
  struct Entry {
    std::once_flag once;
    Frame frame;
    std::optional<std::string> error;
  };
  struct Slot {
    std::shared_ptr<Entry> entry;
    std::size_t remaining_use_count = 0;
  };

  [[nodiscard]] std::vector<std::size_t> list_predecessors(std::size_t index) const;
  [[nodiscard]] std::shared_ptr<Entry> take_entry(std::size_t index);
  const Entry& load_entry(std::size_t index, Entry& entry) const;

  ScanReader reader_;
  PreprocessorOptions options_;
  std::mutex mutex_;  ///< Guards `slots_`.
  std::map<std::size_t, Slot> slots_;
};

}  // namespace polarloc
