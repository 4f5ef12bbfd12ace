#include "polarloc/g2o.hpp"

#include <fmt/ranges.h>

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "io/g2o_format.hpp"

namespace polarloc {
namespace {

/// The path length over which `OdometryNoise` is stated.
constexpr double kNoisePathMetres = 100;
/// A stationary step counts as this much path, so that its information is finite.
constexpr double kMinStepMetres = 0.01;

void check_frame_index(std::int64_t index, std::size_t frame_count) {
  if (index < 0 || std::cmp_greater_equal(index, frame_count))
    throw_error("G2oGraph has frames 0 to {}, and no frame {}", frame_count - 1, index);
}

}  // namespace

std::string format_quaternion_pose(const Eigen::Isometry3d& pose) {
  return fmt::format("{:.6f} {:.10f}", fmt::join(pose.translation().eval(), " "),
                     fmt::join(Eigen::Quaterniond(pose.linear()).normalized().coeffs(), " "));
}

std::string format_g2o_vertex(std::int64_t id, const Eigen::Isometry3d& pose) {
  return fmt::format("VERTEX_SE3:QUAT {} {}\n", id, format_quaternion_pose(pose));
}

/// g2o's error is the translation, then the quaternion's x, y and z, of
/// T_from_to^-1 * X_from^-1 * X_to. That is polarloc's e with the angles halved.
std::string format_g2o_edge(std::int64_t from_id, std::int64_t to_id,
                            const Eigen::Isometry3d& T_from_to, const Information& information) {
  const Eigen::DiagonalMatrix<double, 6> scale(1, 1, 1, 2, 2, 2);
  const Information scaled = scale * information * scale;
  std::string line =
      fmt::format("EDGE_SE3:QUAT {} {} {}", from_id, to_id, format_quaternion_pose(T_from_to));
  for (int row = 0; row < 6; ++row) {
    for (int column = row; column < 6; ++column)
      line += fmt::format(" {:.9g}", scaled(row, column));
  }
  return line + '\n';
}

void validate_odometry_noise(const OdometryNoise& noise) {
  if (!(noise.metres > 0 && noise.degrees > 0 && std::isfinite(noise.metres + noise.degrees))) {
    throw_error("OdometryNoise.metres and degrees must be finite and above 0, got {} and {}",
                noise.metres, noise.degrees);
  }
}

Information compute_odometry_information(const Eigen::Isometry3d& step, const OdometryNoise& noise,
                                         double min_path_metres) {
  const double path = step.translation().norm() + Eigen::AngleAxisd(step.linear()).angle();
  Eigen::Array<double, 6, 1> sigmas;
  sigmas << Eigen::Array3d::Constant(noise.metres),
      Eigen::Array3d::Constant(noise.degrees * kDegree);
  return (kNoisePathMetres / std::max({path, min_path_metres, kMinStepMetres}) / sigmas.square())
      .matrix()
      .asDiagonal();
}

G2oGraph::G2oGraph(std::span<const Stamp> stamps, const OdometryNoise& noise) {
  validate_odometry_noise(noise);
  if (stamps.empty()) throw_error("G2oGraph needs at least one stamp");
  for (const Stamp& stamp : stamps) {
    if (!stamp.T_odometry_sensor)
      throw_error("G2oGraph needs odometry, and stamp {} has none", odometry_.size());
    odometry_.push_back(*stamp.T_odometry_sensor);
  }
  for (std::size_t i = 1; i < odometry_.size(); ++i) {
    const Eigen::Isometry3d step = odometry_[i - 1].inverse() * odometry_[i];
    edges_ += format_g2o_edge(i - 1, i, step, compute_odometry_information(step, noise));
  }
}

void G2oGraph::add_loop(std::size_t frame_index, const Match& match) {
  check_frame_index(static_cast<std::int64_t>(frame_index), odometry_.size());
  if (!match.accepted() || !match.best) return;
  const auto& [place, T_match_query, information] = *match.best;
  check_frame_index(place.id, odometry_.size());
  edges_ += format_g2o_edge(place.id, frame_index, T_match_query, information);
}

void G2oGraph::add_location(std::size_t frame_index, const Match& match) {
  check_frame_index(static_cast<std::int64_t>(frame_index), odometry_.size());
  if (!match.accepted() || !match.best) return;
  const auto& [place, T_match_query, information] = *match.best;
  if (!place.T_world_sensor) return;
  const auto [entry, is_new] =
      vertex_ids_.try_emplace(place.id, odometry_.size() + vertex_ids_.size());
  const std::size_t vertex_id = entry->second;
  if (is_new) {
    place_vertices_ += fmt::format("# Place {}\n{}FIX {}\n", place.id,
                                   format_g2o_vertex(vertex_id, *place.T_world_sensor), vertex_id);
  }
  edges_ += format_g2o_edge(vertex_id, frame_index, T_match_query, information);
  if (match.score > best_score_) {
    best_score_ = match.score;
    T_world_odometry_ = *place.T_world_sensor * T_match_query * odometry_[frame_index].inverse();
  }
}

std::string G2oGraph::to_text() const {
  std::string text;
  for (std::size_t i = 0; i < odometry_.size(); ++i)
    text += format_g2o_vertex(i, T_world_odometry_ * odometry_[i]);
  return text + (place_vertices_.empty() ? "FIX 0\n" : place_vertices_) + edges_;
}

void G2oGraph::save(const std::filesystem::path& file) const { write_file(file, to_text()); }

}  // namespace polarloc
