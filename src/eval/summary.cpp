#include "eval/summary.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace polarloc::eval {
namespace {

using Json = nlohmann::ordered_json;

/// A longer curve is subsampled evenly.
constexpr std::size_t kMaxCurvePointCount = 500;

constexpr std::array<std::string_view, 4> kSearchNames{
    "exact", "HNSW with 16 links, and 100 candidates to build and to search",
    "exact, by Euclidean distance", "exhaustive Scan Context"};

std::string_view get_search_name(Search search) {
  return kSearchNames.at(static_cast<std::size_t>(search));
}

std::string format_protocol(const Protocol& protocol, const Scores& scores) {
  std::string text = protocol.name.empty() ? "" : protocol.name + "\n";
  if (protocol.loop) {
    text += fmt::format("Loops to scans over {} s and {} m of path behind\n",
                        protocol.loop->gap_seconds, protocol.loop->gap_metres);
  }
  return text + fmt::format(
                    "{} queries, of which {} are revisits within {} m{}; recalls count only "
                    "those\nSearch: {}\n",
                    scores.query_count, scores.revisit_count, protocol.radius,
                    protocol.max_heading_degrees < 180
                        ? fmt::format(" and {} degrees", protocol.max_heading_degrees)
                        : "",
                    get_search_name(protocol.search));
}

Json convert_curve_to_json(const Curve& curve) {
  Json points = Json::array();
  const std::size_t count = std::min(curve.points.size(), kMaxCurvePointCount);
  for (std::size_t i = 1; i <= count; ++i) {
    const CurvePoint& point = curve.points[i * curve.points.size() / count - 1];
    points.push_back({{"threshold", point.threshold},
                      {"precision", point.precision},
                      {"recall", point.recall},
                      {"top1_recall", point.top1_recall}});
  }
  return points;
}

Json convert_bins_to_json(const std::vector<RecallBin>& bins, bool is_verified) {
  Json rows;
  for (const RecallBin& bin : bins) {
    rows.push_back({{"from", bin.lower_bound},
                    {"revisits", bin.revisit_count},
                    {"descriptor_recall", bin.descriptor_recall}});
    if (is_verified) rows.back()["recall"] = bin.recall;
  }
  return rows;
}

}  // namespace

std::string format_scores_text(const Protocol& protocol, const Scores& scores) {
  std::string text = format_protocol(protocol, scores);
  const auto add_row = [&](const std::string& label, const std::string& descriptor,
                           const std::string& verified) {
    const std::string cells =
        fmt::format("{:>11}{:>11}", descriptor, protocol.is_verified ? verified : "");
    const std::size_t end = cells.find_last_not_of(' ');
    if (end != std::string::npos)
      text += fmt::format("  {:<52}{}\n", label, cells.substr(0, end + 1));
  };
  const auto format_number = [](double value) { return fmt::format("{:.3f}", value); };
  add_row("", "descriptor", "verified");
  add_row("Recall@1", format_number(scores.descriptor_recall.at(1)), format_number(scores.recall));
  add_row("Recall@1 of the best aligned place, accepted or not", "",
          format_number(scores.candidate_recall));
  for (const int k : {5, 10, 20, 25})
    add_row(fmt::format("Recall@{}", k), format_number(scores.descriptor_recall.at(k)), "");
  add_row("Recall@1 %", format_number(scores.descriptor_recall_one_percent), "");
  add_row("Maximum F1", format_number(scores.descriptor_curve.max_f1),
          format_number(scores.curve.max_f1));
  add_row("Recall at 100 % precision",
          format_number(scores.descriptor_curve.recall_at_full_precision),
          format_number(scores.curve.recall_at_full_precision));
  const auto add_bin_rows = [&](const std::vector<RecallBin>& all, const char* what,
                                const char* unit) {
    for (const RecallBin& bin : all) {
      if (bin.revisit_count == 0) continue;
      add_row(fmt::format("Recall@1, {} from {} {} ({} revisits)", what, bin.lower_bound, unit,
                          bin.revisit_count),
              format_number(bin.descriptor_recall), format_number(bin.recall));
    }
  };
  add_bin_rows(scores.by_heading, "heading", "degrees");
  add_bin_rows(scores.by_offset, "sideways", "m");
  add_row(fmt::format("False: over {} m or {} degrees off, or a wrong floor", kFalseMetres,
                      kFalseDegrees),
          "", std::to_string(scores.false_match_count));
  add_row(
      fmt::format("Inexact matches, over {} m or {} degrees off", kCorrectMetres, kCorrectDegrees),
      "", std::to_string(scores.inexact_match_count));
  add_row("Highest score of a false candidate", "", format_number(scores.highest_false_score));
  if (scores.median_metres && scores.median_degrees) {
    add_row("Median pose error in metres", "", format_number(*scores.median_metres));
    add_row("Median pose error in degrees", "", format_number(*scores.median_degrees));
  }
  for (const auto& [reason, count] : scores.rejected_revisit_counts)
    add_row("Revisits rejected as " + reason, "", std::to_string(count));
  for (const Stage stage : {kRead, kDescribe, kSearch}) {
    const auto format_time = [&](Stage timed_stage) {
      return format_number(scores.median_milliseconds.at(timed_stage));
    };
    add_row(fmt::format("Median milliseconds to {}",
                        stage == kSearch ? "match" : kStageNames.at(stage)),
            format_time(stage), format_time(stage == kSearch ? kLocate : stage));
  }
  return text;
}

std::string format_scores_json(const Protocol& protocol, const Scores& scores) {
  Json json{{"protocol", format_protocol(protocol, scores)},
            {"queries", scores.query_count},
            {"revisits", scores.revisit_count},
            {"revisit_metres", protocol.radius},
            {"gap_seconds", protocol.loop ? Json(protocol.loop->gap_seconds) : Json()},
            {"gap_metres", protocol.loop ? Json(protocol.loop->gap_metres) : Json()}};
  if (protocol.is_verified) {
    json.update({{"recall", scores.recall},
                 {"candidate_recall", scores.candidate_recall},
                 {"max_f1", scores.curve.max_f1},
                 {"recall_at_full_precision", scores.curve.recall_at_full_precision},
                 {"false_matches", scores.false_match_count},
                 {"inexact_matches", scores.inexact_match_count},
                 {"highest_false_score", scores.highest_false_score},
                 {"median_metres", scores.median_metres},
                 {"median_degrees", scores.median_degrees},
                 {"median_chi_square", scores.median_chi_square},
                 {"refused_revisits", scores.rejected_revisit_counts}});
  }
  for (const auto& [k, recall] : scores.descriptor_recall)
    json["descriptor_recall"][std::to_string(k)] = recall;
  json.update(
      {{"descriptor_recall_one_percent", scores.descriptor_recall_one_percent},
       {"descriptor_max_f1", scores.descriptor_curve.max_f1},
       {"descriptor_recall_at_full_precision", scores.descriptor_curve.recall_at_full_precision},
       {"by_heading_degrees", convert_bins_to_json(scores.by_heading, protocol.is_verified)},
       {"by_sideways_metres", convert_bins_to_json(scores.by_offset, protocol.is_verified)}});
  for (std::size_t stage = 0;
       stage < (protocol.is_verified ? kStageNames.size() : std::size_t{kLocate}); ++stage) {
    json["median_milliseconds"][kStageNames.at(stage)] = scores.median_milliseconds.at(stage);
  }
  json["descriptor_curve"] = convert_curve_to_json(scores.descriptor_curve);
  if (protocol.is_verified) json["curve"] = convert_curve_to_json(scores.curve);
  return json.dump(2);
}

}  // namespace polarloc::eval
