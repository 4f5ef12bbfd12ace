#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "eval/outcome.hpp"
#include "polarloc/radar.hpp"

namespace polarloc::eval {

/// Some or all of one sequence in a data set.
struct Segment {
  std::vector<std::string> directories;  ///< Where downloads put it, from the data set's root.
  /// The frame numbers that count, by the scans' names.
  std::size_t first_frame = 0;
  std::size_t last_frame = SIZE_MAX;
  /// The fractions of the sequence that count, by the scans' order.
  double begin_fraction = 0;
  double end_fraction = 1;

  /// Throws if it is in none of the directories.
  [[nodiscard]] std::filesystem::path find_directory(const std::filesystem::path& root) const;
  [[nodiscard]] bool contains(const std::vector<std::filesystem::path>& scans, std::size_t i) const;
};

struct SegmentPair {
  Segment map;
  Segment queries;
};

/// A published choice of maps and queries. The outcomes of its pairs are pooled.
struct Split {
  std::string name;
  std::string summary;
  std::vector<SegmentPair> pairs;
  double radius = kRevisitMetres;
  double max_heading_degrees = 180;
  std::optional<RadarKind> radar = {};  ///< Of the queries.
};

const std::vector<Split>& list_named_splits();

}  // namespace polarloc::eval
