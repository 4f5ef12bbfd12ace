#include "eval/scan_context.hpp"

#include <Eigen/Geometry>
#include <bit>
#include <numbers>

namespace polarloc::eval {
namespace {

constexpr int kContextRingCount = 20;
constexpr int kContextSectorCount = 60;
constexpr float kMaxRangeMetres = 80;
constexpr float kSensorHeightMetres = 2;

/// A real signal's other frequencies mirror these.
constexpr int kFrequencyCount = kContextSectorCount / 2 + 1;
constexpr std::size_t kSpectrumSize = std::size_t{kContextRingCount} * kFrequencyCount;

using Context = Eigen::Matrix<float, kContextRingCount, kContextSectorCount>;
/// The cosine or the sine coefficients of each ring.
using Spectrum = Eigen::Array<float, kContextRingCount, kFrequencyCount>;

struct FourierBasis {
  Eigen::MatrixXf cosines;  ///< Sectors by frequencies.
  Eigen::MatrixXf sines;
};

const FourierBasis& get_fourier_basis() {
  static const FourierBasis basis = [] {
    const Eigen::ArrayXXd angles =
        Eigen::VectorXd::LinSpaced(kContextSectorCount, 0, kContextSectorCount - 1) *
        Eigen::RowVectorXd::LinSpaced(kFrequencyCount, 0, std::numbers::pi);
    return FourierBasis{angles.cos().cast<float>(), angles.sin().cast<float>()};
  }();
  return basis;
}

std::uint64_t find_occupied_columns(std::span<const float> descriptor) {
  std::uint64_t bits = 0;
  for (int i = 0; i < kContextSectorCount; ++i)
    bits |= (descriptor[2 * kSpectrumSize + i] > 0 ? std::uint64_t{1} : 0) << i;
  return bits;
}

}  // namespace

std::vector<float> compute_scan_context(const Scan& scan, const Eigen::Vector3f& up) {
  constexpr float kEmpty = -1000;
  Context context = Context::Constant(kEmpty);
  const Eigen::Vector3f z_axis = up.normalized();
  const Eigen::Vector3f y_axis = z_axis.unitOrthogonal();
  const Eigen::Vector3f x_axis = y_axis.cross(z_axis);
  const bool is_upright = z_axis.z() == 1;
  for (const Point& point : scan) {
    Eigen::Vector3f p(point.x, point.y, point.z);
    if (!is_upright) p = Eigen::Vector3f(x_axis.dot(p), y_axis.dot(p), z_axis.dot(p));
    const float range = p.head<2>().norm();
    if (!(range < kMaxRangeMetres)) continue;
    const float revolutions = std::atan2(p.y(), p.x()) / (2 * std::numbers::pi_v<float>)+1;
    const int ring = std::min(static_cast<int>(range / kMaxRangeMetres * kContextRingCount),
                              kContextRingCount - 1);
    float& height =
        context(ring, static_cast<int>(revolutions * kContextSectorCount) % kContextSectorCount);
    height = std::max(height, p.z() + kSensorHeightMetres);
  }
  context = (context.array() == kEmpty).select(0, context);
  for (auto column : context.colwise()) column.normalize();
  std::vector<float> descriptor(2 * kSpectrumSize + kContextSectorCount);
  Spectrum::Map(descriptor.data()) = context * get_fourier_basis().cosines;
  Spectrum::Map(&descriptor[kSpectrumSize]) = context * get_fourier_basis().sines;
  Eigen::RowVectorXf::Map(&descriptor[2 * kSpectrumSize], kContextSectorCount) =
      context.colwise().norm();
  return descriptor;
}

ScanContextMatcher::ScanContextMatcher(std::span<const float> query)
    : query_(query.begin(), query.end()), occupied_columns_(find_occupied_columns(query)) {}

float ScanContextMatcher::compute_similarity(std::span<const float> place) const {
  const auto query_cosines = Spectrum::Map(query_.data());
  const auto query_sines = Spectrum::Map(&query_[kSpectrumSize]);
  const auto place_cosines = Spectrum::Map(place.data());
  const auto place_sines = Spectrum::Map(&place[kSpectrumSize]);
  // The cross-correlation theorem, summed over the rings. All but the end frequencies count twice.
  Eigen::VectorXf in_phase =
      (query_cosines * place_cosines + query_sines * place_sines).colwise().sum().transpose();
  const Eigen::VectorXf quadrature =
      2 * (query_sines * place_cosines - query_cosines * place_sines).colwise().sum().transpose();
  in_phase.segment(1, kFrequencyCount - 2) *= 2;
  const Eigen::VectorXf cosine_sums =
      (get_fourier_basis().cosines * in_phase + get_fourier_basis().sines * quadrature) /
      kContextSectorCount;
  const std::uint64_t place_columns = find_occupied_columns(place);
  float best = -1;
  for (int shift = 0; shift < kContextSectorCount; ++shift) {
    const int pair_count = std::popcount(
        ((occupied_columns_ >> shift) | (occupied_columns_ << (kContextSectorCount - shift))) &
        place_columns);
    if (pair_count > 0) best = std::max(best, cosine_sums[shift] / static_cast<float>(pair_count));
  }
  return best;
}

}  // namespace polarloc::eval
