#include "eval/report.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/embed.hpp"
#include "core/parallel.hpp"
#include "eval/map_image.hpp"
#include "polarloc/error.hpp"
#include "polarloc/inspect.hpp"

POLARLOC_EMBED(embedded_report_html, "src/eval/report.html")

namespace polarloc::eval {
namespace {

using Json = nlohmann::ordered_json;

/// report.html assumes these.
constexpr int kRingCount = 32;
constexpr int kSectorCount = 64;
constexpr float kPolarRangeMetres = 60;
constexpr float kOverlayRangeMetres = 63;
constexpr std::size_t kMaxDotCount = 1000;
/// Scans whose points all lie within this range are magnified threefold.
constexpr float kIndoorRangeMetres = 27;
/// By `MatchClass`.
constexpr std::array<const char*, 4> kMatchClassNames{"", "right", "inexact", "false"};

std::string format_hex(const std::vector<std::uint8_t>& bytes) {
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

double round_to_thousandths(double value) { return std::round(value * 1000) / 1000; }

/// The x and y of occupied cells, a byte each, in half metres from -64 m.
std::vector<std::uint8_t> render_dots(const Description& description,
                                      const Eigen::Affine3f& T_view_ground) {
  std::vector<std::array<std::uint8_t, 2>> cells;
  for (const Eigen::Vector3f& point : description.points()) {
    const Eigen::Vector2f position = (T_view_ground * point).head<2>();
    if (!(position.norm() < kOverlayRangeMetres)) continue;
    const Eigen::Array2f cell = (2 * position.array() + 128).round();
    cells.push_back({static_cast<std::uint8_t>(cell.x()), static_cast<std::uint8_t>(cell.y())});
  }
  std::ranges::sort(cells);
  cells.erase(std::ranges::unique(cells).begin(), cells.end());
  const std::size_t count = std::min(cells.size(), kMaxDotCount);
  std::vector<std::uint8_t> dots;
  for (std::size_t i = 0; i < count; ++i) dots.append_range(cells[i * cells.size() / count]);
  return dots;
}

/// "polar" has a byte for each cell, with two bits for each height band.
Json render_picture(const Description& description, const Eigen::Affine3f& T_view_ground) {
  const std::vector<float> image =
      render_polar_image(description, kRingCount, kSectorCount, kPolarRangeMetres);
  std::vector<std::uint8_t> polar(std::size_t{kRingCount} * kSectorCount);
  for (std::size_t i = 0; i < image.size(); ++i)
    polar[i % polar.size()] |= std::lround(3 * image[i]) << (2 * (i / polar.size()));
  return {{"dots", format_hex(render_dots(description, T_view_ground))},
          {"polar", format_hex(polar)}};
}

Json render_pictures(const Report& report, const Report::Row& row) try {
  const Description query = report.describe_query(row.query_index);
  const Description place = row.place_index ? report.describe_place(*row.place_index) : query;
  const bool is_indoor = std::ranges::all_of(place.points(), [](const Eigen::Vector3f& point) {
    return point.head<2>().norm() < kIndoorRangeMetres;
  });
  const float scale = is_indoor ? 3 : 1;
  const Eigen::Affine3f T_view_place(Eigen::Scaling(scale));
  const Eigen::Isometry3d T_place_query =
      place.T_ground_sensor() * row.T_match_query * query.T_ground_sensor().inverse();
  Json pictures{{"query", render_picture(query, T_view_place * T_place_query.cast<float>())},
                {"scale", scale}};
  if (row.place_index) pictures["place"] = render_picture(place, T_view_place);
  return pictures;
} catch (const Error&) {
  return {};  // With descriptors from a file, this is the first time that a scan is read.
}

/// Wrong matches and then rejections each get up to half of what is left, or more if the later
/// groups need less. Other matches get the rest. They are spread evenly within each group.
std::vector<std::size_t> select_rows_for_pictures(const std::vector<Report::Row>& rows) {
  std::array<std::vector<std::size_t>, 3> groups;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    groups[!rows[i].is_match()                           ? 1
           : rows[i].match_class >= MatchClass::kInexact ? 0
                                                         : 2]
        .push_back(i);
  }
  std::vector<std::size_t> selected;
  std::size_t later_count = rows.size();
  for (const std::vector<std::size_t>& group : groups) {
    later_count -= group.size();
    const std::size_t available_count = kMaxPictureCount - selected.size();
    const std::size_t count =
        std::min(group.size(), available_count - std::min(later_count, available_count / 2));
    for (std::size_t i = 0; i < count; ++i) selected.push_back(group[i * group.size() / count]);
  }
  return selected;
}

/// A row's statistics are a prefix of the longest list, whose names are added to `names`.
Json convert_row_to_json(const Report::Row& row, std::vector<std::string_view>& names) {
  Json json{{"query", row.query_index},
            {"reason", row.reason},
            {"score", round_to_thousandths(row.score)}};
  if (!row.state.empty()) json["state"] = row.state;
  if (!row.place_index) return json;
  json[row.is_match() ? "place" : "candidate"] = *row.place_index;
  json["metres"] = round_to_thousandths(row.T_match_query.translation().norm());
  if (row.is_match()) json["verdict"] = kMatchClassNames.at(std::to_underlying(row.match_class));
  for (std::size_t i = 0; i < row.statistics.size(); ++i) {
    if (i == names.size()) names.push_back(row.statistics[i].name);
    json["statistics"].push_back(round_to_thousandths(row.statistics[i].value));
  }
  return json;
}

Json convert_map_to_json(const Report& report) {
  const MapImage image = render_map_image(report.places.empty() ? report.queries : report.places,
                                          report.describe_place);
  return {{"origin", {image.origin.x(), image.origin.y()}},
          {"cell_metres", image.cell_metres},
          {"width", image.width},
          {"gaps", image.gaps},
          {"weights", image.weights}};
}

Json convert_scans_to_json(const std::vector<Report::Scan>& scans) {
  Json list = Json::array();
  for (const Report::Scan& scan : scans) {
    list.push_back({{"name", scan.name}});
    if (const auto& pose = scan.T_world_sensor) {
      list.back()["at"] = {round_to_thousandths(pose->translation().x()),
                           round_to_thousandths(pose->translation().y())};
    }
  }
  return list;
}

}  // namespace

Report::Row create_report_row(std::size_t query_index, const Match& match,
                              std::size_t place_index) {
  Report::Row row{.query_index = query_index,
                  .reason = std::string(to_string(match.reason)),
                  .score = match.score,
                  .statistics = match.statistics};
  if (match.best) {
    row.place_index = place_index;
    row.T_match_query = match.best->T_match_query;
  }
  return row;
}

std::string format_report_json(const Report& report) {
  Json rows = Json::array();
  std::vector<std::string_view> statistic_names;
  for (const Report::Row& row : report.rows)
    rows.push_back(convert_row_to_json(row, statistic_names));
  const std::vector<std::size_t> selected = select_rows_for_pictures(report.rows);
  for_each_ordered(
      selected.size(),
      [&](std::size_t i) { return render_pictures(report, report.rows[selected[i]]); },
      [&](std::size_t i, const Json& pictures) { rows[selected[i]]["pictures"] = pictures; });
  Json json{{"title", report.title},
            {"positions", report.position_note},
            {"queries", convert_scans_to_json(report.queries)}};
  if (!report.places.empty()) json["places"] = convert_scans_to_json(report.places);
  json["map"] = convert_map_to_json(report);
  json["statistic_names"] = statistic_names;
  json["rows"] = std::move(rows);
  if (!report.scores_json.empty()) json["scores"] = Json::parse(report.scores_json);
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string_view get_report_html() { return embedded_report_html(); }

}  // namespace polarloc::eval
