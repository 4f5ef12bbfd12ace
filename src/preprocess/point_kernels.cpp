#include "preprocess/point_kernels.hpp"

#include "core/angles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "preprocess/point_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/fast_math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace polarloc::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, kMaxLaneCount>;
using Ints = hn::RebindToSigned<Floats>;
using Vec = hn::Vec<Floats>;
constexpr Floats kF;
constexpr Ints kI;

HWY_INLINE void load_points(const Point& first, Vec& x, Vec& y, Vec& z) {
  Vec intensity;
  hn::LoadInterleaved4(kF, &first.x, x, y, z, intensity);
}

HWY_INLINE Vec compute_squared_range(Vec x, Vec y) { return hn::MulAdd(x, x, hn::Mul(y, y)); }

/// Every comparison with NaN is false, so NaN is outside.
HWY_INLINE hn::Mask<Ints> is_inside_volume(const Annulus& volume, Vec range2, Vec z) {
  const auto in_range = hn::And(hn::Gt(range2, hn::Set(kF, volume.min_range * volume.min_range)),
                                hn::Le(range2, hn::Set(kF, volume.max_range * volume.max_range)));
  const auto in_height =
      hn::And(hn::Ge(z, hn::Set(kF, volume.min_z)), hn::Le(z, hn::Set(kF, volume.max_z)));
  return hn::RebindMask(kI, hn::And(in_range, in_height));
}

/// In revolutions, accurate to 0.002 degrees.
HWY_INLINE Vec compute_azimuth(Vec x, Vec y) {
  const Vec revolutions = hn::Mul(hn::FastAtan2(kF, y, x), hn::Set(kF, 1 / kTwoPi));
  return hn::MaskedAddOr(revolutions, hn::Lt(revolutions, hn::Zero(kF)), revolutions,
                         hn::Set(kF, 1));
}

/// floor(value * scale) for a value that is not negative, with the upper edge in the last bin.
HWY_INLINE hn::Vec<Ints> compute_bin(Vec value, float scale, int bins) {
  return hn::Min(hn::ConvertTo(kI, hn::Mul(value, hn::Set(kF, scale))), hn::Set(kI, bins - 1));
}

void count_voxels(PointChunk points, Annulus volume, int side, std::uint8_t* counts,
                  NewVoxels& out) {
  // The first element precedes the chunk, and equals no voxel.
  std::array<std::int32_t, 1 + kChunkSize> shifted_voxels;
  shifted_voxels[0] = kOutside - 1;
  std::int32_t* const voxels = &shifted_voxels[1];
  const float scale = static_cast<float>(side) / (2 * volume.max_range);
  const auto layer_count = static_cast<int>((volume.max_z - volume.min_z) * scale);
  const Vec max_range = hn::Set(kF, volume.max_range);
  const auto pitch = hn::Set(kI, side);
  for (std::size_t i = 0; i < kChunkSize; i += hn::Lanes(kF)) {
    Vec x, y, z;
    load_points(points[i], x, y, z);
    const auto layer = compute_bin(hn::Sub(z, hn::Set(kF, volume.min_z)), scale, layer_count);
    const auto row = hn::MulAdd(layer, pitch, compute_bin(hn::Add(y, max_range), scale, side));
    const auto voxel = hn::MulAdd(row, pitch, compute_bin(hn::Add(x, max_range), scale, side));
    hn::StoreU(hn::IfThenElse(is_inside_volume(volume, compute_squared_range(x, y), z), voxel,
                              hn::Set(kI, kOutside)),
               kI, voxels + i);
  }
  // Consecutive points often share a voxel, so each run of them is counted at once.
  std::array<std::int32_t, kChunkSize + 1> run_starts;
  std::size_t run_count = 0;
  for (std::size_t i = 0; i < kChunkSize; i += hn::Lanes(kI)) {
    const auto is_start = hn::Ne(hn::LoadU(kI, voxels + i), hn::LoadU(kI, voxels + i - 1));
    hn::StoreU(hn::Compress(hn::Iota(kI, i), is_start), kI, &run_starts[run_count]);
    run_count += hn::CountTrue(kI, is_start);
  }
  run_starts[run_count] = kChunkSize;
  // Whether a voxel is new is unpredictable, so each is stored, and retained if it is.
  std::size_t new_count = 0;
  for (std::size_t run = 0; run < run_count; ++run) {
    const std::int32_t start = run_starts[run];
    std::uint8_t& count = counts[voxels[start]];
    const int previous_count = count;
    count = std::min(previous_count + run_starts[run + 1] - start, UINT8_MAX);
    out.point_indices[new_count] = start;
    new_count += previous_count == 0 ? 1 : 0;
  }
  for (std::size_t i = 0; i < new_count; ++i) out.voxels[i] = voxels[out.point_indices[i]];
  out.size = new_count;
}

/// One vector of the first points. NaN fills the lanes after the last.
HWY_INLINE void load_padded(std::span<const Eigen::Vector3f> points, Vec& x, Vec& y, Vec& z) {
  std::array<float, 3 * hn::MaxLanes(kF)> padded;
  const float* first = points[0].data();
  if (points.size() < hn::Lanes(kF)) {
    padded.fill(NAN);
    std::memcpy(padded.data(), first, points.size_bytes());
    first = padded.data();
  }
  hn::LoadInterleaved3(kF, first, x, y, z);
}

/// The same after `pose`, a 4 x 4 matrix in column-major order.
HWY_INLINE void load_transformed(std::span<const Eigen::Vector3f> points, const float* pose, Vec& x,
                                 Vec& y, Vec& z) {
  Vec old_x, old_y, old_z;
  load_padded(points, old_x, old_y, old_z);
  const auto transform_axis = [&](int axis) HWY_ATTR {
    return hn::MulAdd(
        hn::Set(kF, pose[axis]), old_x,
        hn::MulAdd(hn::Set(kF, pose[4 + axis]), old_y,
                   hn::MulAdd(hn::Set(kF, pose[8 + axis]), old_z, hn::Set(kF, pose[12 + axis]))));
  };
  x = transform_axis(0);
  y = transform_axis(1);
  z = transform_axis(2);
}

void compute_cylindrical_coordinates(std::span<const Eigen::Vector3f> points, const float* pose,
                                     CylindricalCoordinates& out) {
  for (std::size_t i = 0; i < points.size(); i += hn::Lanes(kF)) {
    Vec x, y, z;
    load_transformed(points.subspan(i), pose, x, y, z);
    hn::StoreU(hn::Sqrt(compute_squared_range(x, y)), kF, &out.ranges[i]);
    hn::StoreU(compute_azimuth(x, y), kF, &out.revolutions[i]);
    hn::StoreU(z, kF, &out.heights[i]);
  }
}

/// `out` needs room for a vector of points after the last. Returns how many it stored.
std::size_t transform_into_volume(std::span<const Eigen::Vector3f> points, const float* pose,
                                  Annulus volume, float* out) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < points.size(); i += hn::Lanes(kF)) {
    Vec x, y, z;
    load_transformed(points.subspan(i), pose, x, y, z);
    const auto is_inside =
        hn::RebindMask(kF, is_inside_volume(volume, compute_squared_range(x, y), z));
    hn::StoreInterleaved3(hn::Compress(x, is_inside), hn::Compress(y, is_inside),
                          hn::Compress(z, is_inside), kF, out + 3 * count);
    count += hn::CountTrue(kF, is_inside);
  }
  return count;
}

void compute_planar_cells(std::span<const Eigen::Vector3f> points, float range, float cell_size,
                          int side, std::int32_t* cells, std::int32_t* offsets) {
  const Vec scale = hn::Set(kF, 256 / cell_size);
  for (std::size_t i = 0; i < points.size(); i += hn::Lanes(kF)) {
    Vec x, y, z;
    load_padded(points.subspan(i), x, y, z);
    const auto column = hn::ConvertTo(kI, hn::Mul(hn::Add(x, hn::Set(kF, range)), scale));
    const auto row = hn::ConvertTo(kI, hn::Mul(hn::Add(y, hn::Set(kF, range)), scale));
    const auto is_inside = hn::Lt(compute_squared_range(x, y), hn::Set(kF, range * range));
    const auto cell =
        hn::MulAdd(hn::ShiftRight<8>(row), hn::Set(kI, side), hn::ShiftRight<8>(column));
    hn::StoreU(hn::IfThenElse(hn::RebindMask(kI, is_inside), cell, hn::Set(kI, kOutside)), kI,
               cells + i);
    const auto low_byte = hn::Set(kI, 255);
    hn::StoreU(hn::OrAnd(hn::ShiftLeft<16>(hn::And(row, low_byte)), column, low_byte), kI,
               offsets + i);
  }
}

float compute_plane_support(const float* columns, std::size_t count, const float* plane,
                            float tolerance) {
  const Vec one = hn::Set(kF, 1);
  Vec support = hn::Zero(kF);
  for (std::size_t i = 0; i < count; i += hn::Lanes(kF)) {
    const auto load_column = [&](std::size_t column) HWY_ATTR {
      return hn::LoadN(kF, columns + column * count + i, count - i);
    };
    const Vec plane_z =
        hn::MulAdd(hn::Set(kF, plane[0]), load_column(0),
                   hn::MulAdd(hn::Set(kF, plane[1]), load_column(1), hn::Set(kF, plane[2])));
    const Vec depth = hn::Mul(hn::Sub(plane_z, load_column(2)), hn::Set(kF, 1 / tolerance));
    const Vec penalty = hn::Clamp(hn::Sub(depth, one), hn::Zero(kF), hn::Set(kF, 2));
    const Vec score = hn::NegMulAdd(hn::Set(kF, 0.25F), penalty,
                                    hn::ZeroIfNegative(hn::NegMulAdd(depth, depth, one)));
    support = hn::MulAdd(load_column(3), score, support);
  }
  return hn::ReduceSum(kF, support);
}

bool are_all_returns(std::span<const Point> points) {
  for (; points.size() >= hn::Lanes(kF); points = points.subspan(hn::Lanes(kF))) {
    Vec x, y, z;
    load_points(points[0], x, y, z);
    const Vec size = hn::Add(hn::Add(hn::Abs(x), hn::Abs(y)), hn::Abs(z));
    if (!hn::AllTrue(kF, hn::And(hn::IsFinite(size), hn::Gt(size, hn::Zero(kF))))) return false;
  }
  return std::ranges::all_of(points, is_return);
}

/// ring * sectors + sector of a vector of points, or `outside`.
HWY_INLINE hn::Vec<Ints> compute_cells(const Point& first, const Annulus& volume, int rings,
                                       int sectors, hn::Vec<Ints> outside) {
  Vec x, y, z;
  load_points(first, x, y, z);
  const Vec range2 = compute_squared_range(x, y);
  const auto ring =
      compute_bin(hn::Sqrt(range2), static_cast<float>(rings) / volume.max_range, rings);
  const auto sector = compute_bin(compute_azimuth(x, y), static_cast<float>(sectors), sectors);
  return hn::IfThenElse(is_inside_volume(volume, range2, z),
                        hn::MulAdd(ring, hn::Set(kI, sectors), sector), outside);
}

void polar_cells(PointChunk points, Annulus volume, int rings, int sectors, std::int32_t* out) {
  for (std::size_t i = 0; i < kChunkSize; i += hn::Lanes(kF))
    hn::StoreU(compute_cells(points[i], volume, rings, sectors, hn::Set(kI, kOutside)), kI,
               out + i);
}

void sum_cells(PointChunk points, Annulus volume, int rings, int sectors, float* sums) {
  static_assert(hn::MaxLanes(kI) <= kSpareCells);
  HWY_ALIGN ChunkArray<std::int32_t> offsets;
  HWY_ALIGN std::array<float, 4 * kChunkSize> terms;
  const auto spare = hn::Iota(kI, rings * sectors);
  const Vec factors = hn::Dup128VecFromValues(kF, 0, 0, 1, 1);
  const Vec addends = hn::Dup128VecFromValues(kF, 1, 0, -volume.min_z, 0);
  for (std::size_t i = 0; i < kChunkSize; i += hn::Lanes(kF)) {
    hn::Store(hn::ShiftLeft<2>(compute_cells(points[i], volume, rings, sectors, spare)), kI,
              &offsets[i]);
    for (std::size_t quarter = 0; quarter < 4; ++quarter) {
      const std::size_t j = i + quarter * hn::Lanes(kF) / 4;
      const Vec values = hn::LoadU(kF, &points[j].x);
      hn::Store(hn::MulAdd(hn::IfThenElseZero(hn::IsFinite(values), values), factors, addends), kF,
                &terms[4 * j]);
    }
  }
  constexpr hn::Full128<float> kCell;
  const auto is_height = hn::Eq(hn::Iota(kCell, 0), hn::Set(kCell, 2));
  // Points that share a cell wait for each other. They are neighbours in a beam or a column, so
  // this odd step visits every point, and keeps those apart.
  constexpr std::size_t kStep = 37;
#pragma GCC unroll 8
  for (std::size_t position = 0; position < kChunkSize * kStep; position += kStep) {
    const std::size_t i = position % kChunkSize;
    float* const cell = sums + offsets[i];
    const auto sum = hn::LoadU(kCell, cell), term = hn::Load(kCell, &terms[4 * i]);
    hn::StoreU(hn::MaskedMaxOr(hn::Add(sum, term), is_height, sum, term), kCell, cell);
  }
}

void split_sums(const float* sums, std::size_t cells, float* planes) {
  for (std::size_t i = 0; i < cells; i += hn::Lanes(kF)) {
    Vec count, unused, height, intensity;
    hn::LoadInterleaved4(kF, sums + 4 * i, count, unused, height, intensity);
    const Vec mean = hn::ZeroIfNegative(hn::Div(intensity, hn::Max(count, hn::Set(kF, 1))));
    hn::StoreN(count, kF, planes + i, cells - i);
    hn::StoreN(height, kF, planes + cells + i, cells - i);
    hn::StoreN(mean, kF, planes + 2 * cells + i, cells - i);
  }
}

void compute_polar_coordinates(PointChunk points, float* range, float* revolutions) {
  for (std::size_t i = 0; i < kChunkSize; i += hn::Lanes(kF)) {
    Vec x, y, z;
    load_points(points[i], x, y, z);
    hn::StoreU(hn::Sqrt(compute_squared_range(x, y)), kF, range + i);
    hn::StoreU(compute_azimuth(x, y), kF, revolutions + i);
  }
}

}  // namespace
}  // namespace polarloc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polarloc {

HWY_EXPORT(count_voxels);
HWY_EXPORT(compute_cylindrical_coordinates);
HWY_EXPORT(transform_into_volume);
HWY_EXPORT(compute_planar_cells);
HWY_EXPORT(compute_plane_support);
HWY_EXPORT(are_all_returns);
HWY_EXPORT(polar_cells);
HWY_EXPORT(sum_cells);
HWY_EXPORT(split_sums);
HWY_EXPORT(compute_polar_coordinates);

void count_voxels(PointChunk points, const Annulus& volume, int side, std::uint8_t* counts,
                  NewVoxels& out) {
  HWY_DYNAMIC_DISPATCH(count_voxels)(points, volume, side, counts, out);
}

void transform_into_volume(std::span<const Eigen::Vector3f> points,
                           const Eigen::Isometry3f& T_volume_points, const Annulus& volume,
                           std::vector<Eigen::Vector3f>& out) {
  const std::size_t old_size = out.size();
  out.resize(old_size + points.size() + kMaxLaneCount);
  out.resize(old_size + HWY_DYNAMIC_DISPATCH(transform_into_volume)(points, T_volume_points.data(),
                                                                    volume, out[old_size].data()));
}

void compute_planar_cells(std::span<const Eigen::Vector3f> points, float range, float cell_size,
                          int side, ChunkArray<std::int32_t>& cells,
                          ChunkArray<std::int32_t>& offsets) {
  HWY_DYNAMIC_DISPATCH(compute_planar_cells)
  (points, range, cell_size, side, cells.data(), offsets.data());
}

float compute_plane_support(const Eigen::ArrayX4f& points, const Eigen::Vector3f& plane,
                            float tolerance) {
  return HWY_DYNAMIC_DISPATCH(compute_plane_support)(points.data(), points.rows(), plane.data(),
                                                     tolerance);
}

bool are_all_returns(std::span<const Point> points) {
  return HWY_DYNAMIC_DISPATCH(are_all_returns)(points);
}

void polar_cells(PointChunk points, const Annulus& volume, int rings, int sectors,
                 ChunkArray<std::int32_t>& out) {
  HWY_DYNAMIC_DISPATCH(polar_cells)(points, volume, rings, sectors, out.data());
}

void sum_cells(PointChunk points, const Annulus& volume, int rings, int sectors, float* sums) {
  HWY_DYNAMIC_DISPATCH(sum_cells)(points, volume, rings, sectors, sums);
}

void split_sums(const float* sums, std::size_t cells, float* planes) {
  HWY_DYNAMIC_DISPATCH(split_sums)(sums, cells, planes);
}

void compute_polar_coordinates(PointChunk points, ChunkArray<float>& range,
                               ChunkArray<float>& revolutions) {
  HWY_DYNAMIC_DISPATCH(compute_polar_coordinates)(points, range.data(), revolutions.data());
}

void compute_cylindrical_coordinates(std::span<const Eigen::Vector3f> points,
                                     const Eigen::Isometry3f& T_origin_points,
                                     CylindricalCoordinates& out) {
  HWY_DYNAMIC_DISPATCH(compute_cylindrical_coordinates)(points, T_origin_points.data(), out);
}

}  // namespace polarloc
#endif
