#pragma once

#include <map>
#include <string>

#include "eval/report.hpp"
#include "html_report_writer.hpp"
#include "polarloc/localizer.hpp"

/// What --report writes.
namespace polarloc::cli {

/// Returns nothing if `file` is empty.
std::optional<HtmlReportWriter> open_report(const std::filesystem::path& file, bool force);
void write_report(const HtmlReportWriter& writer, const eval::Report& report);

class LoopsReportBuilder {
 public:
  LoopsReportBuilder(std::string title, const ScanPipeline& pipeline);

  /// Takes each frame in order.
  void add(const FrameResult& result);
  [[nodiscard]] const eval::Report& get_report() const { return report_; }

 private:
  ScanPipeline pipeline_;
  eval::Report report_;
  std::optional<Description> previous_;
  /// The pose of the previous scan's ground-aligned frame, if there is no odometry.
  Eigen::Isometry3d T_start_ground_ = Eigen::Isometry3d::Identity();
};

class LocateReportBuilder {
 public:
  /// `map` must outlive the report.
  LocateReportBuilder(std::string title, const ScanPipeline& pipeline, const Map& map);

  /// Takes each frame in order.
  void add(const FrameResult& result);
  /// The same for `track`.
  void add(FrameResult result, const PoseEstimate& estimate);
  [[nodiscard]] const eval::Report& get_report() const { return report_; }

 private:
  ScanPipeline pipeline_;
  eval::Report report_;
  std::map<std::int64_t, std::size_t> place_indices_;  ///< In `Report::places`, by id.
};

}  // namespace polarloc::cli
