#include "html_report_writer.hpp"

#include <fmt/format.h>

namespace polarloc::cli {
namespace {

/// The policy keeps the page from loading anything at all.
constexpr std::string_view kHtmlHead = R"(<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
)";

}  // namespace

HtmlReportWriter::HtmlReportWriter(const std::filesystem::path& file, bool force)
    : is_json_(file.extension() == ".json"),
      output_(open_output(file, OutputKind::kReport, force)) {}

void HtmlReportWriter::write(std::string_view body, std::string_view json) const {
  const std::string data = fmt::format("{}{}", kJsonReportPrefix, json.substr(1));
  if (is_json_) {
    output_.write(data + "\n");
  } else {
    // In JSON a "<" can only be inside a string, where the escape keeps it from ending the script.
    std::string script;
    for (const char c : data) script += c == '<' ? "\\u003c" : std::string_view(&c, 1);
    output_.write(fmt::format("{}{}<script>const data = {};</script>\n{}", kHtmlReportPrefix,
                              kHtmlHead, script, body));
  }
  output_.commit();
}

}  // namespace polarloc::cli
