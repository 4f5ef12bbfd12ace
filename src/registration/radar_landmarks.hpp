#pragma once

#include "preprocess/radar_detections.hpp"
#include "registration/bev_correlation.hpp"

namespace polarloc {

/// A BEV occupancy image whose weights fall with the local density. A radar and a LiDAR agree on an
/// isolated pole but not on foliage, and a wall correlates at any translation along it.
struct Landmarks : BevOccupancy {
  /// The L2 norm of the weights before normalisation, where an isolated cell has weight 1.
  float weight_norm = 0;
};

/// `uses_weights` is for detections, where a high weight is less likely to be a false alarm.
Landmarks create_landmarks(BevOccupancy occupancy, bool uses_weights);

struct LandmarkFit : PlanarFit {
  float raw_correlation = -1;  ///< Not normalised: about the number of coinciding isolated cells.
};

/// A `BevCorrelator` for the landmarks among a radar's detections.
class LandmarkCorrelator {
 public:
  LandmarkCorrelator(const RadarView& radar, const Cloud& detections, float cell_metres);

  [[nodiscard]] const Landmarks& get_detections() const { return detections_; }
  /// The landmarks among the points that `select_visible_points` returns.
  [[nodiscard]] Landmarks extract_landmarks(const Cloud& non_ground, const PlanarFit& fit,
                                            float fov_margin = 0) const;

  [[nodiscard]] LandmarkFit search(const Landmarks& place, const PlanarFit& initial_guess,
                                   int yaw_step_count) const;
  [[nodiscard]] LandmarkFit find_second_best_pose(const Landmarks& place, const PlanarFit& fit,
                                                  bool may_reverse) const;
  /// The root mean square of the raw correlation at poses near `fit` that are beyond its peak.
  [[nodiscard]] float measure_noise(const Landmarks& place, const PlanarFit& fit) const;

 private:
  [[nodiscard]] LandmarkFit add_raw_correlation(const PlanarFit& fit, const Landmarks& place) const;

  RadarView radar_;
  Landmarks detections_;
  BevCorrelator correlator_;
};

}  // namespace polarloc
