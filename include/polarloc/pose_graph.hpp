#pragma once

#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

#include "polarloc/match.hpp"

namespace polarloc {

/// A 6-DoF pose graph whose optimiser rejects false loops. It is for one thread at a time.
class PoseGraph {
 public:
  struct Vertex {
    std::int64_t id;
    Eigen::Isometry3d T_world_sensor;
    bool is_fixed = false;
  };

  struct Edge {
    std::int64_t from_id;
    std::int64_t to_id;
    Eigen::Isometry3d T_from_to;
    Information information;  ///< As `Candidate::information`, with `to_id` as the query.
    bool is_loop = false;     ///< Only a loop can be an outlier.
    bool is_outlier = false;  ///< Set by `optimize`.
  };

  struct Summary {
    int iteration_count = 0;
    bool has_converged = false;
    /// The sum of `e^T information e` over the edges that are not outliers.
    double chi_square = 0;
    std::size_t loop_count = 0;  ///< Outliers included.
    std::size_t outlier_count = 0;
  };

  /// The pose is the initial guess, such as the odometry. Throws if `id` exists.
  void add_vertex(std::int64_t id, const Eigen::Isometry3d& T_world_sensor, bool is_fixed = false);
  /// An edge that is always trusted. Throws unless both vertices exist and `information` is
  /// symmetric and positive definite.
  void add_odometry(std::int64_t from_id, std::int64_t to_id, const Eigen::Isometry3d& T_from_to,
                    const Information& information);
  /// The same for an edge that may be false.
  void add_loop(std::int64_t from_id, std::int64_t to_id, const Eigen::Isometry3d& T_from_to,
                const Information& information);

  /// Minimises a Cauchy loss on the loops, marks those that still do not fit as outliers, and
  /// solves the least-squares problem of the other edges. A connected part with no fixed vertex
  /// keeps the pose of its first. Each call decides every loop again, from the current poses.
  Summary optimize();

  [[nodiscard]] const Eigen::Isometry3d& get_pose(std::int64_t id) const;
  /// Both are in the order that they were added.
  [[nodiscard]] const std::vector<Vertex>& get_vertices() const { return vertices_; }
  [[nodiscard]] const std::vector<Edge>& get_edges() const { return edges_; }

  /// In g2o's format, as `G2oGraph` writes it, and without the outliers.
  [[nodiscard]] std::string to_text() const;
  /// Replaces `file` atomically.
  void save(const std::filesystem::path& file) const;

 private:
  [[nodiscard]] std::size_t get_index(std::int64_t id) const;
  void add_edge(const Edge& edge);

  std::vector<Vertex> vertices_;
  std::vector<Edge> edges_;
  std::unordered_map<std::int64_t, std::size_t> indices_;  ///< By vertex id.
};

}  // namespace polarloc
