#pragma once

#include <Eigen/Core>
#include <array>

namespace polarloc {

/// The Gauss-Newton system of point-to-distribution ICP with Geman-McClure weights, for a
/// perturbation (translation, rotation) on the left. Correspondences are summed in batches, which
/// are vectorised.
class NormalEquations {
 public:
  struct Sums {
    Eigen::Matrix<float, 6, 6> hessian = Eigen::Matrix<float, 6, 6>::Zero();
    /// The gradient, split by the azimuth sector of the source point.
    Eigen::Matrix<float, 6, 8> sector_gradients = Eigen::Matrix<float, 6, 8>::Zero();
    float weight = 0;
    float weighted_sphericity = 0;
  };

  /// `extra_variances` are added to the diagonal of each covariance, and must be positive.
  explicit NormalEquations(const Eigen::Array3f& extra_variances)
      : extra_variances_(extra_variances) {}

  /// `point` is `source_point` in the target's frame, and `covariance` is that of `target_point`.
  void add_correspondence(const Eigen::Vector3f& source_point, const Eigen::Vector3f& point,
                          const Eigen::Vector3f& target_point, const Eigen::Matrix3f& covariance) {
    sectors_[size_] = 4 * static_cast<int>(source_point.x() < 0) +
                      2 * static_cast<int>(source_point.y() < 0) +
                      static_cast<int>(std::abs(source_point.x()) < std::abs(source_point.y()));
    for (int axis = 0; axis < 3; ++axis) {
      points_[axis][size_] = point[axis];
      residuals_[axis][size_] = point[axis] - target_point[axis];
      variances_[axis][size_] = covariance(axis, axis);
      covariances_[axis][size_] = covariance((axis + 1) % 3, (axis + 2) % 3);
    }
    if (++size_ == kBatchSize) add_batch();
  }

  /// Of all correspondences so far.
  const Sums& compute_sums() {
    add_batch();
    return sums_;
  }

 private:
  static constexpr int kBatchSize = 128;
  using Columns = std::array<std::array<float, kBatchSize>, 3>;

  void add_batch();

  Eigen::Array3f extra_variances_;
  Sums sums_;
  int size_ = 0;
  std::array<int, kBatchSize> sectors_ = {};
  Columns points_ = {};
  Columns residuals_ = {};
  Columns variances_ = {};
  Columns covariances_ = {};  ///< Between the other two axes: yz, zx and xy.
};

}  // namespace polarloc
