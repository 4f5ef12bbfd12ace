#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "eval/outcome.hpp"
#include "polarloc/model.hpp"

namespace polarloc::eval {

/// What the HTML report shows of one run.
struct Report {
  struct Scan {
    std::string name;
    std::optional<Eigen::Isometry3d> T_world_sensor = {};
  };

  struct Row {
    std::size_t query_index = 0;
    std::string reason;  ///< As in the CSV, or "nearest" for a match that nothing verified.
    double score = 0;
    std::optional<std::size_t> place_index =
        {};  ///< Of the match, or of the best rejected candidate.
    Eigen::Isometry3d T_match_query = Eigen::Isometry3d::Identity();
    MatchClass match_class = MatchClass::kNone;
    std::vector<Statistic> statistics = {};
    std::string_view state = {};  ///< The name of a `TrackingState`, or empty.

    [[nodiscard]] bool is_match() const { return reason == "accepted" || reason == "nearest"; }
  };

  std::string title;
  std::string position_note;  ///< A sentence on where the positions come from.
  std::vector<Scan> queries = {};
  std::vector<Scan> places = {};  ///< Empty if the queries are their own places.
  std::vector<Row> rows = {};
  /// Called from many threads, for the rows that get pictures and for the map's image.
  std::function<Description(std::size_t)> describe_query = {};
  std::function<Description(std::size_t)> describe_place = {};
  std::string scores_json = {};  ///< From `format_scores_json`, or empty.
};

/// Keeps a report under about 20 MB. Wrong matches, and then rejections, get theirs first.
inline constexpr std::size_t kMaxPictureCount = 1000;

/// `place_index` is that of the match's candidate in `Report::places`.
Report::Row create_report_row(std::size_t query_index, const Match& match, std::size_t place_index);

std::string format_report_json(const Report& report);

/// The HTML that displays that JSON.
std::string_view get_report_html();

}  // namespace polarloc::eval
