#include "registration/normal_equations.hpp"

#include <algorithm>
#include <cstring>

namespace polarloc {
namespace {

/// Inflates each point's covariance, so that a translation along a surface costs little.
constexpr float kCovarianceInflation = 3;

/// One value for each of four correspondences, in a vector register.
constexpr int kLaneCount = 4;
using Lanes [[gnu::vector_size(kLaneCount * sizeof(float))]] = float;

struct LaneVector {
  Lanes x, y, z;

  [[nodiscard]] Lanes dot(const LaneVector& other) const {
    return x * other.x + y * other.y + z * other.z;
  }
  [[nodiscard]] LaneVector cross(const LaneVector& other) const {
    return {y * other.z - z * other.y, z * other.x - x * other.z, x * other.y - y * other.x};
  }
  LaneVector operator*(Lanes factor) const { return {x * factor, y * factor, z * factor}; }
  void operator+=(const LaneVector& other) { *this = {x + other.x, y + other.y, z + other.z}; }
  [[nodiscard]] Eigen::Vector3f get_lane(int lane) const { return {x[lane], y[lane], z[lane]}; }
};

/// Three columns.
using LaneMatrix = std::array<LaneVector, 3>;

LaneMatrix create_symmetric_matrix(const LaneVector& diagonal, const LaneVector& off_diagonal) {
  return {{{diagonal.x, off_diagonal.z, off_diagonal.y},
           {off_diagonal.z, diagonal.y, off_diagonal.x},
           {off_diagonal.y, off_diagonal.x, diagonal.z}}};
}

template <typename Columns>
LaneVector load_lanes(const Columns& columns, int first) {
  LaneVector lanes{};
  std::memcpy(&lanes.x, &columns[0][first], sizeof(Lanes));
  std::memcpy(&lanes.y, &columns[1][first], sizeof(Lanes));
  std::memcpy(&lanes.z, &columns[2][first], sizeof(Lanes));
  return lanes;
}

}  // namespace

// The Jacobian is [I, -P], where P v = point x v. With the information W of a residual, the Hessian
// has the blocks W, P W and -P W P.
void NormalEquations::add_batch() {
  std::array<LaneMatrix, 3> blocks{};
  Lanes weight_sum{};
  Lanes sphericity_sum{};
  for (int first = 0; first < size_; first += kLaneCount) {
    const LaneVector point = load_lanes(points_, first);
    const LaneVector residual = load_lanes(residuals_, first);
    const LaneVector variances = load_lanes(variances_, first);
    const LaneVector covariances = load_lanes(covariances_, first);
    const Lanes inflation = Lanes{} + kCovarianceInflation;
    LaneVector diagonal = variances * inflation;
    diagonal += {Lanes{} + extra_variances_.x(), Lanes{} + extra_variances_.y(),
                 Lanes{} + extra_variances_.z()};
    const auto [a, b, c] = create_symmetric_matrix(diagonal, covariances * inflation);
    const LaneMatrix adjugate{b.cross(c), c.cross(a), a.cross(b)};
    const Lanes inverse_determinant = 1 / a.dot(adjugate[0]);
    const LaneVector scaled_residual{adjugate[0].dot(residual), adjugate[1].dot(residual),
                                     adjugate[2].dot(residual)};
    const Lanes denominator = 1 + residual.dot(scaled_residual) * inverse_determinant / 4;
    const int lane_count = std::min(kLaneCount, size_ - first);
    const Lanes weight = Lanes{0, 1, 2, 3} < static_cast<float>(lane_count)
                             ? 1 / (denominator * denominator)
                             : Lanes{};
    weight_sum += weight;

    // The product of the eigenvalues over the cube of their mean.
    const auto [u, v, w] = create_symmetric_matrix(variances, covariances);
    const Lanes mean = (variances.x + variances.y + variances.z) / 3 + 1e-6F;
    sphericity_sum += weight * u.dot(v.cross(w)) / (mean * mean * mean);

    const Lanes factor = weight * inverse_determinant;
    LaneMatrix mixed{};
    for (int i = 0; i < 3; ++i) {
      blocks[0][i] += adjugate[i] * factor;
      mixed[i] = point.cross(adjugate[i] * factor);
      blocks[1][i] += mixed[i];
    }
    blocks[2][0] += point.cross({mixed[0].x, mixed[1].x, mixed[2].x});
    blocks[2][1] += point.cross({mixed[0].y, mixed[1].y, mixed[2].y});
    blocks[2][2] += point.cross({mixed[0].z, mixed[1].z, mixed[2].z});

    const LaneVector gradient = scaled_residual * factor;
    const LaneVector moment = point.cross(gradient);
    for (int lane = 0; lane < lane_count; ++lane) {
      auto sum = sums_.sector_gradients.col(sectors_[first + lane]);
      sum.head<3>() += gradient.get_lane(lane);
      sum.tail<3>() += moment.get_lane(lane);
    }
  }
  for (int lane = 0; lane < kLaneCount; ++lane) {
    sums_.weight += weight_sum[lane];
    sums_.weighted_sphericity += sphericity_sum[lane];
    for (int i = 0; i < 3; ++i) {
      sums_.hessian.block<3, 1>(0, i) += blocks[0][i].get_lane(lane);
      sums_.hessian.block<3, 1>(3, i) += blocks[1][i].get_lane(lane);
      sums_.hessian.block<3, 1>(3, 3 + i) += blocks[2][i].get_lane(lane);
    }
  }
  sums_.hessian.topRightCorner<3, 3>() = sums_.hessian.bottomLeftCorner<3, 3>().transpose();
  size_ = 0;
}

}  // namespace polarloc
