#pragma once

#include <memory>

#include "registration/bev_correlation.hpp"
#include "verification/verifier.hpp"

namespace polarloc {

/// A candidate at one pose.
struct Alignment {
  const RetrievedCandidate* candidate;
  std::size_t index;  ///< Of the state that the measurement model holds for this alignment.
  PlanarFit fit;
  Eigen::Isometry3d T_match_query;
  double gate_log_odds = 0;   ///< What its deviation from the motion costs: 0 to minus infinity.
  bool is_contender = false;  ///< Whether it becomes a hypothesis, or serves only as a competitor.

  [[nodiscard]] bool passes_gate() const { return std::isfinite(gate_log_odds); }
};

/// How far apart two alignments put the query, and how much of that the poses of their places can
/// account for.
struct Separation {
  PoseError error;
  PoseError tolerance;
};

/// Nothing if the places differ and `place_graph` does not relate them.
std::optional<Separation> compute_separation(const Alignment& first, const Alignment& second,
                                             const PlaceGraph* place_graph);

/// The part of verification that depends on the sensor. One instance serves one query.
class MeasurementModel {
 public:
  virtual ~MeasurementModel() = default;

  [[nodiscard]] virtual bool has_enough_structure() const = 0;
  [[nodiscard]] virtual Alignment align_coarsely(const RetrievedCandidate& candidate) = 0;
  /// Refines the serious alignments, adds other poses of their places, and marks the contenders.
  [[nodiscard]] virtual std::vector<Alignment> refine_alignments(
      std::vector<Alignment> alignments) = 0;
  [[nodiscard]] virtual bool is_competing(const Separation& separation) const = 0;
  [[nodiscard]] virtual Hypothesis evaluate_alignment(const Alignment& alignment,
                                                      std::span<const Alignment> competitors) = 0;
  /// Switches from single scans to submaps, if that could change a result of `best_log_odds`.
  [[nodiscard]] virtual bool enable_submaps(double /*best_log_odds*/) { return false; }
};

/// The arguments must outlive the model.
std::unique_ptr<MeasurementModel> create_lidar_measurement_model(const Geometry& query,
                                                                 const VerifierOptions& options);
std::unique_ptr<MeasurementModel> create_radar_measurement_model(const RadarView& radar,
                                                                 const Geometry& query,
                                                                 const VerifierOptions& options);

std::span<const std::string_view> list_lidar_statistic_names();
std::span<const std::string_view> list_radar_statistic_names();

/// Pairs each of `values` with the name at its index.
std::vector<Statistic> name_statistics(std::span<const std::string_view> names,
                                       std::span<const float> values);

}  // namespace polarloc
