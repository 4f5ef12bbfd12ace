#include "registration/radar_icp.hpp"

#include <Eigen/Cholesky>
#include <algorithm>

#include "core/angles.hpp"
#include "registration/planar_neighbour_grid.hpp"

namespace polarloc {
namespace {

/// x, y, yaw, and the members of `SweepMotion`.
using SweepPose = Eigen::Vector<float, 5>;
using SweepMatrix = Eigen::Matrix<float, 5, 5>;

/// Correspondences are searched once for each, with a Gaussian kernel of this width in metres.
constexpr std::array kKernelSigmas{0.7F, 0.5F, 0.4F};
constexpr int kIterationsPerSearch = 3;
constexpr std::size_t kMaxSourceCount = 600;
/// The noise of a detection in metres: in any direction, and across the beam for each metre of
/// range.
constexpr float kDetectionSigma = 0.12F;
constexpr float kAzimuthSigma = 0.006F;
/// The neighbours in one kernel understate how far a surface extends, by about this factor.
constexpr float kSurfaceInflation = 4;
/// Displacements in one sweep are searched in these steps. At 4 Hz they reach 100 km/h.
constexpr float kDisplacementStep = 1;
constexpr int kDisplacementStepCount = 7;
/// Weak priors on a `SweepPose`, as inverse variances, which keep a degenerate scene solvable.
constexpr std::array kSweepPrior{0.1F, 0.1F, 10.F, 0.3F, 400.F};
/// Residuals are correlated, so the inverse Hessian is multiplied by this, and these standard
/// deviations are added. `polarloc bench --radar` shows the resulting chi-square.
constexpr float kRadarCovarianceFactor = 3;
constexpr float kMinRadarSigmaMetres = 0.04F;
constexpr float kMinRadarSigmaRadians = 0.08F * kDegree;

/// When a direction was measured, from -0.5 to 0.5 of the sweep. It is 0 without rotation.
float compute_phase(const RadarView& radar, const Eigen::Vector2f& position) {
  if (radar.rotation_direction == 0) return 0;
  const float revolutions = radar.rotation_direction *
                            (std::atan2(position.y(), position.x()) - radar.first_azimuth) / kTwoPi;
  return revolutions - std::floor(revolutions) - 0.5F;
}

Eigen::Vector2f rotate_by_90_degrees(const Eigen::Vector2f& v) { return {-v.y(), v.x()}; }

struct SweepPoint {
  Eigen::Vector2f position;
  float weight;
  float phase;

  /// The derivative of the position by a `SweepPose`.
  [[nodiscard]] Eigen::Matrix<float, 2, 5> compute_jacobian(const Eigen::Vector2f& heading) const {
    Eigen::Matrix<float, 2, 5> jacobian;
    jacobian << Eigen::Matrix2f::Identity(), rotate_by_90_degrees(position), phase * heading,
        phase * rotate_by_90_degrees(position);
    return jacobian;
  }
};

std::vector<SweepPoint> sample_sweep_points(const RadarView& radar,
                                            const BevOccupancy& detections) {
  std::vector<SweepPoint> points(std::min(detections.cells.size(), kMaxSourceCount));
  for (std::size_t i = 0; i < points.size(); ++i) {
    const BevOccupancy::Cell& cell = detections.cells[i * detections.cells.size() / points.size()];
    points[i] = {cell.position, cell.weight, compute_phase(radar, cell.position)};
  }
  return points;
}

/// Correlation may have aligned any part of a skewed sweep, so a translation is searched with the
/// displacement.
SweepPose search_displacement(std::span<const SweepPoint> points, const PlanarNeighbourGrid& place,
                              const Eigen::Vector2f& heading) {
  SweepPose best = SweepPose::Zero();
  float best_weight = 0;
  for (int step = 0; step <= kDisplacementStepCount; ++step) {
    const float displacement = kDisplacementStep * static_cast<float>(step);
    for (const float aligned_phase : {0.F, -0.2F, 0.2F, -0.4F, 0.4F}) {
      float weight = 0;
      for (const SweepPoint& point : points) {
        if (place.has_neighbour(point.position +
                                (point.phase - aligned_phase) * displacement * heading))
          weight += point.weight * point.weight;
      }
      if (weight <= best_weight) continue;
      best_weight = weight;
      best << -aligned_phase * displacement * heading, 0, displacement, 0;
    }
  }
  return best;
}

struct SurfaceMatch {
  Eigen::Matrix<float, 2, 5> jacobian;
  Eigen::Vector2f offset;  ///< From the detection, before any correction, to the surface's mean.
  Eigen::Matrix2f information;
};

std::vector<SurfaceMatch> match_surfaces(std::span<const SweepPoint> points,
                                         const PlanarNeighbourGrid& place,
                                         const Eigen::Vector2f& heading, const SweepPose& pose,
                                         float sigma) {
  std::vector<SurfaceMatch> matches;
  for (const SweepPoint& point : points) {
    const Eigen::Matrix<float, 2, 5> jacobian = point.compute_jacobian(heading);
    const Eigen::Vector2f correction = jacobian * pose;
    const Eigen::Vector2f position = point.position + correction;
    Eigen::Matrix3f moments = Eigen::Matrix3f::Zero();
    place.visit_neighbours(position, [&](const Eigen::Vector2f& neighbour) {
      const Eigen::Vector3f offset = (neighbour - position).homogeneous();
      // The biweight kernel, which approximates a Gaussian.
      const float root = std::max(0.F, 1 - offset.head<2>().squaredNorm() / (7 * sigma * sigma));
      moments.noalias() += root * root * offset * offset.transpose();
    });
    if (moments(2, 2) < 0.01F) continue;
    moments /= moments(2, 2);
    const Eigen::Vector2f mean = moments.col(2).head<2>();
    const Eigen::Vector2f across = kAzimuthSigma * rotate_by_90_degrees(position);
    const Eigen::Matrix2f covariance =
        kSurfaceInflation * (moments.topLeftCorner<2, 2>() - mean * mean.transpose()) +
        across * across.transpose() +
        kDetectionSigma * kDetectionSigma * Eigen::Matrix2f::Identity();
    matches.push_back({jacobian, correction + mean, covariance.inverse()});
  }
  return matches;
}

}  // namespace

Cloud deskew_detections(const RadarView& radar, Cloud detections, const SweepMotion& motion) {
  const Eigen::Vector2f heading(std::cos(radar.first_azimuth), std::sin(radar.first_azimuth));
  for (Eigen::Vector3f& detection : detections) {
    const Eigen::Vector2f position = detection.head<2>();
    detection.head<2>() +=
        compute_phase(radar, position) *
        (motion.displacement * heading + motion.yaw * rotate_by_90_degrees(position));
  }
  return detections;
}

RadarRegistration register_detections(const RadarView& radar, const BevOccupancy& detections,
                                      const BevOccupancy& place, const PlanarFit& initial_guess) {
  // The place is moved into the query's frame, where the remaining pose is small enough to be
  // linear.
  const Eigen::Isometry2f T_query_place =
      Eigen::Translation2f(initial_guess.translation) * Eigen::Rotation2Df(initial_guess.yaw);
  PlanarNeighbourGrid surfaces;
  for (const BevOccupancy::Cell& cell : place.cells)
    surfaces.add_point(T_query_place * cell.position);
  const std::vector<SweepPoint> points = sample_sweep_points(radar, detections);
  const Eigen::Vector2f heading(std::cos(radar.first_azimuth), std::sin(radar.first_azimuth));

  const SweepPose initial_pose = radar.rotation_direction == 0
                                     ? SweepPose::Zero()
                                     : search_displacement(points, surfaces, heading);
  SweepPose pose = initial_pose;
  SweepMatrix hessian = SweepMatrix::Identity();
  for (const float sigma : kKernelSigmas) {
    const std::vector<SurfaceMatch> matches =
        match_surfaces(points, surfaces, heading, pose, sigma);
    for (int iteration = 0; iteration < kIterationsPerSearch; ++iteration) {
      hessian = SweepPose(kSweepPrior.data()).asDiagonal();
      SweepPose gradient = hessian * (initial_pose - pose);
      for (const auto& [jacobian, offset, information] : matches) {
        const Eigen::Vector2f residual = offset - jacobian * pose;
        const float cauchy_weight = 1 / (1 + residual.dot(information * residual) / 2);
        const Eigen::Matrix<float, 5, 2> weighted =
            jacobian.transpose() * (cauchy_weight * information);
        hessian.noalias() += weighted * jacobian;
        gradient.noalias() += weighted * residual;
      }
      pose += hessian.llt().solve(gradient);
    }
  }

  RadarRegistration registration{
      initial_guess,
      {pose[3], pose[4]},
      kRadarCovarianceFactor * hessian.llt().solve(SweepMatrix::Identity()).topLeftCorner<3, 3>()};
  registration.covariance.diagonal() +=
      Eigen::Vector3f(kMinRadarSigmaMetres, kMinRadarSigmaMetres, kMinRadarSigmaRadians)
          .cwiseAbs2();
  registration.fit.yaw -= pose[2];
  registration.fit.translation =
      Eigen::Rotation2Df(-pose[2]) * (initial_guess.translation - pose.head<2>());
  return registration;
}

}  // namespace polarloc
