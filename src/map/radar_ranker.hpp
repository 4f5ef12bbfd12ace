#pragma once

#include <unordered_map>

#include "map/place_database.hpp"
#include "registration/radar_signature.hpp"

namespace polarloc {

/// Re-ranks places for radar queries by their signatures. Each is computed from the stored geometry
/// when a query first needs it, and then takes 2.6 KB. Every method is thread-safe.
class RadarRanker {
 public:
  using RankedPlaces = std::vector<PlaceDatabase::RankedPlace>;

  /// `store` must outlive the ranker.
  explicit RadarRanker(const Store& store) : store_(store) {}

  /// The best `count` of `places`, whose similarities are unchanged.
  [[nodiscard]] RankedPlaces select_places(const Description::Data& query,
                                           const RankedPlaces& places, std::size_t count);
  /// Combines each similarity with the signatures' correlation, adds their yaw, and sorts.
  [[nodiscard]] RankedPlaces rerank(const Description::Data& query, RankedPlaces places);

 private:
  /// Null for a place that has been removed.
  std::vector<const PlaceSignature*> load_signatures(const RankedPlaces& places);

  const Store& store_;
  std::shared_mutex mutex_;  ///< Guards `signatures_`, from which nothing is erased.
  std::unordered_map<RowId, PlaceSignature> signatures_;
};

}  // namespace polarloc
