#pragma once

#include <functional>
#include <vector>

#include "descriptor/description.hpp"
#include "registration/icp.hpp"
#include "verification/place_graph.hpp"
#include "verification/score_model.hpp"

namespace polarloc {

/// What is known beside the query and its candidates. Every member is optional.
struct VerifierOptions {
  std::size_t min_hypothesis_count = 1;  ///< At least this many places are evaluated.
  ScoreScope scope = ScoreScope::kGlobal;
  const PlaceGraph* place_graph = nullptr;
  /// The `T_match_query` that the motion allows for a place, if it constrains it.
  std::function<std::optional<PoseGate>(const Place&)> find_gate = {};
  /// Where there is no gate, the log-odds that the motion gives to a `T_match_query`: at most 0.
  std::function<double(const Place&, const Eigen::Isometry3d&)> compute_prior = {};
  /// Merges the preceding scans into the query's cloud. Returns false if there are none.
  std::function<bool(LocalCloud&)> accumulate_query = {};
  bool skips_single_scans = false;  ///< Compare with the place's submap at once.
  /// For training: receives the score's inputs for each hypothesis, one for each competitor.
  /// Submaps are then tried even if the single scans are conclusive.
  std::function<void(const Hypothesis&, std::span<const ScoreFeatures>)> observe_features = {};
};

struct Verification {
  std::vector<Hypothesis> hypotheses = {};      ///< Best first.
  Reason empty_reason = Reason::kNoCandidates;  ///< Why there is no hypothesis.

  void sort_hypotheses();
  /// Keeps the best hypothesis of each of the best `count` places.
  void keep_best_places(std::size_t count);
  /// A match for each hypothesis, or a single rejection if there is none.
  [[nodiscard]] std::vector<Match> decide(double threshold) const;
};

/// Replaces a candidate's predicted pose by a search around its yaw.
RetrievedCandidate relax_prediction(const Geometry& query, RetrievedCandidate candidate);

/// Appends a candidate whose predicted pose may be metres off: once at that pose, and once for a
/// search around its yaw.
void add_uncertain_prediction(const Geometry& query, RetrievedCandidate candidate,
                              std::vector<RetrievedCandidate>& candidates);

/// Throws unless `threshold` is in (0, 1].
void validate_threshold(double threshold);

/// Aligns the candidates with a LiDAR or radar query, and scores each serious pose against its
/// competitors.
Verification verify_candidates(const Description::Data& query,
                               const std::vector<RetrievedCandidate>& candidates,
                               const VerifierOptions& options);

}  // namespace polarloc
