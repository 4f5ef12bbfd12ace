#include "core/errors.hpp"
#include "polarloc/registration.hpp"
#include "registration/yaw.hpp"
#include "verification/verifier.hpp"

namespace polarloc {

std::optional<Registration> register_scans(const Description& target, const Description& source,
                                           const std::optional<Eigen::Isometry3d>& initial_guess) {
  if (target.is_radar() || source.is_radar()) throw_error("register_scans takes LiDAR scans only");
  const Description::Data& query = source.data();
  const Description::Data& place = target.data();
  if (query.model != place.model || query.geometry.scale != place.geometry.scale)
    throw_error("target and source must be described by one model, with the same indoor option");
  if (initial_guess && !initial_guess->matrix().allFinite())
    throw_error("initial_guess must be finite");

  RetrievedCandidate candidate{.place = {},
                               .geometry = place.geometry,
                               .yaws = {},
                               .predicted_T_match_query = initial_guess};
  std::vector<RetrievedCandidate> candidates;
  if (initial_guess) {
    add_uncertain_prediction(query.geometry, std::move(candidate), candidates);
  } else {
    candidate.yaws = YawMatcher(query.features.azimuth, query.features.sector_count)
                         .match(place.features.azimuth)
                         .yaws;
    candidates.push_back(std::move(candidate));
  }
  const Verification verification = verify_candidates(query, candidates, {});
  if (verification.hypotheses.empty()) return std::nullopt;
  const Hypothesis& best = verification.hypotheses[0];
  return Registration{best.T_match_query, best.information, best.compute_score()};
}

}  // namespace polarloc
