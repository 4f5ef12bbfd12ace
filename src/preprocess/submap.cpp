#include "preprocess/submap.hpp"

#include <algorithm>
#include <bitset>

#include "core/errors.hpp"
#include "preprocess/geometry.hpp"
#include "preprocess/point_kernels.hpp"
#include "preprocess/radar_sweeps.hpp"

namespace polarloc {
namespace {

/// A 16-beam sensor gives about 25,000 points, and does well enough alone.
constexpr std::size_t kMinDensePointCount = 12'000;
constexpr std::size_t kSectorCount = 12;
/// More frames fill a submap better, and take longer to describe.
constexpr std::size_t kMaxSubmapFrameCount = 8;
/// Longer and older submaps hold more, and blur with the odometry's drift.
constexpr double kSubmapMetres = 8;
constexpr double kMaxSubmapAgeSeconds = 10;
/// The same for radar sweeps without odometry, whose velocity is taken to be constant.
constexpr double kMaxSweepAgeSeconds = 0.6;
/// Bounds the history when neither the clock nor the odometry advances.
constexpr std::size_t kMaxWindowFrameCount = 1000;
/// Poses that are further apart say too little about the velocity during one sweep.
constexpr double kMaxOdometryPeriodSeconds = 0.3;

/// Linear velocity, then angular velocity, in the sensor's frame.
using Twist = Eigen::Vector<double, 6>;

double get_seconds_between(const Stamp& first, const Stamp& second) {
  return std::chrono::duration<double>(second.time - first.time).count();
}

double get_submap_metres(const PreprocessorOptions& options) {
  return kSubmapMetres / (options.indoor ? kIndoorScale : 1);
}

/// log(T_first_second) / seconds, to second order.
std::optional<Twist> compute_mean_twist(const Stamp& first, const Stamp& second) {
  const double seconds = get_seconds_between(first, second);
  if (!first.T_odometry_sensor || !second.T_odometry_sensor || seconds <= 0 ||
      seconds > kMaxOdometryPeriodSeconds) {
    return std::nullopt;
  }
  const Eigen::Isometry3d motion = first.T_odometry_sensor->inverse() * *second.T_odometry_sensor;
  const Eigen::AngleAxisd rotation(motion.linear());
  const Eigen::Vector3d angles = rotation.angle() * rotation.axis();
  Twist twist;
  twist << motion.translation() - angles.cross(motion.translation()) / 2, angles;
  return Twist(twist / seconds);
}

/// The twist at `offset_seconds` after the last stamp, at constant acceleration. The mean twist of
/// the last interval alone would lag by half a period.
std::optional<Twist> estimate_twist(std::span<const Stamp> stamps, double offset_seconds) {
  const auto recent = stamps.rbegin();
  if (stamps.size() < 2) return std::nullopt;
  std::optional<Twist> latest = compute_mean_twist(recent[1], recent[0]);
  if (!latest || stamps.size() < 3) return latest;
  const std::optional<Twist> previous = compute_mean_twist(recent[2], recent[1]);
  if (!previous) return latest;
  const Twist acceleration =
      (*latest - *previous) / (get_seconds_between(recent[2], recent[0]) / 2);
  return Twist(*latest +
               acceleration * (offset_seconds + get_seconds_between(recent[1], recent[0]) / 2));
}

void append_to_submap(Frame& submap, const Frame& earlier, const PreprocessorOptions& options) {
  if (!submap.stamp.T_odometry_sensor || !earlier.stamp.T_odometry_sensor) return;
  const Eigen::Affine3f T_submap_earlier =
      (submap.stamp.T_odometry_sensor->inverse() * *earlier.stamp.T_odometry_sensor).cast<float>();
  const auto age = static_cast<float>(get_seconds_between(earlier.stamp, submap.stamp));
  const bool has_times = !submap.point_times.empty();
  // Points this near move with the sensor, and would leave a trail.
  const double min_range = get_submap_metres(options) / 4;
  for (std::size_t i = 0; i < earlier.points.size(); ++i) {
    const Point& point = earlier.points[i];
    if (std::hypot(point.x, point.y) < min_range) continue;
    const Eigen::Vector3f moved = T_submap_earlier * Eigen::Vector3f(point.x, point.y, point.z);
    submap.points.push_back({moved.x(), moved.y(), moved.z(), point.intensity});
    if (has_times)
      submap.point_times.push_back((earlier.point_times.empty() ? 0 : earlier.point_times[i]) -
                                   age);
  }
}

}  // namespace

void deskew(Frame& frame, std::span<const Stamp> stamps) {
  if (frame.point_times.empty()) return;
  const auto [first, last] = std::ranges::minmax(frame.point_times);
  // Extrapolating past the last pose would amplify the odometry's noise further.
  const std::optional<Twist> twist = estimate_twist(stamps, std::min(0.F, (first + last) / 2));
  if (!twist) return;
  const Eigen::Vector3f velocity = twist->head<3>().cast<float>();
  const Eigen::Vector3f angular_velocity = twist->tail<3>().cast<float>();
  for (std::size_t i = 0; i < frame.points.size(); ++i) {
    Eigen::Map<Eigen::Vector3f> point(&frame.points[i].x);
    const float seconds = frame.point_times[i];
    const Eigen::Vector3f step = seconds * (angular_velocity.cross(point) + velocity);
    point += step + seconds / 2 * angular_velocity.cross(step);
  }
}

bool needs_submap(const Frame& frame) {
  if (frame.radar) return needs_more_sweeps(*frame.radar);
  const Scan& scan = frame.points;
  if (scan.size() < kMinDensePointCount) return true;
  std::bitset<kSectorCount> occupied_sectors;
  for_each_chunk(scan, [&](PointChunk points, std::size_t count) {
    ChunkArray<float> ranges;
    ChunkArray<float> revolutions;
    compute_polar_coordinates(points, ranges, revolutions);
    for (std::size_t i = 0; i < count; ++i) {
      if (revolutions[i] >= 0)
        occupied_sectors.set(static_cast<std::size_t>(revolutions[i] * kSectorCount) %
                             kSectorCount);
    }
  });
  return occupied_sectors.count() <= kSectorCount / 2;
}

std::vector<std::size_t> select_submap_frames(std::span<const Stamp> stamps,
                                              const PreprocessorOptions& options, bool is_radar) {
  const std::size_t current = stamps.size() - 1;
  std::size_t window_size = 0;
  for (double path_metres = 0; window_size < std::min(current, kMaxWindowFrameCount);
       ++window_size) {
    const Stamp& later = stamps[current - window_size];
    const Stamp& earlier = stamps[current - window_size - 1];
    if (earlier.time > later.time) break;
    if (!later.T_odometry_sensor || !earlier.T_odometry_sensor) {
      if (is_radar && get_seconds_between(earlier, stamps.back()) <= kMaxSweepAgeSeconds) continue;
      break;
    }
    path_metres +=
        (later.T_odometry_sensor->translation() - earlier.T_odometry_sensor->translation()).norm();
    if (path_metres > get_submap_metres(options) ||
        get_seconds_between(earlier, stamps.back()) > kMaxSubmapAgeSeconds) {
      break;
    }
  }
  std::vector<std::size_t> indices(std::min(window_size, kMaxSubmapFrameCount - 1));
  for (std::size_t i = 0; i < indices.size(); ++i)
    indices[i] = current - (i + 1) * window_size / indices.size();
  return indices;
}

Frame build_submap(const Frame& current, std::span<const Frame* const> earlier,
                   const PreprocessorOptions& options) {
  if (current.radar) return {.stamp = current.stamp, .radar = accumulate_sweeps(current, earlier)};
  Frame submap = current;
  for (const Frame* const frame : earlier) append_to_submap(submap, *frame, options);
  return submap;
}

struct Preprocessor::State {
  PreprocessorOptions options;
  std::vector<Stamp> stamps = {};
  std::vector<Frame> frames = {};  ///< For each stamp. A skipped one has no points.
  bool is_radar = false;

  /// Adds `stamp`, drops the history that no frame from now on needs, and selects its submap.
  std::vector<std::size_t> advance(const Stamp& stamp) {
    if (stamp.T_odometry_sensor && !stamp.T_odometry_sensor->matrix().allFinite())
      throw_error("Stamp.T_odometry_sensor must be finite");
    stamps.push_back(stamp);
    frames.emplace_back();
    const std::vector<std::size_t> indices = select_submap_frames(stamps, options, is_radar);
    const auto oldest =
        static_cast<std::ptrdiff_t>(indices.empty() ? stamps.size() - 1 : indices.back());
    // `deskew` reads the last three stamps.
    const std::ptrdiff_t expired_count =
        std::max<std::ptrdiff_t>(0, std::min(oldest, std::ssize(stamps) - 3));
    stamps.erase(stamps.begin(), stamps.begin() + expired_count);
    frames.erase(frames.begin(), frames.begin() + expired_count);
    return select_submap_frames(stamps, options, is_radar);
  }
};

Preprocessor::Preprocessor(const PreprocessorOptions& options)
    : state_(std::make_unique<State>(options)) {}
Preprocessor::Preprocessor(Preprocessor&&) noexcept = default;
Preprocessor& Preprocessor::operator=(Preprocessor&&) noexcept = default;
Preprocessor::~Preprocessor() = default;

Frame Preprocessor::process(Frame frame) {
  if (!frame.point_times.empty() && frame.point_times.size() != frame.points.size()) {
    throw_error("Frame.point_times must be empty or have a time for each of {} points, got {}",
                frame.points.size(), frame.point_times.size());
  }
  state_->is_radar = frame.radar.has_value();
  const std::vector<std::size_t> indices = state_->advance(frame.stamp);
  if (frame.radar ? frame.radar->kind == RadarKind::kScanning : !frame.stamp.T_odometry_sensor)
    return frame;
  if (state_->options.deskew) deskew(frame, state_->stamps);
  state_->frames.back() = frame;
  if (indices.empty() || !needs_submap(frame)) return frame;
  std::vector<const Frame*> earlier(indices.size());
  for (std::size_t i = 0; i < indices.size(); ++i) earlier[i] = &state_->frames[indices[i]];
  return build_submap(frame, earlier, state_->options);
}

void Preprocessor::skip_frame(const Stamp& stamp) { state_->advance(stamp); }

}  // namespace polarloc
