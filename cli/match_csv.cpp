#include "match_csv.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "csv_fields.hpp"

namespace polarloc::cli {
namespace {

/// A name stays text in a spreadsheet, even if it begins like a formula.
std::string escape_text(std::string_view text) {
  const bool is_formula = text.find_first_of("=+-@\t\r") == 0;
  if (!is_formula && text.find_first_of(",;\"\r\n") == std::string_view::npos)
    return std::string(text);
  std::string field = is_formula ? "\"'" : "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

/// The world pose and the information, which only an accepted match has.
std::string format_verified_fields(const Match& match) {
  if (!match.accepted() || !match.best)
    return format_empty_fields(kPoseColumnCount + kTriangleColumnCount);
  const Candidate& best = *match.best;
  const auto& T_world_match = best.place.T_world_sensor;
  return (T_world_match ? format_pose(*T_world_match * best.T_match_query)
                        : format_empty_fields(kPoseColumnCount)) +
         format_upper_triangle(best.information);
}

std::string format_statistics(const Match& match, std::span<const std::string_view> names) {
  std::string fields;
  for (const std::string_view name : names) {
    const auto statistic = std::ranges::find(match.statistics, name, &Statistic::name);
    fields += statistic == match.statistics.end() ? "," : fmt::format(",{:.6g}", statistic->value);
  }
  return fields;
}

}  // namespace

MatchCsvWriter::MatchCsvWriter(const std::filesystem::path& file, bool force,
                               std::span<const std::string_view> statistic_names)
    : output_(open_output(file, OutputKind::kMatchCsv, force)), statistic_names_(statistic_names) {
  std::string header = fmt::format(
      "{},query_name,match_name,world_x,world_y,world_z,world_qx,world_qy,world_qz,world_qw{}",
      kMatchCsvPrefix, format_triangle_header("info"));
  for (const std::string_view name : statistic_names) header += fmt::format(",{}", name);
  output_.write(header + '\n');
}

void MatchCsvWriter::write_row(const std::string& name, std::string_view reason,
                               const Match& match) {
  const std::optional<Candidate>& best = match.best;
  output_.write(
      fmt::format("{},{},{:d},{:.4f}{},{},{},{}{}{}\n", scan_count_,
                  best ? std::to_string(best->place.id) : "", match.accepted(), match.score,
                  best ? format_pose(best->T_match_query) : format_empty_fields(kPoseColumnCount),
                  reason, escape_text(name), best ? escape_text(best->place.name) : "",
                  format_verified_fields(match), format_statistics(match, statistic_names_)));
}

void MatchCsvWriter::add(const FrameResult& result, const std::string& name) {
  const std::vector<Match>& matches = result.matches;
  if (matches.empty()) write_row(name, kBadScanReason, {});
  for (const Match& match : matches) write_row(name, to_string(match.reason), match);
  ++reason_counts_[matches.empty() ? kBadScanReason : to_string(matches[0].reason)];
  ++scan_count_;
}

void MatchCsvWriter::commit() {
  output_.commit();
  std::string summary =
      fmt::format("{} scans: {} accepted", scan_count_, reason_counts_["accepted"]);
  for (const auto& [reason, count] : reason_counts_) {
    if (reason != "accepted") summary += fmt::format(", {} {}", count, reason);
  }
  fmt::print(stderr, "{}\n", summary);
}

}  // namespace polarloc::cli
