#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>

namespace polarloc {

/// A regular file, open for reading. Its errors give the cause; wrap calls in `with_path_context`.
class InputFile {
 public:
  /// Throws if the file is larger than `max_byte_count`.
  InputFile(const std::filesystem::path& file, std::size_t max_byte_count);

  [[nodiscard]] std::size_t size() const { return size_; }
  void read(std::span<std::byte> buffer);

 private:
  std::ifstream stream_;
  std::size_t size_ = 0;
};

std::string read_file(const std::filesystem::path& file, std::size_t max_byte_count);

/// Creates an empty file exclusively: throws if `file` exists.
void create_new_file(const std::filesystem::path& file);

/// A temporary path beside `target`, which `commit` renames atomically. A symbolic link is
/// followed, not replaced. The destructor and `remove_temporary_files` delete an uncommitted file.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& target);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  [[nodiscard]] const std::filesystem::path& path() const { return temporary_path_; }
  void commit() const;

 private:
  std::filesystem::path target_;
  std::filesystem::path temporary_path_;
};

/// Replaces `file` atomically, as `OutputFile` does.
void write_file(const std::filesystem::path& file, std::string_view bytes);

}  // namespace polarloc
