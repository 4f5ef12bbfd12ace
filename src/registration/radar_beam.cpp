#include "registration/radar_beam.hpp"

#include "core/angles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "registration/radar_beam.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace polarloc::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t kLanes = 16;
constexpr hn::CappedTag<float, kLanes> kF;

/// The points below `max_height` + `slope` * range, whose direction from `origin` is within the
/// angle with that `cosine` of `heading`.
Cloud select_points_in_beam(const Cloud& points, const float* origin, const float* heading,
                            float cosine, float max_height, float slope) {
  Cloud visible(points.size() + kLanes);
  std::size_t count = 0;
  std::array<Eigen::Vector3f, kLanes> padded;
  padded.fill(Eigen::Vector3f::Constant(NAN));
  for (std::size_t i = 0; i < points.size(); i += hn::Lanes(kF)) {
    const bool is_full_vector = i + hn::Lanes(kF) <= points.size();
    if (!is_full_vector) std::ranges::copy(std::span(points).subspan(i), padded.begin());
    hn::Vec<decltype(kF)> x, y, z;
    hn::LoadInterleaved3(kF, is_full_vector ? points[i].data() : padded[0].data(), x, y, z);
    const auto dx = hn::Sub(x, hn::Set(kF, origin[0])), dy = hn::Sub(y, hn::Set(kF, origin[1]));
    const auto range = hn::Sqrt(hn::MulAdd(dx, dx, hn::Mul(dy, dy)));
    const auto along =
        hn::MulAdd(dx, hn::Set(kF, heading[0]), hn::Mul(dy, hn::Set(kF, heading[1])));
    const auto keep =
        hn::And(hn::Lt(z, hn::MulAdd(range, hn::Set(kF, slope), hn::Set(kF, max_height))),
                hn::Gt(along, hn::Mul(range, hn::Set(kF, cosine))));
    hn::StoreInterleaved3(hn::Compress(x, keep), hn::Compress(y, keep), hn::Compress(z, keep), kF,
                          visible[count].data());
    count += hn::CountTrue(kF, keep);
  }
  visible.resize(count);
  return visible;
}

}  // namespace
}  // namespace polarloc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polarloc {
namespace {

/// The top of the beam is at this height at the radar, and rises with range by a slope.
constexpr float kBeamHeightMetres = 2.5F;
constexpr float kPlanarSlope = 0.05F;
constexpr float kSlope4d = 0.18F;

}  // namespace

HWY_EXPORT(select_points_in_beam);

Cloud select_visible_points(const RadarView& radar, const Cloud& non_ground, const PlanarFit& fit,
                            float fov_margin) {
  const Eigen::Vector3f origin = fit.T_query_place().inverse().translation();
  const Eigen::Vector2f heading =
      Eigen::Rotation2Df(radar.fov.centre - fit.yaw) * Eigen::Vector2f::UnitX();
  const float cosine =
      radar.fov.half_width + fov_margin < kPi ? std::cos(radar.fov.half_width + fov_margin) : -2;
  return HWY_DYNAMIC_DISPATCH(select_points_in_beam)(
      non_ground, origin.data(), heading.data(), cosine, kBeamHeightMetres,
      radar.kind == RadarKind::k4d ? kSlope4d : kPlanarSlope);
}

}  // namespace polarloc
#endif
