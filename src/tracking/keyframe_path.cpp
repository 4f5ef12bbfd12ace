#include "tracking/keyframe_path.hpp"

#include <algorithm>
#include <cstring>

#include "core/angles.hpp"
#include "core/errors.hpp"

namespace polarloc {
namespace {

/// By how much a loop may differ from the motion before any drift.
constexpr PoseError kBaseTolerance{3, kMinFloorSeparationMetres, 15 * kDegree};
/// Registration alone drifts in heading, so beyond this tolerance its position error grows
/// quadratically, up to this many times the linear bound.
constexpr double kHeadingDriftToleranceMetres = 20;
constexpr double kMaxHeadingDriftFactor = 4;

/// While its motion is lost, a sensor moves at most this far in each step, plus this speed.
constexpr double kMaxLostStepMetres = 30;
constexpr double kMaxMetresPerSecond = 40;
/// The drift of the two segments, as a multiple of `LoopOptions::drift`.
constexpr double kSegmentDriftFactor = 2;
constexpr double kJumpLogOdds = -4;

/// A loop is predicted with a keyframe within this distance.
constexpr double kMaxPredictedLoopMetres = 10;

struct MotionRecord {
  Eigen::Matrix<double, 3, 4, Eigen::RowMajor | Eigen::DontAlign> T_start_sensor;
  double unconstrained_metres;
  std::int64_t segment;
};
static_assert(sizeof(MotionRecord) == 112);

}  // namespace

KeyframePath::KeyframePath(const LoopOptions& options) : options_(options) {
  for (const auto& [name, value] :
       {std::pair("gap_seconds", options.gap_seconds), std::pair("gap_metres", options.gap_metres),
        std::pair("drift", options.drift)}) {
    if (!(value >= 0 && std::isfinite(value)))
      throw_error("LoopOptions.{} must be finite and not negative, got {}", name, value);
  }
}

void KeyframePath::add_keyframe(const Keyframe& keyframe) {
  indices_[keyframe.id] = keyframes_.size();
  positions_.grow_to(keyframes_.size() + 1);
  positions_.set_pose(keyframes_.size(), keyframe.motion.T_start_sensor);
  keyframes_.push_back(keyframe);
}

const KeyframePath::Keyframe& KeyframePath::get_keyframe_at_row(RowId row_id) const {
  return *std::ranges::lower_bound(keyframes_, row_id, {}, &Keyframe::row_id);
}

std::size_t KeyframePath::count_eligible_keyframes(Time time) const {
  const auto is_eligible = [&](const Keyframe& keyframe) {
    return std::chrono::duration<double>(time - keyframe.stamp.time).count() >
               options_.gap_seconds &&
           keyframes_.back().motion.path_metres - keyframe.motion.path_metres >=
               options_.gap_metres;
  };
  return std::ranges::partition_point(keyframes_, is_eligible) - keyframes_.begin();
}

std::optional<PoseGate> KeyframePath::compute_gate(const Keyframe& keyframe,
                                                   const MotionState& motion) const {
  std::optional<PoseGate> gate =
      compute_motion_gate(keyframe.motion, motion, {kBaseTolerance, options_.drift});
  if (gate && !keyframe.stamp.T_odometry_sensor) {
    double& metres = gate->tolerance.planar_metres;
    metres *= std::clamp(metres / kHeadingDriftToleranceMetres, 1.0, kMaxHeadingDriftFactor);
  }
  return gate;
}

double KeyframePath::compute_jump_prior(const Keyframe& keyframe, const Keyframe& query,
                                        const Eigen::Isometry3d& T_keyframe_query) const {
  const auto get_segment = [](const Keyframe& other) { return other.motion.segment; };
  const Keyframe& end =
      *std::prev(std::ranges::upper_bound(keyframes_, keyframe.motion.segment, {}, get_segment));
  const auto first = std::ranges::lower_bound(keyframes_, query.motion.segment, {}, get_segment);
  const Keyframe& start = first == keyframes_.end() ? query : *first;
  const auto get_position = [](const Keyframe& origin, const Keyframe& other) -> Eigen::Vector3d {
    return origin.motion.T_start_sensor.inverse() * other.motion.T_start_sensor.translation();
  };
  const double jump_metres =
      (get_position(keyframe, end) - T_keyframe_query * get_position(query, start)).norm();
  const double max_metres =
      kMaxLostStepMetres * static_cast<double>(query.motion.segment - keyframe.motion.segment) +
      kMaxMetresPerSecond *
          std::chrono::duration<double>(start.stamp.time - end.stamp.time).count() +
      start.motion.path_metres - end.motion.path_metres +
      kSegmentDriftFactor * options_.drift *
          (query.motion.path_metres - keyframe.motion.path_metres) +
      query.motion.unconstrained_metres - keyframe.motion.unconstrained_metres;
  return jump_metres > max_metres ? kJumpLogOdds : 0;
}

const KeyframePath::Keyframe* KeyframePath::find_nearest_keyframe(const MotionState& motion,
                                                                  double radius,
                                                                  std::size_t limit) const {
  const Eigen::Vector3d position = motion.T_start_sensor.translation();
  const Keyframe* nearest = nullptr;
  for (const std::size_t index : positions_.search_radius(position.head<2>(), radius, limit)) {
    const Keyframe& keyframe = keyframes_[index];
    const double distance = (keyframe.motion.T_start_sensor.translation() - position).norm();
    if (keyframe.motion.segment != motion.segment || distance >= radius) continue;
    nearest = &keyframe;
    radius = distance;
  }
  return nearest;
}

std::string KeyframePath::encode_motion() const {
  std::string bytes;
  for (const Keyframe& keyframe : keyframes_) {
    const MotionState& motion = keyframe.motion;
    const MotionRecord record{motion.T_start_sensor.affine(), motion.unconstrained_metres,
                              motion.segment};
    bytes.append(reinterpret_cast<const char*>(&record), sizeof(record));
  }
  return bytes;
}

std::vector<MotionState> decode_motion(std::string_view bytes, std::span<const Place> places,
                                       std::span<const double> path_metres) {
  if (!bytes.empty() && bytes.size() != places.size() * sizeof(MotionRecord))
    throw_error("is corrupt: loop_motion has {} bytes for {} places", bytes.size(), places.size());
  std::vector<MotionState> motions(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    MotionState& motion = motions[i];
    motion.path_metres = path_metres[i];
    if (bytes.empty()) {
      motion.T_start_sensor = places[i].T_world_sensor.value_or(Eigen::Isometry3d::Identity());
      const bool continues = i > 0 && places[i].T_world_sensor && places[i - 1].T_world_sensor;
      motion.segment = continues ? motions[i - 1].segment : static_cast<std::int64_t>(i);
      continue;
    }
    MotionRecord record{};
    std::memcpy(static_cast<void*>(&record), &bytes[i * sizeof(record)], sizeof(record));
    if (!record.T_start_sensor.allFinite() || !(record.unconstrained_metres >= 0))
      throw_error("is corrupt: the motion of place {} is not finite", places[i].id);
    motion.T_start_sensor.affine() = record.T_start_sensor;
    motion.unconstrained_metres = record.unconstrained_metres;
    motion.segment = record.segment;
  }
  return motions;
}

std::optional<PoseGate> KeyframePlaceGraph::find_relative_pose(const Place& first,
                                                               const Place& second) const {
  return path_.compute_gate(get_keyframe(first), get_keyframe(second).motion);
}

double KeyframePlaceGraph::bound_slip(const Place& first, const Place& second) const {
  return std::abs(get_keyframe(first).motion.unconstrained_metres -
                  get_keyframe(second).motion.unconstrained_metres);
}

std::vector<PlaceGraph::Neighbour> KeyframePlaceGraph::load_neighbours(
    const Place& place, double spacing_metres) const {
  const std::size_t index = path_.get_index(place.id);
  const std::deque<KeyframePath::Keyframe>& keyframes = path_.get_keyframes();
  const MotionState& centre = keyframes[index].motion;
  const auto find_pose = [&](int offset) -> std::optional<Eigen::Isometry3d> {
    if (index + offset >= limit_) return std::nullopt;  // Also where it wraps below 0.
    const MotionState& motion = keyframes[index + offset].motion;
    if (motion.segment != centre.segment ||
        motion.unconstrained_metres != centre.unconstrained_metres)
      return std::nullopt;
    return centre.T_start_sensor.inverse() * motion.T_start_sensor;
  };
  std::vector<Neighbour> neighbours;
  for (const auto& [offset, pose] : select_neighbours(find_pose, spacing_metres)) {
    for (RetrievedCandidate& neighbour :
         places_.load_candidates({{0, keyframes[index + offset].row_id}}))
      neighbours.push_back({std::move(neighbour.geometry), pose});
  }
  return neighbours;
}

std::optional<RetrievedCandidate> KeyframePlaceGraph::predict_candidate(
    const Place& reference, const Eigen::Isometry3d& T_reference_query) const {
  MotionState motion = get_keyframe(reference).motion;
  motion.T_start_sensor = motion.T_start_sensor * T_reference_query;
  return predict_candidate(motion);
}

std::optional<RetrievedCandidate> KeyframePlaceGraph::predict_candidate(
    const MotionState& motion) const {
  const KeyframePath::Keyframe* const nearest =
      path_.find_nearest_keyframe(motion, kMaxPredictedLoopMetres, limit_);
  if (nearest == nullptr) return std::nullopt;
  RetrievedCandidate candidate = std::move(places_.load_candidates({{0, nearest->row_id}}).at(0));
  candidate.predicted_T_match_query =
      nearest->motion.T_start_sensor.inverse() * motion.T_start_sensor;
  return candidate;
}

}  // namespace polarloc
