#pragma once

#include "registration/neighbour_grid.hpp"

namespace polarloc {

/// A scan or a submap in one ground-aligned frame.
struct LocalCloud {
  Cloud non_ground;  ///< Non-ground points, with any detail.
  Cloud ground;
};

LocalCloud create_local_cloud(const Geometry& geometry);

/// Adds a sample of another scan's points. `T_cloud_scan` is between the ground-aligned frames.
void merge_scan(const Geometry& scan, const Eigen::Isometry3f& T_cloud_scan, LocalCloud& cloud);

/// The finest length at which a scan is compared with others. It grows with the scene's scale, from
/// a quarter of the voxel size in an orchard or a room to all of it in a street.
float select_resolution(const Geometry& geometry);

/// The stages continue each other.
enum class IcpStage : std::uint8_t {
  kCoarse,  ///< From within about a metre and 5 degrees.
  kFine,    ///< From within about the resolution.
  kFinal    ///< With more points, for accuracy.
};

struct IcpResult {
  Eigen::Isometry3f T_target_source;
  /// The mean robust weight of the non-ground points, where one with no correspondence has 0.
  float mean_weight = 0;
  /// The mean sphericity of their correspondences' neighbourhoods: near 0 on a plane or a line, and
  /// near 1 in foliage.
  float mean_sphericity = 0;
  /// The last normal equations, for a perturbation (translation, rotation) on the left, with the
  /// gradient split by azimuth sector.
  Eigen::Matrix<float, 6, 6> hessian = Eigen::Matrix<float, 6, 6>::Identity();
  Eigen::Matrix<float, 6, 8> sector_gradients = Eigen::Matrix<float, 6, 8>::Zero();

  /// The inverse covariance of that perturbation.
  [[nodiscard]] Eigen::Matrix<double, 6, 6> estimate_information() const;
};

/// Robust point-to-distribution ICP in 6 DoF, against one target.
class Icp {
 public:
  Icp(const LocalCloud& target, float resolution);

  IcpResult refine_pose(const LocalCloud& source, const Eigen::Isometry3f& initial_guess,
                        IcpStage stage);
  /// The last fine iteration at this pose, which is left unchanged.
  IcpResult evaluate_pose(const LocalCloud& source, const Eigen::Isometry3f& T_target_source);
  /// From each point to its nearest non-ground target point, or `max_distance` if that is less.
  std::vector<float> measure_distances(const Cloud& points,
                                       const Eigen::Isometry3f& T_target_points,
                                       float max_distance);

 private:
  IcpResult build_normal_equations(const LocalCloud& source,
                                   const Eigen::Isometry3f& T_target_source,
                                   std::size_t iteration_index);

  float resolution_;
  NeighbourGrid non_ground_;
  NeighbourGrid ground_;
};

}  // namespace polarloc
