#include "mapping/gap_bridging.hpp"

#include "support.hpp"

namespace polarloc::test {
namespace {

constexpr std::size_t kLostStepIndex = 5;

/// Ten keyframes whose motion is exact, except for one step that was lost and guessed wrongly.
struct SequenceWithLostStep {
  /// The scans after the lost step are those of `later_sequence`.
  explicit SequenceWithLostStep(const sim::Sequence& later_sequence) {
    const sim::Sequence& sequence = get_forward_sequence();
    const Eigen::Isometry3d T_world_after = sequence.pose(kLostStepIndex).cast<double>();
    const Eigen::Isometry3d guess_error = T_world_after *
                                          create_pose({0.8F, -0.5F, 0}, {0, 0, 18}).cast<double>() *
                                          T_world_after.inverse();
    for (std::size_t i = 0; i < 2 * kLostStepIndex; ++i) {
      const bool is_later = i >= kLostStepIndex;
      map.add({.id = static_cast<std::int64_t>(i)},
              map.model().describe((is_later ? later_sequence : sequence).scan(i)));
      MotionState motion{sequence.pose(i).cast<double>()};
      if (is_later) motion.T_start_sensor = guess_error * motion.T_start_sensor;
      motion.segment = is_later ? 1 : 0;
      scans.push_back({.is_readable = true, .is_keyframe = true, .motion = motion});
    }
  }

  Map map = Map::in_memory(get_builtin_model());
  std::vector<TrackedScan> scans;
};

TEST(GapBridging, CorrectsALostStepAndJoinsTheSegments) {
  auto [map, scans] = SequenceWithLostStep(get_forward_sequence());
  bridge_lost_steps(scans, map);
  for (std::size_t i = 0; i < scans.size(); ++i) {
    expect_near(scans[i].motion.T_start_sensor, get_forward_sequence().pose(i).cast<double>(), 0.2,
                0.5);
    EXPECT_EQ(scans[i].motion.segment, 0);
    EXPECT_EQ(scans[i].motion.unconstrained_metres > 0, i >= kLostStepIndex);
  }
}

TEST(GapBridging, DoesNotJoinScansOfAnotherWorld) {
  const sim::World world = sim::make_world(sim::WorldKind::kSuburb, 12, 1);
  auto [map, scans] = SequenceWithLostStep(
      sim::Sequence(world, {}, {.length = 40, .spacing = 3}, get_forward_sequence().rig().lidar));
  bridge_lost_steps(scans, map);
  EXPECT_NE(scans[kLostStepIndex].motion.segment, scans[kLostStepIndex - 1].motion.segment);
}

}  // namespace
}  // namespace polarloc::test
