#include "verification/lidar_pose_measurer.hpp"

#include "core/se3.hpp"
#include "registration/voxel_correlation.hpp"

namespace polarloc {
namespace {

/// Larger samples give steadier statistics, and take longer. At a fine resolution fewer points are
/// inliers, so the sample is larger.
constexpr std::size_t kVisibilitySampleSize = 1200;
constexpr float kInlierSampleSize = 400;
/// The neighbours in a submap are this many resolutions apart.
constexpr float kNeighbourSpacing = 8;

Cloud sample_points(Cloud points, std::size_t count) {
  subsample_points(points, count);
  return points;
}

Cloud draw_inlier_sample(const LocalCloud& cloud, float resolution) {
  return sample_points(cloud.non_ground,
                       static_cast<std::size_t>(kInlierSampleSize * kVoxelSize / resolution));
}

}  // namespace

LocalCloud build_place_cloud(const Place& place, const Geometry& geometry,
                             const PlaceGraph* place_graph, float resolution) {
  LocalCloud cloud = create_local_cloud(geometry);
  if (place_graph == nullptr) return cloud;
  const double spacing_metres = kNeighbourSpacing * resolution / geometry.scale;
  for (const auto& [neighbour, pose] : place_graph->load_neighbours(place, spacing_metres))
    merge_scan(neighbour, to_ground_frames(geometry, neighbour, pose), cloud);
  return cloud;
}

LidarQuery::LidarQuery(const Geometry& query_geometry)
    : geometry(query_geometry),
      resolution(select_resolution(geometry)),
      may_have_floors(geometry.may_have_floors()),
      scan(create_local_cloud(geometry)),
      submap(scan),
      inlier_sample(draw_inlier_sample(scan, resolution)),
      visibility_sample(sample_points(geometry.non_ground, kVisibilitySampleSize)),
      fine_occupancy(geometry.non_ground, BevCorrelator::kFineCellMetres),
      fine_correlator(fine_occupancy),
      depth_image(geometry) {}

bool LidarQuery::accumulate(const std::function<bool(LocalCloud&)>& accumulate_query) {
  if (!accumulate_query || !accumulate_query(submap)) return false;
  inlier_sample = draw_inlier_sample(submap, resolution);
  return true;
}

LidarPoseMeasurer::LidarPoseMeasurer(const LidarQuery& query, const RetrievedCandidate& candidate,
                                     BevOccupancy fine_occupancy, const PlaceGraph* place_graph)
    : query_(query),
      candidate_(candidate),
      fine_occupancy_(std::move(fine_occupancy)),
      cloud_(build_place_cloud(candidate.place, candidate.geometry, place_graph, query.resolution)),
      uses_submaps_(cloud_.non_ground.size() >
                    candidate.geometry.non_ground.size() + candidate.geometry.detail.size()),
      icp_(cloud_, query.resolution),
      visibility_sample_(sample_points(candidate.geometry.non_ground, kVisibilitySampleSize)),
      depth_image_(candidate.geometry) {}

PoseMeasurement LidarPoseMeasurer::refine_pose(const Eigen::Isometry3f& initial_guess) {
  const IcpResult coarse = icp_.refine_pose(query_.submap, initial_guess, IcpStage::kCoarse);
  return measure_pose(icp_.refine_pose(query_.submap, coarse.T_target_source, IcpStage::kFine),
                      true);
}

std::vector<PoseMeasurement> LidarPoseMeasurer::measure_competitors(const Eigen::Isometry3f& pose,
                                                                    const PlanarFit& second_peak,
                                                                    bool is_distinct) {
  std::vector<PoseMeasurement> measurements;
  if (!is_distinct) {
    const auto [best, second] =
        find_voxel_correlation_peaks(cloud_.non_ground, query_.inlier_sample, pose,
                                     query_.resolution, query_.get_min_separation());
    for (const Eigen::Vector3f& offset : {best, second}) {
      if (offset.norm() > 1.5F * query_.resolution)
        measurements.push_back(measure_pose(
            icp_.refine_pose(query_.submap, Eigen::Translation3f(offset) * pose, IcpStage::kFine),
            true));
    }
  }

  // The second BEV peak keeps the refined tilt and height. If ICP takes it back to the first, it
  // competes unrefined.
  const Eigen::Isometry3f second_pose =
      second_peak.T_query_place().inverse() * to_planar_fit(pose.inverse()).T_query_place() * pose;
  if (!is_distinct) {
    PoseMeasurement refined = refine_pose(second_pose);
    if ((refined.icp.T_target_source.translation() - pose.translation()).norm() >
            query_.get_min_separation() ||
        refined.icp.T_target_source.linear().col(0).dot(pose.linear().col(0)) < 0) {
      measurements.push_back(std::move(refined));
      return measurements;
    }
  }
  measurements.push_back(measure_pose(icp_.evaluate_pose(query_.submap, second_pose), false));
  return measurements;
}

PoseMeasurement LidarPoseMeasurer::measure_pose(const IcpResult& icp, bool is_refined) {
  const Eigen::Isometry3f& T_place_query = icp.T_target_source;
  const Eigen::Isometry3f T_query_place = T_place_query.inverse();
  const bool has_detail = !query_.geometry.detail.empty() && !candidate_.geometry.detail.empty();
  const float tolerance_factor = has_detail ? std::max(query_.resolution / kVoxelSize, 0.5F) : 1;

  FitStatistics statistics{
      .correlation =
          query_.fine_correlator.correlate_pose(fine_occupancy_, T_query_place).correlation,
      .icp_weight = icp.mean_weight,
      .query_classes =
          depth_image_.classify_points(query_.visibility_sample, T_place_query, tolerance_factor)};
  statistics.query_visibility =
      summarise_visibility(query_.visibility_sample, statistics.query_classes);
  statistics.place_visibility = summarise_visibility(
      visibility_sample_,
      query_.depth_image.classify_points(visibility_sample_, T_query_place, tolerance_factor));
  statistics.set_distances(
      query_.inlier_sample,
      icp_.measure_distances(query_.inlier_sample, T_place_query,
                             FitStatistics::kInlierRadii.back() * query_.resolution),
      query_.resolution);
  return {icp, std::move(statistics), is_refined};
}

SceneStatistics LidarPoseMeasurer::describe_scene(const PoseMeasurement& measurement) const {
  return {.resolution = query_.resolution,
          .cell_count = std::sqrt(static_cast<float>(
              query_.fine_occupancy.cells.size() * fine_occupancy_.cells.size() + 1)),
          .query_point_count = static_cast<float>(query_.submap.non_ground.size() + 1),
          .place_point_count = static_cast<float>(cloud_.non_ground.size() + 1),
          .relative_offset = measurement.icp.T_target_source.translation().norm() /
                             (compute_median_range(query_.visibility_sample) + 1),
          .sphericity = measurement.icp.mean_sphericity,
          .has_ceiling = query_.geometry.has_ceiling,
          .uses_submaps = uses_submaps_};
}

void LidarPoseMeasurer::finish_candidate(const PoseMeasurement& measurement, bool runs_final_stage,
                                         Candidate& candidate) {
  const IcpResult result =
      runs_final_stage
          ? icp_.refine_pose(query_.scan, measurement.icp.T_target_source, IcpStage::kFinal)
          : measurement.icp;
  candidate.T_match_query =
      to_sensor_frames(candidate_.geometry, query_.geometry, result.T_target_source);
  // The adjoint takes a twist in the query's sensor frame, in metres, to ICP's perturbation.
  Information adjoint =
      compute_adjoint((result.T_target_source * query_.geometry.T_ground_sensor).cast<double>());
  adjoint.leftCols<3>() *= query_.geometry.scale;
  candidate.information = Information(adjoint.transpose() * result.estimate_information() * adjoint)
                              .selfadjointView<Eigen::Upper>();
}

}  // namespace polarloc
