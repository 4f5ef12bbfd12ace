#pragma once

#include <mutex>

#include "map/place_database.hpp"

namespace polarloc {

/// Retrieval for radar queries in a map that another model described. It holds a copy of the
/// places as the radar model's LiDAR branch describes them, made when a query first needs it.
class RedescribedPlaces {
 public:
  /// `source` must outlive this object.
  explicit RedescribedPlaces(const PlaceDatabase& source) : source_(source) {}

  /// As `PlaceDatabase::retrieve_candidates`, with the row ids of `source`.
  [[nodiscard]] std::vector<PlaceDatabase::RankedPlace> retrieve_candidates(
      const Description& query, const QueryOptions& options);
  /// Discards the copy. Queries wait until the result is destroyed.
  [[nodiscard]] std::unique_lock<std::mutex> invalidate();

 private:
  std::shared_ptr<const PlaceDatabase> synchronise(const Model& model);

  const PlaceDatabase& source_;
  std::mutex mutex_;  ///< Guards the members below.
  std::shared_ptr<PlaceDatabase> copy_;
  RowId last_row_id_ = 0;  ///< Of `source_`, the last one in `copy_`.
};

}  // namespace polarloc
