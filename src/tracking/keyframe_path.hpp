#pragma once

#include <deque>
#include <unordered_map>

#include "map/place_database.hpp"
#include "polarloc/loop_detector.hpp"
#include "tracking/motion_estimator.hpp"
#include "verification/place_graph.hpp"

namespace polarloc {

/// The keyframes of a loop detector in order, with the motion between them.
class KeyframePath {
 public:
  struct Keyframe {
    std::int64_t id;
    RowId row_id;
    Stamp stamp;
    MotionState motion;
  };

  explicit KeyframePath(const LoopOptions& options);

  void add_keyframe(const Keyframe& keyframe);
  [[nodiscard]] const std::deque<Keyframe>& get_keyframes() const { return keyframes_; }
  [[nodiscard]] std::size_t get_index(std::int64_t id) const { return indices_.at(id); }
  [[nodiscard]] const Keyframe& get_keyframe_at_row(RowId row_id) const;

  /// How many of the first keyframes are far enough behind a scan at `time` to close a loop.
  [[nodiscard]] std::size_t count_eligible_keyframes(Time time) const;
  /// `T_keyframe_scan` for a scan at `motion`, within the drift that the options allow.
  [[nodiscard]] std::optional<PoseGate> compute_gate(const Keyframe& keyframe,
                                                     const MotionState& motion) const;
  /// For a loop between two segments: 0 if the sensor could have moved so while its motion was
  /// lost, and otherwise the log-odds that it was carried.
  [[nodiscard]] double compute_jump_prior(const Keyframe& keyframe, const Keyframe& query,
                                          const Eigen::Isometry3d& T_keyframe_query) const;
  /// The nearest of the first `limit` keyframes in the segment of `motion`, within `radius` metres.
  [[nodiscard]] const Keyframe* find_nearest_keyframe(const MotionState& motion, double radius,
                                                      std::size_t limit) const;

  /// The `loop_motion` blob of docs/formats.md.
  [[nodiscard]] std::string encode_motion() const;

 private:
  LoopOptions options_;
  std::deque<Keyframe> keyframes_;
  std::unordered_map<std::int64_t, std::size_t> indices_;  ///< By id.
  PoseIndex positions_;
};

/// The motion of each of `places`, which have their saved path lengths. A file of format 1 has no
/// `bytes`, and its motion comes from the odometry in the places' poses.
std::vector<MotionState> decode_motion(std::string_view bytes, std::span<const Place> places,
                                       std::span<const double> path_metres);

/// The first `limit` keyframes of a path, for verification.
class KeyframePlaceGraph : public PlaceGraph {
 public:
  KeyframePlaceGraph(const KeyframePath& path, const PlaceDatabase& places, std::size_t limit)
      : path_(path), places_(places), limit_(limit) {}

  [[nodiscard]] std::optional<PoseGate> find_relative_pose(const Place& first,
                                                           const Place& second) const override;
  [[nodiscard]] double bound_slip(const Place& first, const Place& second) const override;
  [[nodiscard]] std::vector<Neighbour> load_neighbours(const Place& place,
                                                       double spacing_metres) const override;
  [[nodiscard]] std::optional<RetrievedCandidate> predict_candidate(
      const Place& reference, const Eigen::Isometry3d& T_reference_query) const override;
  /// The same for a query at `motion`.
  [[nodiscard]] std::optional<RetrievedCandidate> predict_candidate(
      const MotionState& motion) const;

 private:
  [[nodiscard]] const KeyframePath::Keyframe& get_keyframe(const Place& place) const {
    return path_.get_keyframes()[path_.get_index(place.id)];
  }

  const KeyframePath& path_;
  const PlaceDatabase& places_;
  std::size_t limit_;
};

}  // namespace polarloc
