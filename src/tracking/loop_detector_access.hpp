#pragma once

#include "polarloc/loop_detector.hpp"
#include "tracking/motion_estimator.hpp"

namespace polarloc {

/// Gives the library's own classes a loop detector's state.
struct LoopDetectorAccess {
  /// As `is_precise` of `MotionEstimator`. Call it on a new or a restored detector.
  static void enable_precise_motion(LoopDetector& detector);
  /// Of the scan that was last added, whether or not it became a keyframe.
  static MotionState get_last_motion(const LoopDetector& detector);
};

}  // namespace polarloc
