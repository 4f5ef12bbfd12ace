#include "outputs.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "polarloc/error.hpp"

namespace polarloc::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStandardOutput = "/dev/stdout";

bool has_prefix(const fs::path& file, std::string_view prefix) {
  std::string start(prefix.size(), '\0');
  std::ifstream(file).read(start.data(), std::ssize(start));
  return start == prefix;
}

bool is_report(const fs::path& file) {
  return has_prefix(file, kHtmlReportPrefix) || has_prefix(file, kJsonReportPrefix);
}

/// No command reads such a file from a directory. The last two are a pose graph and a map, whose
/// SQLite header holds its application id.
bool is_earlier_output(const fs::path& file) {
  constexpr std::size_t kApplicationIdOffset = 68;
  std::string header(kApplicationIdOffset + 4, '\0');
  std::ifstream(file).read(header.data(), std::ssize(header));
  return fs::is_empty(file) || has_prefix(file, kMatchCsvPrefix) ||
         has_prefix(file, kTrackCsvPrefix) || is_report(file) ||
         header.starts_with("VERTEX_SE3:QUAT") || header.ends_with("PLOC");
}

/// Unlike `fs::equivalent`, it compares pipes too. A terminal or /dev/null may be shared.
bool is_same_inode(const fs::path& a, const fs::path& b) {
  struct stat a_status{};
  struct stat b_status{};
  return stat(a.c_str(), &a_status) == 0 && stat(b.c_str(), &b_status) == 0 &&
         a_status.st_dev == b_status.st_dev && a_status.st_ino == b_status.st_ino &&
         !S_ISCHR(a_status.st_mode);
}

bool is_same_output(const fs::path& a, const fs::path& b) {
  if (exists(a) || exists(b)) return is_same_inode(a, b);
  return resolve_symlinks(a) == resolve_symlinks(b);
}

bool contains_file(const fs::path& directory, const fs::path& file) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(directory,
                                              fs::directory_options::follow_directory_symlink |
                                                  fs::directory_options::skip_permission_denied,
                                              error);
       entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (is_same_inode(entry->path(), file)) return true;
  }
  return false;
}

void check_not_input(const OutputOption& output, std::span<const fs::path> inputs) {
  const bool may_be_data = is_regular_file(output.file) && !is_output_stream(output.file) &&
                           !is_earlier_output(output.file);
  for (const fs::path& input : inputs) {
    if (is_same_inode(output.file, input) || (may_be_data && contains_file(input, output.file))) {
      throw Error(fmt::format("{} {} would overwrite the input {}; choose another name",
                              output.name, output.file.string(), input.string()));
    }
  }
}

}  // namespace

OutputFile open_output(const fs::path& file, OutputKind kind, bool force) {
  if (file.empty()) return OutputFile(kStandardOutput);
  if (!force && is_regular_file(file) && !is_output_stream(file) && !fs::is_empty(file) &&
      !(kind == OutputKind::kMatchCsv && has_prefix(file, kMatchCsvPrefix)) &&
      !(kind == OutputKind::kTrackCsv && has_prefix(file, kTrackCsvPrefix)) &&
      !(kind == OutputKind::kReport && is_report(file))) {
    throw Error(
        fmt::format("{}: exists already; choose another name or add --force", file.string()));
  }
  return OutputFile(file);
}

void check_distinct_outputs(std::vector<OutputOption> outputs, std::span<const fs::path> inputs) {
  for (OutputOption& output : outputs) {
    if (output.name == "--out" && output.file.empty()) output.file = kStandardOutput;
  }
  std::erase_if(outputs, [](const OutputOption& output) { return output.file.empty(); });
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    check_not_input(outputs[i], inputs);
    for (const OutputOption& other : std::span(outputs).first(i)) {
      if (is_same_output(other.file, outputs[i].file)) {
        throw Error(fmt::format("{} and {} name the same file, {}", other.name, outputs[i].name,
                                outputs[i].file.string()));
      }
    }
  }
}

}  // namespace polarloc::cli
