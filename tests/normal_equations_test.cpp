#include "registration/normal_equations.hpp"

#include <gtest/gtest.h>

#include <Eigen/Geometry>

#include "core/even_sampler.hpp"
#include "core/random.hpp"

namespace polarloc::test {
namespace {

TEST(NormalEquations, EqualTheSumOfEachCorrespondenceAcrossBatches) {
  Random random(1);
  const auto draw_vector = [&](float max_value) {
    Eigen::Vector3f vector;
    for (float& value : vector) value = random.uniform_symmetric(max_value);
    return vector;
  };
  const Eigen::Vector3f extra_variances(0.01F, 0.02F, 0.3F);
  for (const int count : {0, 1, 7, 128, 301}) {
    NormalEquations equations(extra_variances);
    NormalEquations::Sums expected;
    for (int i = 0; i < count; ++i) {
      const Eigen::Vector3f point = draw_vector(20);
      const Eigen::Vector3f residual = draw_vector(0.5F);
      Eigen::Matrix3f root;
      root << draw_vector(0.3F), draw_vector(0.3F), draw_vector(0.3F);
      const Eigen::Matrix3f covariance = root * root.transpose();
      const bool is_in_last_sector = i % 2 == 0;
      equations.add_correspondence(
          is_in_last_sector ? Eigen::Vector3f(-1, -2, 0) : Eigen::Vector3f(2, 1, 0), point,
          point - residual, covariance);

      const Eigen::Matrix3f information =
          (3 * covariance + extra_variances.asDiagonal().toDenseMatrix()).inverse();
      const float weight = std::pow(1 + residual.dot(information * residual) / 4, -2.F);
      Eigen::Matrix<float, 3, 6> jacobian;
      jacobian << Eigen::Matrix3f::Identity(), Eigen::Matrix3f::Identity().colwise().cross(point);
      expected.hessian += weight * jacobian.transpose() * information * jacobian;
      expected.sector_gradients.col(is_in_last_sector ? 7 : 0) +=
          weight * jacobian.transpose() * information * residual;
      expected.weight += weight;
      expected.weighted_sphericity +=
          weight * covariance.determinant() / std::pow(covariance.trace() / 3, 3.F);
    }
    const NormalEquations::Sums& sums = equations.compute_sums();
    EXPECT_TRUE(sums.hessian.isApprox(expected.hessian, 1e-4F)) << count;
    EXPECT_TRUE(sums.sector_gradients.isApprox(expected.sector_gradients, 1e-3F)) << count;
    EXPECT_NEAR(sums.weight, expected.weight, 1e-2) << count;
    EXPECT_NEAR(sums.weighted_sphericity, expected.weighted_sphericity, 1e-2) << count;
  }
}

TEST(EvenSampler, EqualsIntegerDivision) {
  Random random(2);
  for (int trial = 0; trial < 300; ++trial) {
    const std::size_t count = 1 + random.uniform_index(6400);
    const std::size_t size = trial % 2 == 0 ? count * trial : count + random.uniform_index(1 << 24);
    const EvenSampler sampler(size, count);
    for (std::size_t i = 0; i < count; ++i) ASSERT_EQ(sampler.get_index(i), i * size / count);
  }
}

}  // namespace
}  // namespace polarloc::test
