#pragma once

#include "tracking/motion_estimator.hpp"

namespace polarloc {

/// A hypothesis is likely from odds of 11 to 1. It is not accepted, but guides the next prediction.
inline constexpr double kMinLikelyLogOdds = -1;

/// Whether the predicted pose is so near to the place, on its floor, that the scan should match it.
bool expects_overlap(const RetrievedCandidate& candidate, double max_height_metres);

/// Accumulates evidence along a path, for `Track`, `LoopDetector` and `Localizer`. It holds the
/// recent scans and the anchor, which is the last verified match. The motion since the anchor
/// predicts a pose, where the next scan is verified first. A copy continues independently.
class TemporalFilter {
 public:
  /// The evaluation of one scan, which `update` commits.
  struct Step {
    MotionState motion;
    Verification verification = {};
    /// The best hypothesis, if it is verified.
    std::optional<Candidate> anchor = {};
    /// Or else a hypothesis at the predicted pose that is rejected, but likely.
    std::optional<Candidate> likely_match = {};
  };

  /// The place nearest to where the motion leads.
  struct Prediction {
    std::vector<RetrievedCandidate> candidates;
    /// Bounds the error of the predicted pose. It is infinite where the motion is unknown.
    double tolerance_metres;
  };

  using Retrieval = std::function<std::vector<RetrievedCandidate>()>;

  /// `is_precise` is that of the `MotionEstimator`.
  explicit TemporalFilter(bool is_precise = false) : motion_estimator_(is_precise) {}

  [[nodiscard]] const MotionEstimator& get_motion_estimator() const { return motion_estimator_; }
  [[nodiscard]] bool is_mostly_under_ceiling() const { return ceiling_balance_ > 0; }
  [[nodiscard]] bool has_anchor() const { return anchor_.has_value(); }

  /// From the anchor, if there is one and the motion since leads near a place.
  [[nodiscard]] std::optional<Prediction> predict_place(const MotionState& motion,
                                                        const PlaceGraph& graph) const;
  /// Verifies the scan with the local score if `prediction` is precise enough. Unless that accepts
  /// it, verifies the candidates of `retrieve` with the global score, if there is that
  /// function. `options` needs a place graph.
  [[nodiscard]] Step verify_scan(const Description& scan, const MotionState& motion,
                                 const std::optional<Prediction>& prediction,
                                 const Retrieval& retrieve, VerifierOptions options) const;
  /// Favours the hypotheses that agree with the motion since the anchor.
  [[nodiscard]] Step apply_prior(const Description& scan, const MotionState& motion,
                                 Verification verification, const PlaceGraph& graph) const;

  /// Whether the motion since the last verified match leads to another floor than `candidate`
  /// is on. That is how an unmapped floor is told from its mapped twin.
  [[nodiscard]] bool is_on_other_floor(const Description& scan, const MotionState& motion,
                                       const Candidate& candidate, const PlaceGraph& graph) const;

  /// Returns whether the scan is a keyframe.
  bool update(const Stamp& stamp, const Description& scan, const Step& step);
  void drop_anchor() { anchor_ = last_verified_ = std::nullopt; }

 private:
  struct Anchor {
    Candidate match;
    MotionState motion;
    bool is_verified;
    double verified_path_metres;  ///< Of the last verified anchor.

    /// `T_match_query` for a later query at `later`.
    [[nodiscard]] Eigen::Isometry3d predict_pose(const MotionState& later) const {
      return match.T_match_query * motion.T_start_sensor.inverse() * later.T_start_sensor;
    }
  };

  /// With the local score, and the prior of the motion.
  [[nodiscard]] Verification verify_prediction(const Description& scan, const MotionState& motion,
                                               const Prediction& prediction,
                                               VerifierOptions options) const;
  /// Whether `candidate` agrees with the motion since the anchor, if that motion is verified.
  [[nodiscard]] std::optional<bool> check_agreement(const Description& scan,
                                                    const MotionState& motion,
                                                    const Candidate& candidate,
                                                    const PlaceGraph& graph) const;

  MotionEstimator motion_estimator_;
  std::optional<Anchor> anchor_;
  std::optional<Anchor> last_verified_;  ///< It outlasts `anchor_`, since heights drift slowly.
  int ceiling_balance_ = 0;  ///< Since then, the scans with a ceiling minus those without.
  bool has_height_ = false;  ///< Whether the motion measures it.
  std::optional<double> first_odometry_height_;
};

}  // namespace polarloc
