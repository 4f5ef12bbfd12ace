#include "registration/radar_signature.hpp"

#include "core/angles.hpp"
#include "registration/radar_beam.hpp"
#include "registration/radar_landmarks.hpp"
#include "registration/signature_kernels.hpp"

namespace polarloc {
namespace {

constexpr int kFrequencyCount = kSignatureSectorCount / 2;
constexpr float kSignatureMinRangeMetres = 3;
constexpr float kSignatureRangeMetres = 66;
constexpr float kSaturatingCellWeight = 1.5F;
/// The filter subtracts this fraction of a Gaussian blur, whose widths are in sectors and rings.
/// What remains is the outline of objects, on which the two sensors agree.
constexpr float kBlurFraction = 0.9F;
constexpr float kSectorBlurSigma = 2.5F;
constexpr float kRingBlurSigma = 2;
/// This fraction of a place's mean energy is added to that of a view, or an empty view would match.
constexpr float kEnergyFloorRatio = 0.1F;

using SignatureImage = Eigen::MatrixXf;  // Sectors by rings.

Eigen::MatrixXf create_blur_matrix(int size, float sigma, bool is_cyclic) {
  const Eigen::MatrixXf blur =
      Eigen::MatrixXf::NullaryExpr(size, size, [&](Eigen::Index i, Eigen::Index j) {
        const Eigen::Index distance =
            is_cyclic ? std::min(std::abs(i - j), size - std::abs(i - j)) : i - j;
        const float sigma_count = static_cast<float>(distance) / sigma;
        return std::abs(sigma_count) < 4 ? std::exp(-sigma_count * sigma_count / 2) : 0;
      });
  return blur.rowwise().sum().cwiseInverse().asDiagonal() * blur;
}

/// Frequencies by sectors. It is orthonormal, apart from one zero row.
const Eigen::MatrixXf& get_fourier_matrix() {
  static const Eigen::MatrixXf matrix = Eigen::MatrixXf::NullaryExpr(
      kSignatureSectorCount, kSignatureSectorCount, [](Eigen::Index row, Eigen::Index sector) {
        const Eigen::Index frequency = row % kFrequencyCount;
        const float angle = kTwoPi * static_cast<float>(frequency * sector) / kSignatureSectorCount;
        return (row < kFrequencyCount ? std::cos(angle) : -std::sin(angle)) *
               std::sqrt((frequency == 0 ? 1.F : 2.F) / kSignatureSectorCount);
      });
  return matrix;
}

SignatureImage rasterise_landmarks(const Cloud& points, const Eigen::Vector2f& origin) {
  const Landmarks landmarks =
      create_landmarks({points, BevCorrelator::kCoarseCellMetres, kSignatureRangeMetres}, false);
  SignatureImage image = SignatureImage::Zero(kSignatureSectorCount, kSignatureRingCount);
  for (const BevOccupancy::Cell& cell : landmarks.cells) {
    const Eigen::Vector2f position = cell.position - origin;
    const float row = position.norm() / kSignatureRangeMetres * (kSignatureRingCount - 1);
    if (position.norm() < kSignatureMinRangeMetres || row >= kSignatureRingCount - 1) continue;
    const float column =
        (std::atan2(position.y(), position.x()) / kTwoPi + 1) * kSignatureSectorCount;
    const auto ring = static_cast<int>(row);
    const auto sector = static_cast<int>(column);
    const float ring_fraction = row - static_cast<float>(ring);
    const float sector_fraction = column - static_cast<float>(sector);
    const Eigen::RowVector2f weights =
        cell.weight * landmarks.weight_norm * Eigen::RowVector2f(1 - ring_fraction, ring_fraction);
    image.block<1, 2>(sector % kSignatureSectorCount, ring) += (1 - sector_fraction) * weights;
    image.block<1, 2>((sector + 1) % kSignatureSectorCount, ring) += sector_fraction * weights;
  }
  return image.cwiseMin(kSaturatingCellWeight).cwiseSqrt();
}

/// `mask` is 1 for the sectors in view, and 0 for the others.
SignatureImage apply_band_pass(SignatureImage image, const Eigen::VectorXf& mask) {
  static const Eigen::MatrixXf sector_blur =
      create_blur_matrix(kSignatureSectorCount, kSectorBlurSigma, true);
  static const Eigen::MatrixXf ring_blur =
      create_blur_matrix(kSignatureRingCount, kRingBlurSigma, false).transpose();
  image = mask.asDiagonal() * image;
  const Eigen::VectorXf gains =
      kBlurFraction * mask.cwiseQuotient((sector_blur * mask).cwiseMax(1e-3F));
  return image - gains.asDiagonal() * (sector_blur * image * ring_blur);
}

}  // namespace

PlaceSignature::PlaceSignature(const Geometry& place) {
  const RadarView radar{RadarKind::kScanning, {.half_width = kPi}};
  const SignatureImage image =
      apply_band_pass(rasterise_landmarks(select_visible_points(radar, place.non_ground, {}),
                                          Eigen::Vector2f::Zero()),
                      Eigen::VectorXf::Ones(kSignatureSectorCount));
  const Eigen::MatrixXf transform = get_fourier_matrix() * image;
  const float scale = INT8_MAX / std::max(transform.cwiseAbs().maxCoeff(), 1e-3F);
  spectra = (scale * transform).array().rint().cast<std::int8_t>();
  const Eigen::VectorXf energies = (scale * image).rowwise().squaredNorm();
  cumulative_energies[0] = 0;
  for (std::size_t i = 1; i < cumulative_energies.size(); ++i)
    cumulative_energies[i] = cumulative_energies[i - 1] +
                             energies[static_cast<Eigen::Index>((i - 1) % kSignatureSectorCount)];
}

QuerySignature::QuerySignature(const RadarView& radar, const Cloud& detections,
                               const Eigen::Vector2f& offset) {
  const auto to_sector = [](float angle) {
    return static_cast<int>(std::lround(angle / kTwoPi * kSignatureSectorCount));
  };
  const int first = to_sector(radar.fov.centre - radar.fov.half_width);
  sector_count_ = std::min(to_sector(radar.fov.centre + radar.fov.half_width) - first + 1,
                           kSignatureSectorCount);
  first_sector_ = (first % kSignatureSectorCount + kSignatureSectorCount) % kSignatureSectorCount;
  Eigen::VectorXf mask = Eigen::VectorXf::Zero(kSignatureSectorCount);
  for (int i = 0; i < sector_count_; ++i) mask[(first_sector_ + i) % kSignatureSectorCount] = 1;
  spectra_ = get_fourier_matrix() *
             apply_band_pass(rasterise_landmarks(detections, offset), mask).normalized();
}

QuerySignature::Correlation QuerySignature::correlate(const PlaceSignature& place) const {
  // Shifts by frequencies. Entry s gives the sum over t of query[t] . place[t + s].
  static const Eigen::MatrixXf inverse_transform = [] {
    Eigen::MatrixXf matrix =
        get_fourier_matrix().transpose() * std::sqrt(kSignatureSectorCount / 2.F);
    matrix.col(0).setOnes();
    return matrix;
  }();
  using Shifts = Eigen::Array<float, kSignatureSectorCount, 1>;
  Shifts products;
  correlate_spectra(spectra_.data(), place.spectra.data(), kSignatureRingCount,
                    inverse_transform.data(), products.data());
  // Entry k is for the view that begins at the place's sector k.
  Shifts correlations;
  correlations << products.tail(first_sector_),
      products.head(kSignatureSectorCount - first_sector_);
  const float* const cumulative = place.cumulative_energies.data();
  const float floor = 1 + kEnergyFloorRatio * cumulative[kSignatureSectorCount] *
                              static_cast<float>(sector_count_) / kSignatureSectorCount;
  correlations *=
      (Shifts::Map(cumulative + sector_count_) - Shifts::Map(cumulative) + floor).rsqrt();
  const float value = correlations.maxCoeff();
  const auto sector = std::ranges::find(correlations, value) - correlations.begin();
  return {value, kTwoPi * static_cast<float>(first_sector_ - sector) / kSignatureSectorCount};
}

}  // namespace polarloc
