#include "mapping/gap_bridging.hpp"

#include "core/angles.hpp"
#include "core/lie_group.hpp"
#include "core/median.hpp"
#include "registration/bev_correlation.hpp"

namespace polarloc {
namespace {

/// On each side of a lost step.
constexpr std::size_t kBridgeKeyframeCount = MotionEstimator::kKeyframeCount;
/// ICP starts from the predicted heading, and from this many steps to each side of it.
constexpr int kBridgeYawStepCount = 4;
constexpr float kBridgeYawStepRadians = 7 * kDegree;
/// From this mean ICP weight, a fit joins the segments. A weaker one only replaces the guess of the
/// step, and must have this many times the weight that a wrong heading gets.
constexpr float kMinBridgeWeight = 0.3F;
constexpr float kMinBridgeWeightRatio = 2;
/// The bound on the error of a bridged step, whose translation nothing has verified.
constexpr double kBridgeBoundMetres = 1;

struct BridgeSide {
  Geometry geometry;  ///< Of the keyframe next to the lost step.
  LocalCloud submap;
};

/// `indices` begins with the keyframe next to the lost step.
BridgeSide load_bridge_side(std::span<const TrackedScan> scans, const Map& map,
                            std::span<const std::size_t> indices) {
  const auto load_geometry = [&](std::size_t index) {
    return map.entry(static_cast<std::int64_t>(index), map.model()).description.data().geometry;
  };
  BridgeSide side{load_geometry(indices[0]), {}};
  const MotionState& centre = scans[indices[0]].motion;
  for (const std::size_t index : indices) {
    const MotionState& motion = scans[index].motion;
    if (motion.segment != centre.segment) break;
    const Geometry geometry = load_geometry(index);
    merge_scan(geometry,
               to_ground_frames(side.geometry, geometry,
                                centre.T_start_sensor.inverse() * motion.T_start_sensor),
               side.submap);
  }
  return side;
}

struct Bridge {
  Eigen::Isometry3d T_before_after;
  float weight;  ///< As `IcpResult::mean_weight`.
};

/// The best fit near `predicted`, if it is distinct.
std::optional<Bridge> register_bridge(const BridgeSide& before, const BridgeSide& after,
                                      const Eigen::Isometry3d& predicted) {
  const auto to_ground = [&](const Eigen::Isometry3d& pose) {
    return to_ground_frames(before.geometry, after.geometry, pose);
  };
  // The tilt is that of the two ground planes, or in case one is wrong, that of the last keyframe.
  const std::array guesses{
      to_planar_fit(to_ground(predicted).inverse()).T_query_place().inverse(),
      to_ground(Eigen::Isometry3d(Eigen::Translation3d(predicted.translation())))};
  // The scans at a lost step often see little, so the submap gives the scene's scale.
  Icp icp(before.submap, select_resolution({.non_ground = before.submap.non_ground, .ground = {}}));
  IcpResult best{guesses[0]};
  std::vector<float> weights;
  const auto try_guess = [&](const Eigen::Isometry3f& guess) {
    IcpResult result{guess};
    for (const IcpStage stage :
         {IcpStage::kCoarse, IcpStage::kCoarse, IcpStage::kFine, IcpStage::kFinal})
      result = icp.refine_pose(after.submap, result.T_target_source, stage);
    weights.push_back(result.mean_weight);
    if (result.mean_weight > best.mean_weight) best = result;
  };
  for (const Eigen::Isometry3f& guess : guesses) {
    for (int i = -kBridgeYawStepCount; i <= kBridgeYawStepCount; ++i) {
      try_guess(guess * Eigen::AngleAxisf(static_cast<float>(i) * kBridgeYawStepRadians,
                                          Eigen::Vector3f::UnitZ()));
    }
  }
  const float wrong_heading_weight = quantile(weights, 0.25);
  // The predicted translation is a guess too.
  const Eigen::Isometry3f centre = best.T_target_source;
  for (const float x : {-1.F, 0.F, 1.F}) {
    for (const float y : {-1.F, 0.F, 1.F}) try_guess(Eigen::Translation3f(x, y, 0) * centre);
  }
  if (best.mean_weight <= std::min(kMinBridgeWeight, kMinBridgeWeightRatio * wrong_heading_weight))
    return std::nullopt;
  return Bridge{to_sensor_frames(before.geometry, after.geometry, best.T_target_source),
                best.mean_weight};
}

/// Moves the scans from `index` on, so that the one at `index` has the motion `joined`.
void move_later_scans(std::span<TrackedScan> scans, std::size_t index, const MotionState& joined) {
  const MotionState old = scans[index].motion;
  const Eigen::Isometry3d correction = joined.T_start_sensor * old.T_start_sensor.inverse();
  for (TrackedScan& scan : scans.subspan(index)) {
    MotionState& motion = scan.motion;
    motion.T_start_sensor = se3::normalise_rotation(correction * motion.T_start_sensor);
    motion.path_metres += joined.path_metres - old.path_metres;
    motion.unconstrained_metres += joined.unconstrained_metres - old.unconstrained_metres;
    motion.segment += joined.segment - old.segment;
  }
}

}  // namespace

void bridge_lost_steps(std::span<TrackedScan> scans, const Map& map) {
  std::vector<std::size_t> keyframes;
  for (std::size_t i = 0; i < scans.size(); ++i) {
    if (scans[i].is_keyframe) keyframes.push_back(i);
  }
  for (std::size_t i = 1; i < keyframes.size(); ++i) {
    MotionState motion = scans[keyframes[i - 1]].motion;
    const MotionState& next = scans[keyframes[i]].motion;
    if (motion.segment == next.segment) continue;
    const std::vector<std::size_t> earlier(std::from_range,
                                           std::span(keyframes).first(i) | std::views::reverse |
                                               std::views::take(kBridgeKeyframeCount));
    const std::span later =
        std::span(keyframes).subspan(i, std::min(kBridgeKeyframeCount, keyframes.size() - i));
    const std::optional<Bridge> bridge =
        register_bridge(load_bridge_side(scans, map, earlier), load_bridge_side(scans, map, later),
                        motion.T_start_sensor.inverse() * next.T_start_sensor);
    if (!bridge) continue;
    motion.T_start_sensor = motion.T_start_sensor * bridge->T_before_after;
    motion.path_metres += bridge->T_before_after.translation().norm();
    motion.unconstrained_metres += kBridgeBoundMetres;
    if (bridge->weight < kMinBridgeWeight) motion.segment = next.segment;
    move_later_scans(scans, keyframes[i], motion);
  }
}

}  // namespace polarloc
