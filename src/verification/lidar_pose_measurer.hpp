#pragma once

#include <functional>

#include "registration/bev_correlation.hpp"
#include "registration/icp.hpp"
#include "verification/lidar_statistics.hpp"
#include "verification/place_graph.hpp"

namespace polarloc {

/// A place's points and, with `place_graph`, those of its neighbours.
LocalCloud build_place_cloud(const Place& place, const Geometry& geometry,
                             const PlaceGraph* place_graph, float resolution);

/// What refinement needs of a query, computed once for all of its candidates.
struct LidarQuery {
  explicit LidarQuery(const Geometry& query_geometry);

  /// Lets `accumulate_query` extend `submap`, and returns whether it did.
  bool accumulate(const std::function<bool(LocalCloud&)>& accumulate_query);
  /// Translations closer than this count as the same pose.
  [[nodiscard]] float get_min_separation() const { return std::max(4 * resolution, 0.7F); }

  const Geometry& geometry;
  float resolution;
  bool may_have_floors;
  LocalCloud scan;
  LocalCloud submap;  ///< The scan, with the preceding ones once they are accumulated.
  Cloud inlier_sample;
  Cloud visibility_sample;
  BevOccupancy fine_occupancy;
  BevCorrelator fine_correlator;
  DepthImage depth_image;
};

struct PoseMeasurement {
  IcpResult icp;  ///< Its pose is `T_place_query`, between the ground-aligned frames.
  FitStatistics statistics = {};
  bool is_refined = true;
};

/// Refines and measures poses of one query at one place.
class LidarPoseMeasurer {
 public:
  /// With `place_graph`, the place's neighbours join it. The references must outlive the measurer.
  LidarPoseMeasurer(const LidarQuery& query, const RetrievedCandidate& candidate,
                    BevOccupancy fine_occupancy, const PlaceGraph* place_graph);

  [[nodiscard]] const RetrievedCandidate& get_candidate() const { return candidate_; }

  /// The pose that the coarse and fine stages of ICP reach.
  PoseMeasurement refine_pose(const Eigen::Isometry3f& initial_guess);
  /// The competitors of a refined pose: the second BEV peak and, unless the first `is_distinct`,
  /// the peaks of the voxel correlation.
  std::vector<PoseMeasurement> measure_competitors(const Eigen::Isometry3f& pose,
                                                   const PlanarFit& second_peak, bool is_distinct);
  [[nodiscard]] SceneStatistics describe_scene(const PoseMeasurement& measurement) const;
  /// Sets the pose and the information of `candidate`, after the final ICP stage if requested.
  void finish_candidate(const PoseMeasurement& measurement, bool runs_final_stage,
                        Candidate& candidate);

 private:
  PoseMeasurement measure_pose(const IcpResult& icp, bool is_refined);

  const LidarQuery& query_;
  const RetrievedCandidate& candidate_;
  BevOccupancy fine_occupancy_;
  LocalCloud cloud_;
  bool uses_submaps_;
  Icp icp_;
  Cloud visibility_sample_;
  DepthImage depth_image_;
};

}  // namespace polarloc
