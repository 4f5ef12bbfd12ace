#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace polarloc {

/// An output that is never left half-written. A regular file is written under a temporary name and
/// renamed by `commit`, so without `commit` an existing file is unchanged. A symbolic link is
/// followed. A pipe, a device or an open descriptor such as /dev/stdout is written directly, at its
/// current offset.
///
/// Every method throws `Error` with the path and the cause, such as "No space left on device".
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& file);
  OutputFile(OutputFile&&) noexcept;
  OutputFile& operator=(OutputFile&&) noexcept;
  ~OutputFile();

  void write(std::string_view bytes);
  /// Flushes and closes the output. It must be the last call.
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The absolute path that writing to `file` would write, whether or not it exists. A link in
/// /proc/self/fd names a descriptor, not a path, and is not followed.
std::filesystem::path resolve_symlinks(const std::filesystem::path& file);

/// Whether `OutputFile` writes `file` directly, and so replaces nothing.
bool is_output_stream(const std::filesystem::path& file);

/// Deletes the temporary file of every uncommitted output of this process. It is async-signal-safe,
/// for the handler of a fatal signal. The library installs no handler.
void remove_temporary_files() noexcept;

}  // namespace polarloc
