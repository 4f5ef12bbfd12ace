#include "eval/splits.hpp"

#include <fmt/ranges.h>

#include <charconv>

#include "core/errors.hpp"

namespace polarloc::eval {
namespace {

Segment create_kitti_segment(std::size_t first_frame, std::size_t last_frame) {
  return {{"sequences/00", "dataset/sequences/00", "00"}, first_frame, last_frame};
}

Segment create_nclt_segment(const std::string& date) {
  return {{date + "_vel/" + date, date + "_vel", date, "velodyne_data/" + date}};
}

SegmentPair create_reverse_pair(const std::string& route) {
  return {{{route + "-out"}}, {{route + "-back"}}};
}

Split create_radar_split(const char* name, RadarKind kind, const std::string& map,
                         const std::string& queries, double max_heading_degrees = 180) {
  return {name,
          fmt::format("The radar of {} in a LiDAR map of {}", queries, map),
          {{{{map}}, {{queries}}}},
          kRadarRevisitMetres,
          max_heading_degrees,
          kind};
}

}  // namespace

std::filesystem::path Segment::find_directory(const std::filesystem::path& root) const {
  for (const std::string& directory : directories) {
    if (is_directory(root / directory)) return root / directory;
  }
  throw_error("{}: has no directory {}; give the data set's root", root.string(),
              fmt::join(directories, " or "));
}

bool Segment::contains(const std::vector<std::filesystem::path>& scans, std::size_t i) const {
  const std::filesystem::path& scan = scans[i];
  const double fraction = static_cast<double>(i) / static_cast<double>(scans.size());
  if (fraction < begin_fraction || fraction >= end_fraction) return false;
  if (last_frame == SIZE_MAX) return true;
  const std::string stem = scan.stem().string();
  std::size_t frame = 0;
  const auto [end, error] = std::from_chars(stem.data(), stem.data() + stem.size(), frame);
  if (error != std::errc() || end != stem.data() + stem.size())
    throw_error("{}: is not named by its frame number", scan.string());
  return frame >= first_frame && frame <= last_frame;
}

const std::vector<Split>& list_named_splits() {
  static const std::vector<Split> splits{
      {"kitti",
       "KITTI 00: frames 3200 to 4540 in a map of frames 0 to 3000",
       {{create_kitti_segment(0, 3000), create_kitti_segment(3200, 4540)}}},
      {"nclt",
       "NCLT: 2012-02-05 in a map of 2012-01-08",
       {{create_nclt_segment("2012-01-08"), create_nclt_segment("2012-02-05")}}},
      {"reverse",
       "Simulated reverse revisits: each way back in a map of the way out",
       {create_reverse_pair("paved"), create_reverse_pair("dirt")}},
      create_radar_split("mulran-riverside", RadarKind::kScanning, "Riverside01", "Riverside02"),
      create_radar_split("mulran-dcc", RadarKind::kScanning, "DCC01", "DCC02"),
      create_radar_split("boreas-clear", RadarKind::kScanning, "boreas-2020-12-18-13-44",
                         "boreas-2021-09-14-20-00"),
      create_radar_split("boreas-snow", RadarKind::kScanning, "boreas-2020-12-18-13-44",
                         "boreas-2021-01-26-11-22"),
      create_radar_split("snail-radar", RadarKind::k4d, "20240116/data2", "20240116_eve/data3", 30),
      {"nuscenes",
       "nuScenes: the radars of a location's later half in a map of its earlier half",
       {{{.directories = {"."}, .end_fraction = 0.5},
         {.directories = {"."}, .begin_fraction = 0.5}}},
       kRadarRevisitMetres,
       180,
       RadarKind::kChip},
  };
  return splits;
}

}  // namespace polarloc::eval
