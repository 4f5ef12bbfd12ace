#include "verification/verifier.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/errors.hpp"
#include "verification/measurement_model.hpp"

namespace polarloc {
namespace {

/// Refinement can move a coarse pose by this many metres, so its gate is that much wider.
constexpr double kCoarseGateMarginMetres = 4;

constexpr float kFarWeakerRatio = 0.4F;

/// A gate's tolerance is this many times the typical error.
constexpr double kGateSigmaCount = 8;
/// Beyond this tolerance heading drift dominates, and the typical error soon fills the gate.
constexpr double kLongLoopToleranceMetres = 40;

/// Sets `gate_log_odds` of each alignment. The error of dead reckoning has heavy tails, so its
/// prior is Student's t with 2 degrees of freedom, truncated at the tolerance.
void apply_gate(const Geometry& query, const VerifierOptions& options, double margin_metres,
                std::vector<Alignment>& alignments) {
  if (!options.find_gate) return;
  const bool may_have_floors = query.may_have_floors();
  for (Alignment& alignment : alignments) {
    std::optional<PoseGate> gate = options.find_gate(alignment.candidate->place);
    if (!gate && options.compute_prior)
      alignment.gate_log_odds =
          options.compute_prior(alignment.candidate->place, alignment.T_match_query);
    if (!gate) continue;
    gate->tolerance.planar_metres += margin_metres;
    const PoseError error = compute_pose_error(gate->pose, alignment.T_match_query,
                                               alignment.candidate->geometry.get_up());
    const double tolerance = gate->tolerance.planar_metres;
    // The local score allows for the error of its prediction.
    const double sigmas = options.scope == ScoreScope::kLocal
                              ? 0
                              : kGateSigmaCount * error.planar_metres / tolerance /
                                    (1 + std::pow(tolerance / kLongLoopToleranceMetres, 2));
    alignment.gate_log_odds = is_within_tolerance(error, gate->tolerance, may_have_floors)
                                  ? -2 * std::log1p(sigmas * sigmas / 2)
                                  : -std::numeric_limits<double>::infinity();
  }
}

/// Keeps the alignments that pass the gate. If they are all far weaker than one that does not, only
/// that one is kept, so that the rejection shows the inconsistency.
void drop_gated_alignments(std::vector<Alignment>& alignments) {
  const Alignment strongest =
      std::ranges::max(alignments, {}, [](const Alignment& a) { return a.fit.correlation; });
  std::erase_if(alignments, std::not_fn(&Alignment::passes_gate));
  const auto is_far_weaker = [&](const Alignment& other) {
    return other.fit.correlation < kFarWeakerRatio * strongest.fit.correlation;
  };
  if (!strongest.passes_gate() && std::ranges::all_of(alignments, is_far_weaker))
    alignments = {strongest};
}

/// Scores each contender against the alignments that put the query at another pose.
Verification evaluate_contenders(MeasurementModel& model, const std::vector<Alignment>& alignments,
                                 const PlaceGraph* place_graph) {
  Verification verification;
  for (const Alignment& contender : alignments) {
    if (!contender.is_contender) continue;
    std::vector<Alignment> competitors = alignments;
    std::erase_if(competitors, [&](const Alignment& other) {
      const std::optional<Separation> separation =
          compute_separation(contender, other, place_graph);
      return !separation || !model.is_competing(*separation);
    });
    Hypothesis& hypothesis =
        verification.hypotheses.emplace_back(model.evaluate_alignment(contender, competitors));
    const bool is_decided_by_gate = contender.passes_gate()
                                        ? hypothesis.log_odds >= 0
                                        : hypothesis.rejection_reason != Reason::kLowOverlap;
    hypothesis.log_odds += contender.gate_log_odds;
    if (is_decided_by_gate && hypothesis.log_odds < 0)
      hypothesis.rejection_reason = Reason::kInconsistent;
  }
  verification.sort_hypotheses();
  return verification;
}

}  // namespace

Verification verify_candidates(const Description::Data& query,
                               const std::vector<RetrievedCandidate>& candidates,
                               const VerifierOptions& options) {
  const std::unique_ptr<MeasurementModel> model =
      query.radar ? create_radar_measurement_model(*query.radar, query.geometry, options)
                  : create_lidar_measurement_model(query.geometry, options);
  if (!model->has_enough_structure()) return {.empty_reason = Reason::kTooLittleStructure};
  if (candidates.empty()) return {.empty_reason = Reason::kNoCandidates};

  // 1. Correlate each candidate with the query from above, and drop those that the motion excludes.
  std::vector<Alignment> coarse_alignments;
  coarse_alignments.reserve(candidates.size());
  for (const RetrievedCandidate& candidate : candidates)
    coarse_alignments.push_back(model->align_coarsely(candidate));
  apply_gate(query.geometry, options, kCoarseGateMarginMetres, coarse_alignments);
  drop_gated_alignments(coarse_alignments);

  // 2. Refine every serious pose, and score each contender against its competitors.
  const auto refine_and_evaluate = [&] {
    std::vector<Alignment> alignments = model->refine_alignments(coarse_alignments);
    apply_gate(query.geometry, options, 0, alignments);
    return evaluate_contenders(*model, alignments, options.place_graph);
  };
  Verification verification = refine_and_evaluate();

  // 3. If single scans are inconclusive, repeat that with the scans along both paths.
  if (model->enable_submaps(verification.hypotheses[0].log_odds))
    verification = refine_and_evaluate();
  return verification;
}

RetrievedCandidate relax_prediction(const Geometry& query, RetrievedCandidate candidate) {
  if (const auto pose = std::exchange(candidate.predicted_T_match_query, std::nullopt))
    candidate.yaws.push_back(
        to_planar_fit(to_ground_frames(candidate.geometry, query, *pose).inverse()).yaw);
  return candidate;
}

void add_uncertain_prediction(const Geometry& query, RetrievedCandidate candidate,
                              std::vector<RetrievedCandidate>& candidates) {
  candidates.push_back(candidate);
  candidates.push_back(relax_prediction(query, std::move(candidate)));
}

std::optional<Separation> compute_separation(const Alignment& first, const Alignment& second,
                                             const PlaceGraph* place_graph) {
  std::optional<PoseGate> relative = PoseGate{};
  if (first.candidate->place.id != second.candidate->place.id) {
    if (place_graph == nullptr) return std::nullopt;
    relative = place_graph->find_relative_pose(first.candidate->place, second.candidate->place);
  }
  if (!relative) return std::nullopt;
  return Separation{compute_pose_error(first.T_match_query, relative->pose * second.T_match_query,
                                       first.candidate->geometry.get_up()),
                    relative->tolerance};
}

std::vector<Statistic> name_statistics(std::span<const std::string_view> names,
                                       std::span<const float> values) {
  std::vector<Statistic> statistics(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) statistics[i] = {names[i], values[i]};
  return statistics;
}

void validate_threshold(double threshold) {
  if (!(threshold > 0 && threshold <= 1))
    throw_error("QueryOptions.threshold must be in (0, 1], got {}", threshold);
}

void Verification::sort_hypotheses() {
  std::ranges::stable_sort(hypotheses, std::greater(), &Hypothesis::log_odds);
}

void Verification::keep_best_places(std::size_t count) {
  std::unordered_set<std::int64_t> ids;
  std::erase_if(hypotheses, [&](const Hypothesis& hypothesis) {
    return ids.size() == count || !ids.insert(hypothesis.place.id).second;
  });
}

std::vector<Match> Verification::decide(double threshold) const {
  if (hypotheses.empty()) return {Match{.reason = empty_reason, .threshold = threshold}};
  std::vector<Match> matches;
  for (const Hypothesis& hypothesis : hypotheses) {
    const double score = hypothesis.compute_score();
    matches.push_back(
        {.reason = score >= threshold ? Reason::kAccepted : hypothesis.rejection_reason,
         .score = score,
         .best = static_cast<const Candidate&>(hypothesis),
         .statistics = hypothesis.statistics,
         .threshold = threshold});
  }
  return matches;
}

}  // namespace polarloc
