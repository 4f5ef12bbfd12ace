#pragma once

#include <filesystem>

namespace polarloc {

/// Excludes a second build of the same map, by flock(2) on `map_file` + ".lock". The kernel
/// releases the lock if the process is killed.
class BuildLock {
 public:
  /// Throws if another build holds the lock.
  explicit BuildLock(const std::filesystem::path& map_file);
  BuildLock(const BuildLock&) = delete;
  BuildLock& operator=(const BuildLock&) = delete;
  ~BuildLock();

 private:
  std::filesystem::path file_;
  int descriptor_ = -1;
};

}  // namespace polarloc
