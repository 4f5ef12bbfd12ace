#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "polarloc/match.hpp"

namespace polarloc {

/// The standard deviation of odometry after 100 m. Its variance grows with the path.
struct OdometryNoise {
  double metres = 0.5;
  double degrees = 0.5;
};

/// A pose graph in g2o's text format. Vertex i is frame i, and odometry joins it to the next.
/// docs/integration.md describes the file. It is for one thread at a time.
class G2oGraph {
 public:
  /// Throws `Error` unless every stamp has odometry.
  explicit G2oGraph(std::span<const Stamp> stamps, const OdometryNoise& noise = {});

  /// If the match is accepted, adds an edge from the earlier frame whose index is its place's id.
  void add_loop(std::size_t frame_index, const Match& match);
  /// If the match is accepted and its place has a pose, adds an edge from a fixed vertex for it.
  void add_location(std::size_t frame_index, const Match& match);

  [[nodiscard]] std::string to_text() const;
  /// Replaces `file` atomically.
  void save(const std::filesystem::path& file) const;

 private:
  std::vector<Eigen::Isometry3d> odometry_;
  std::string edges_;
  std::string place_vertices_;                      ///< They are numbered after the frames.
  std::map<std::int64_t, std::size_t> vertex_ids_;  ///< By place id.
  /// From the best match, so that the initial vertices lie near their places in a map.
  Eigen::Isometry3d T_world_odometry_ = Eigen::Isometry3d::Identity();
  double best_score_ = 0;
};

}  // namespace polarloc
