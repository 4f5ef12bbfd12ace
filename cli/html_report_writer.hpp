#pragma once

#include <filesystem>
#include <string_view>

#include "outputs.hpp"

namespace polarloc::cli {

/// An HTML file that holds all of its data, or with the extension .json that data alone.
class HtmlReportWriter {
 public:
  /// Opens the file with `open_output`.
  HtmlReportWriter(const std::filesystem::path& file, bool force);

  /// `body` finds the object in `json` as the script variable `data`. Call it once.
  void write(std::string_view body, std::string_view json) const;

 private:
  bool is_json_;
  mutable OutputFile output_;
};

}  // namespace polarloc::cli
