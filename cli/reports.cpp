#include "reports.hpp"

#include <fmt/format.h>

#include "csv_fields.hpp"
#include "polarloc/registration.hpp"

namespace polarloc::cli {
namespace {

/// `place_index` is that of the best candidate, if there is one.
eval::Report::Row create_frame_row(const FrameResult& result, std::size_t place_index) {
  if (result.matches.empty())
    return {.query_index = result.index, .reason = std::string(kBadScanReason)};
  return eval::create_report_row(result.index, result.matches[0], place_index);
}

const Candidate* find_best_candidate(const FrameResult& result) {
  if (result.matches.empty()) return nullptr;
  const std::optional<Candidate>& best = result.matches[0].best;
  return best ? &*best : nullptr;
}

/// From the ground-aligned frame of `current` to that of `previous`.
Eigen::Isometry3d compute_planar_motion(const Description& previous, const Description& current) {
  const std::optional<Registration> registration = register_scans(previous, current);
  if (!registration) return Eigen::Isometry3d::Identity();
  const Eigen::Isometry3d motion = previous.T_ground_sensor() * registration->T_target_source *
                                   current.T_ground_sensor().inverse();
  return Eigen::Translation3d(motion(0, 3), motion(1, 3), 0) *
         Eigen::AngleAxisd(std::atan2(motion(1, 0), motion(0, 0)), Eigen::Vector3d::UnitZ());
}

}  // namespace

std::optional<HtmlReportWriter> open_report(const std::filesystem::path& file, bool force) {
  if (file.empty()) return std::nullopt;
  return HtmlReportWriter(file, force);
}

void write_report(const HtmlReportWriter& writer, const eval::Report& report) {
  writer.write(eval::get_report_html(), eval::format_report_json(report));
}

LoopsReportBuilder::LoopsReportBuilder(std::string title, const ScanPipeline& pipeline)
    : pipeline_(pipeline),
      report_{.title = std::move(title),
              .position_note =
                  pipeline.get_stamp(0).T_odometry_sensor
                      ? "Positions are the odometry's."
                      : "Positions come from aligning each scan with the last, so they drift.",
              .describe_query = std::bind_front(&ScanPipeline::describe_frame, pipeline),
              .describe_place = std::bind_front(&ScanPipeline::describe_frame, pipeline)} {}

void LoopsReportBuilder::add(const FrameResult& result) {
  std::optional<Eigen::Isometry3d> pose = pipeline_.get_stamp(result.index).T_odometry_sensor;
  if (const auto& current = result.description; current && !pose) {
    if (previous_) T_start_ground_ = T_start_ground_ * compute_planar_motion(*previous_, *current);
    previous_ = current;
    pose = T_start_ground_ * current->T_ground_sensor();
  }
  report_.queries.push_back({pipeline_.get_name(result.index), pose});
  const Candidate* const best = find_best_candidate(result);
  report_.rows.push_back(create_frame_row(result, best != nullptr ? best->place.id : 0));
}

LocateReportBuilder::LocateReportBuilder(std::string title, const ScanPipeline& pipeline,
                                         const Map& map)
    : pipeline_(pipeline),
      report_{.title = std::move(title),
              .position_note =
                  "The map has no poses, so its places are laid out by number above the queries.",
              .describe_query = std::bind_front(&ScanPipeline::describe_frame, pipeline)} {
  std::vector<std::int64_t> ids;
  for (const Place& place : map.places()) {
    place_indices_[place.id] = ids.size();
    ids.push_back(place.id);
    report_.places.push_back({place.name.empty() ? fmt::format("place {}", place.id) : place.name});
    if (!place.T_world_sensor) continue;
    report_.places.back().T_world_sensor = place.T_world_sensor;
    report_.position_note = "Positions are the map's. A scan without a pose is only in the strip.";
  }
  report_.describe_place = [&map, ids](std::size_t index) {
    return map.entry(ids[index], map.model()).description;
  };
}

void LocateReportBuilder::add(const FrameResult& result) {
  const Candidate* const best = find_best_candidate(result);
  report_.queries.push_back({pipeline_.get_name(result.index)});
  report_.rows.push_back(
      create_frame_row(result, best != nullptr ? place_indices_.at(best->place.id) : 0));
  if (best != nullptr && result.matches[0].accepted() && best->place.T_world_sensor) {
    report_.queries.back().T_world_sensor = *best->place.T_world_sensor * best->T_match_query;
  }
}

void LocateReportBuilder::add(FrameResult result, const PoseEstimate& estimate) {
  if (result.description) result.matches = {estimate.match};
  add(result);
  report_.rows.back().state = to_string(estimate.state);
  report_.queries.back().T_world_sensor = estimate.T_world_sensor;
}

}  // namespace polarloc::cli
