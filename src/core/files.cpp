#include "core/files.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <optional>
#include <random>
#include <system_error>

#include "core/errors.hpp"
#include "polarloc/output_file.hpp"

namespace polarloc {
namespace fs = std::filesystem;
namespace {

/// Linux's limit on the symbolic links in one path.
constexpr int kMaxSymlinkCount = 40;

/// The path of each live `AtomicFile`. A signal handler reads this table, so it is lock-free. A
/// file that finds no free slot is deleted by its destructor only.
std::array<std::atomic<const char*>, 256> temporary_paths;

void replace_temporary_path(const char* old_path, const char* new_path) {
  for (std::atomic<const char*>& slot : temporary_paths) {
    const char* expected = old_path;
    if (slot.compare_exchange_strong(expected, new_path)) return;
  }
}

std::string get_errno_message() { return std::generic_category().message(errno); }

/// The descriptor of this process that a resolved path names, if any.
std::optional<int> parse_descriptor(const fs::path& resolved_path) {
  std::error_code error;
  if (!equivalent(resolved_path.parent_path(), "/proc/self/fd", error)) return std::nullopt;
  const std::string name = resolved_path.filename();
  int descriptor = -1;
  std::from_chars(name.data(), name.data() + name.size(), descriptor);
  return descriptor;
}

}  // namespace

InputFile::InputFile(const fs::path& file, std::size_t max_byte_count) {
  std::error_code error;
  size_ = fs::file_size(file, error);
  if (error) throw_error("cannot be read: {}", error.message());
  if (size_ > max_byte_count)
    throw_error("is {} bytes long; the limit is {}", size_, max_byte_count);
  stream_.open(file, std::ios::binary);
  if (!stream_) throw_error("cannot be read: {}", get_errno_message());
}

void InputFile::read(std::span<std::byte> buffer) {
  if (!stream_.read(reinterpret_cast<char*>(buffer.data()), std::ssize(buffer))) {
    throw_error("could not be read to its end; is it still being written?");
  }
}

std::string read_file(const fs::path& file, std::size_t max_byte_count) {
  InputFile input(file, max_byte_count);
  std::string bytes(input.size(), '\0');
  input.read(std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void create_new_file(const fs::path& file) {
  std::FILE* const stream = std::fopen(file.c_str(), "wx");
  if (stream == nullptr) throw_error("cannot be created: {}", get_errno_message());
  std::fclose(stream);
}

fs::path resolve_symlinks(const fs::path& file) {
  fs::path path = absolute(file);
  for (int i = 0; i < kMaxSymlinkCount; ++i) {
    path = weakly_canonical(path.parent_path()) / path.filename();
    if (parse_descriptor(path) || !is_symlink(path)) return path;
    path = path.parent_path() / read_symlink(path);
  }
  throw_error("{}: has too many levels of symbolic links", file.string());
}

AtomicFile::AtomicFile(const fs::path& target)
    : target_(resolve_symlinks(target)), temporary_path_(target_) {
  temporary_path_ += fmt::format(".{:08x}.partial", std::random_device()());
  replace_temporary_path(nullptr, temporary_path_.c_str());
}

AtomicFile::~AtomicFile() {
  std::error_code ignored;
  fs::remove_all(temporary_path_, ignored);
  replace_temporary_path(temporary_path_.c_str(), nullptr);
}

void AtomicFile::commit() const {
  std::error_code error;
  fs::rename(temporary_path_, target_, error);
  if (error) throw_error("{}: cannot be written: {}", target_.string(), error.message());
}

void remove_temporary_files() noexcept {
  for (const std::atomic<const char*>& slot : temporary_paths) {
    if (const char* const path = slot.load()) unlink(path);
  }
}

bool is_output_stream(const fs::path& file) {
  return parse_descriptor(resolve_symlinks(file)) || is_other(file);
}

struct OutputFile::State {
  struct StreamCloser {
    void operator()(std::FILE* handle) const { std::fclose(handle); }
  };

  void check(bool succeeded) const {
    if (!succeeded) throw_error("{}: cannot be written: {}", file.string(), get_errno_message());
  }

  fs::path file;
  std::optional<AtomicFile> atomic_file;
  std::unique_ptr<std::FILE, StreamCloser> stream;
};

OutputFile::OutputFile(const fs::path& file) : state_(std::make_unique<State>()) {
  state_->file = file;
  if (is_directory(file)) throw_error("{}: cannot be written: it is a directory", file.string());
  if (const std::optional<int> descriptor = parse_descriptor(resolve_symlinks(file))) {
    // Opening the path again would truncate a redirected file, and lose the offset.
    state_->stream.reset(fdopen(dup(*descriptor), "w"));
  } else if (is_other(file)) {
    state_->stream.reset(std::fopen(file.c_str(), "we"));
  } else {
    state_->stream.reset(std::fopen(state_->atomic_file.emplace(file).path().c_str(), "wxe"));
  }
  state_->check(state_->stream != nullptr);
  if (state_->atomic_file && exists(file)) {
    std::error_code unsupported;
    permissions(state_->atomic_file->path(), status(file).permissions(), unsupported);
  }
}

OutputFile::OutputFile(OutputFile&&) noexcept = default;
OutputFile& OutputFile::operator=(OutputFile&&) noexcept = default;
OutputFile::~OutputFile() = default;

void OutputFile::write(std::string_view bytes) {
  if (bytes.empty()) return;
  state_->check(std::fwrite(bytes.data(), 1, bytes.size(), state_->stream.get()) == bytes.size());
}

void OutputFile::commit() {
  state_->check(std::fclose(state_->stream.release()) == 0);
  if (state_->atomic_file) state_->atomic_file->commit();
}

void write_file(const fs::path& file, std::string_view bytes) {
  OutputFile output(file);
  output.write(bytes);
  output.commit();
}

}  // namespace polarloc
