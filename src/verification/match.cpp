#include "polarloc/match.hpp"

#include <cmath>

#include "verification/measurement_model.hpp"

namespace polarloc {

std::string_view to_string(Reason reason) {
  // clang-format off
  switch (reason) {
    case Reason::kAccepted: return "accepted";
    case Reason::kTooLittleStructure: return "too_little_structure";
    case Reason::kNoCandidates: return "no_candidates";
    case Reason::kLowOverlap: return "low_overlap";
    case Reason::kContradicted: return "contradicted";
    case Reason::kUnconstrained: return "unconstrained";
    case Reason::kAmbiguous: return "ambiguous";
    case Reason::kInconsistent: return "inconsistent";
  }
  // clang-format on
  return "unknown";
}

std::span<const std::string_view> list_statistic_names(bool is_radar) {
  return is_radar ? list_radar_statistic_names() : list_lidar_statistic_names();
}

double Hypothesis::compute_score() const { return 1 / (1 + std::exp(-log_odds)); }

}  // namespace polarloc
