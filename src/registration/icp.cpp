#include "registration/icp.hpp"

#include <Eigen/Cholesky>
#include <algorithm>

#include "core/even_sampler.hpp"
#include "registration/normal_equations.hpp"

namespace polarloc {
namespace {

using Matrix6d = Eigen::Matrix<double, 6, 6>;

/// Lengths are for a resolution of `kVoxelSize`, and shrink with it.
struct Iteration {
  IcpStage stage;
  float sigma;   ///< The expected distance from a surface.
  float radius;  ///< The maximum correspondence distance.
  std::size_t point_count;
};
constexpr std::array<Iteration, 7> kSchedule{{{IcpStage::kCoarse, 0.5F, 2, 150},
                                              {IcpStage::kCoarse, 0.3F, 1.4F, 150},
                                              {IcpStage::kCoarse, 0.18F, 1, 150},
                                              {IcpStage::kFine, 0.12F, 0.9F, 300},
                                              {IcpStage::kFine, 0.08F, 0.8F, 300},
                                              {IcpStage::kFinal, 0.06F, 0.8F, 900},
                                              {IcpStage::kFinal, 0.05F, 0.8F, 900}}};
constexpr std::size_t kLastFineIteration = 4;
/// An iteration is repeated while it moves a point at the median range by over this many sigmas, at
/// most this many times in a stage.
constexpr float kConvergedSigmas = 0.7F;
constexpr int kMaxRepeatCount = 3;
/// About the range noise of a LiDAR plus the quantisation of a stored point.
constexpr float kMinSigma = 0.035F;
constexpr float kGroundRadius = 2.5F;

/// One beam's ring looks like a horizontal edge, and would attract the other scan's rings. These
/// standard deviations regularise non-ground points vertically, and ground points horizontally.
constexpr float kVerticalSigma = 0.55F;
constexpr float kGroundHorizontalSigma = 2;
/// Where there is foliage, distant ground points are the top of the undergrowth, which would tilt
/// the pose. Their vertical standard deviation is this times the squared sphericity.
constexpr float kUndergrowthSigma = 3;

/// The weights of the terms in `estimate_information`, fitted to pose errors in simulation.
constexpr double kHessianWeight = 0.3;
constexpr double kSandwichWeight = 2.2;
constexpr double kInconsistencyWeight = 6.5;
/// Foliage looks different from each side, which biases roll and pitch in every sector alike.
constexpr double kFoliageTiltRadians = 0.02;

/// Points that `merge_scan` takes from each scan. More give a denser submap, and a slower search.
constexpr std::size_t kMergedNonGroundCount = 2000;
constexpr std::size_t kMergedGroundCount = 100;
/// The ratio of a scene's median range to its resolution.
constexpr float kRangePerResolution = 50;

/// Adds a sample of `points` to the normal equations, with Geman-McClure weights, and returns their
/// mean weight and mean sphericity.
std::pair<float, float> add_correspondences(NeighbourGrid& target, const Cloud& points,
                                            const Iteration& iteration,
                                            const Eigen::Array3f& extra_sigmas, IcpResult& result) {
  const std::size_t count = std::min(iteration.point_count, points.size());
  const EvenSampler sampler(points.size(), count);
  const Eigen::Matrix4f pose = result.T_target_source.matrix();
  NormalEquations equations(extra_sigmas.square() + iteration.sigma * iteration.sigma);
  for (std::size_t i = 0; i < count; ++i) {
    const Eigen::Vector3f& source_point = points[sampler.get_index(i)];
    const Eigen::Vector3f point = (pose.col(0) * source_point.x() + pose.col(1) * source_point.y() +
                                   pose.col(2) * source_point.z() + pose.col(3))
                                      .head<3>();
    std::uint32_t nearest = 0;
    if (target.find_neighbours(point, iteration.radius, {&nearest, 1}) == 0) continue;
    equations.add_correspondence(source_point, point, target.get_point(nearest),
                                 target.get_point_covariance(nearest));
  }
  const NormalEquations::Sums& sums = equations.compute_sums();
  result.hessian += sums.hessian;
  result.sector_gradients += sums.sector_gradients;
  return {sums.weight / static_cast<float>(std::max<std::size_t>(count, 1)),
          sums.weighted_sphericity / (sums.weight + 1e-6F)};
}

Matrix6d invert(const Matrix6d& matrix) { return matrix.ldlt().solve(Matrix6d::Identity()); }

void append_sample(Cloud points, std::size_t count, const Eigen::Isometry3f& pose, Cloud& output) {
  subsample_points(points, count);
  for (const Eigen::Vector3f& point : points) output.push_back(pose * point);
}

}  // namespace

LocalCloud create_local_cloud(const Geometry& geometry) {
  LocalCloud cloud{geometry.non_ground, geometry.ground};
  cloud.non_ground.append_range(geometry.detail);
  return cloud;
}

void merge_scan(const Geometry& scan, const Eigen::Isometry3f& T_cloud_scan, LocalCloud& cloud) {
  LocalCloud points = create_local_cloud(scan);
  append_sample(std::move(points.non_ground), kMergedNonGroundCount, T_cloud_scan,
                cloud.non_ground);
  append_sample(std::move(points.ground), kMergedGroundCount, T_cloud_scan, cloud.ground);
}

float select_resolution(const Geometry& geometry) {
  return std::clamp(compute_median_range(geometry.non_ground) / kRangePerResolution,
                    geometry.detail.empty() ? 0.7F * kVoxelSize : kVoxelSize / 4, kVoxelSize);
}

/// Residuals are correlated, so the inverse Hessian is overconfident. The sandwich covariance over
/// the sectors shows how far they disagree, as they do in a skewed scan. With 8 sectors it is
/// noisy, so its trace against the Hessian also inflates every direction.
Matrix6d IcpResult::estimate_information() const {
  const Matrix6d inverse_hessian = invert(hessian.cast<double>());
  const Eigen::Matrix<double, 6, 8> updates = inverse_hessian * sector_gradients.cast<double>();
  const Matrix6d sandwich = updates * updates.transpose();
  const double inconsistency = (hessian.cast<double>() * sandwich).trace() / 6;
  Matrix6d covariance =
      (kHessianWeight + kInconsistencyWeight * inconsistency * inconsistency) * inverse_hessian +
      kSandwichWeight * sandwich;
  covariance.diagonal().segment<2>(3).array() +=
      std::pow(kFoliageTiltRadians * mean_sphericity * mean_sphericity, 2);
  return invert(covariance);
}

Icp::Icp(const LocalCloud& target, float resolution)
    : resolution_(resolution),
      non_ground_(target.non_ground, std::max(resolution, 0.4F * kVoxelSize)),
      ground_(target.ground) {}

IcpResult Icp::build_normal_equations(const LocalCloud& source,
                                      const Eigen::Isometry3f& T_target_source,
                                      std::size_t iteration_index) {
  const auto& [stage, sigma, radius, point_count] = kSchedule.at(iteration_index);
  const float factor = std::max(resolution_ / kVoxelSize, stage == IcpStage::kCoarse ? 0.5F : 0.F);
  // At a fine resolution fewer points have a correspondence.
  const std::size_t count_factor = resolution_ < 0.6F * kVoxelSize ? 2 : 1;
  // The identity in the Hessian keeps unobserved directions at the initial guess.
  IcpResult result{T_target_source};
  std::tie(result.mean_weight, result.mean_sphericity) = add_correspondences(
      non_ground_, source.non_ground,
      {stage, std::max(factor * sigma, kMinSigma), factor * radius, count_factor * point_count},
      {0, 0, factor * kVerticalSigma}, result);
  const float undergrowth_sigma =
      stage == IcpStage::kFinal
          ? kUndergrowthSigma * result.mean_sphericity * result.mean_sphericity
          : 0;
  add_correspondences(ground_, source.ground, {stage, sigma, kGroundRadius, point_count / 3},
                      {kGroundHorizontalSigma, kGroundHorizontalSigma, undergrowth_sigma}, result);
  return result;
}

IcpResult Icp::refine_pose(const LocalCloud& source, const Eigen::Isometry3f& initial_guess,
                           IcpStage stage) {
  IcpResult result{initial_guess};
  // Only a small scene or a sparse scan converges slowly enough to need repeats.
  int repeat_count =
      resolution_ < 0.7F * kVoxelSize && stage != IcpStage::kFinal ? kMaxRepeatCount : 0;
  for (std::size_t i = 0; i < kSchedule.size(); ++i) {
    if (kSchedule[i].stage != stage) continue;
    result = build_normal_equations(source, result.T_target_source, i);
    const Eigen::Vector<float, 6> step = -invert(result.hessian.cast<double>()).cast<float>() *
                                         result.sector_gradients.rowwise().sum();
    result.T_target_source.prerotate(
        Eigen::AngleAxisf(step.tail<3>().norm(), step.tail<3>().normalized()));
    result.T_target_source.pretranslate(step.head<3>());
    const float displacement =
        step.head<3>().norm() / resolution_ + kRangePerResolution * step.tail<3>().norm();
    if (displacement > kConvergedSigmas * kSchedule[i].sigma / kVoxelSize && repeat_count-- > 0)
      --i;
  }
  return result;
}

IcpResult Icp::evaluate_pose(const LocalCloud& source, const Eigen::Isometry3f& T_target_source) {
  return build_normal_equations(source, T_target_source, kLastFineIteration);
}

std::vector<float> Icp::measure_distances(const Cloud& points,
                                          const Eigen::Isometry3f& T_target_points,
                                          float max_distance) {
  std::vector<float> distances(points.size(), max_distance);
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Eigen::Vector3f point = T_target_points * points[i];
    std::uint32_t nearest = 0;
    if (non_ground_.find_neighbours(point, max_distance, {&nearest, 1}) != 0)
      distances[i] = std::min(max_distance, (point - non_ground_.get_point(nearest)).norm());
  }
  return distances;
}

}  // namespace polarloc
