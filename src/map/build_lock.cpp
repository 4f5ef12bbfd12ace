#include "map/build_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/errors.hpp"

namespace polarloc {
namespace {

bool is_open_at(int descriptor, const std::filesystem::path& file) {
  struct stat open_status{};
  struct stat path_status{};
  return fstat(descriptor, &open_status) == 0 && stat(file.c_str(), &path_status) == 0 &&
         open_status.st_dev == path_status.st_dev && open_status.st_ino == path_status.st_ino;
}

}  // namespace

BuildLock::BuildLock(const std::filesystem::path& map_file) : file_(map_file.string() + ".lock") {
  // The previous holder may unlink the file between `open` and `flock`, which would leave this
  // process with a lock that no other can see. It then retries.
  while (true) {
    descriptor_ = open(file_.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0666);
    if (descriptor_ < 0) {
      throw_error("{}: cannot be written: {}", map_file.string(),
                  std::generic_category().message(errno));
    }
    const bool is_busy = flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!is_busy && is_open_at(descriptor_, file_)) return;
    close(descriptor_);
    if (is_busy) throw_error("{}: is being built by another process", map_file.string());
  }
}

BuildLock::~BuildLock() {
  // A file with content is the user's own.
  std::error_code ignored;
  if (is_empty(file_, ignored)) remove(file_, ignored);
  close(descriptor_);
}

}  // namespace polarloc
