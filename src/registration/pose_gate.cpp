#include "registration/pose_gate.hpp"

namespace polarloc {

PoseError compute_pose_error(const Eigen::Isometry3d& first, const Eigen::Isometry3d& second,
                             const Eigen::Vector3d& up) {
  const Eigen::Vector3d offset = second.translation() - first.translation();
  const double cosine = (first.linear().cwiseProduct(second.linear()).sum() - 1) / 2;
  return {.planar_metres = (offset - up.dot(offset) * up).norm(),
          .height_metres = std::abs(up.dot(offset)),
          .radians = std::acos(std::clamp(cosine, -1.0, 1.0))};
}

bool is_within_tolerance(const PoseError& error, const PoseError& tolerance, bool has_floors) {
  return error.planar_metres <= tolerance.planar_metres && error.radians <= tolerance.radians &&
         (!has_floors || error.height_metres <= tolerance.height_metres);
}

}  // namespace polarloc
