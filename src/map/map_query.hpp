#pragma once

#include "map/place_database.hpp"
#include "verification/verifier.hpp"

namespace polarloc {

/// Relates places by their world poses.
class WorldPoseGraph : public PlaceGraph {
 public:
  /// `scale` is that of the places' geometry.
  explicit WorldPoseGraph(float scale = 1) : scale_(scale) {}

  [[nodiscard]] std::optional<PoseGate> find_relative_pose(const Place& first,
                                                           const Place& second) const override;

 private:
  float scale_;
};

/// The same, with the other places of a map.
class MapPlaceGraph : public WorldPoseGraph {
 public:
  explicit MapPlaceGraph(const PlaceDatabase& places)
      : WorldPoseGraph(places.is_indoor() ? kIndoorScale : 1), places_(places) {}

  [[nodiscard]] std::vector<Neighbour> load_neighbours(const Place& place,
                                                       double spacing_metres) const override;
  [[nodiscard]] std::optional<RetrievedCandidate> predict_candidate(
      const Place& reference, const Eigen::Isometry3d& T_reference_query) const override;

 private:
  const PlaceDatabase& places_;
};

/// Throws if an option is out of range.
void validate_options(const QueryOptions& options);

/// Validates the arguments, and ranks the first `limit` places by descriptor.
std::vector<PlaceDatabase::RankedPlace> retrieve_places(
    const PlaceDatabase& places, const Description& query, QueryOptions options,
    std::size_t limit = PlaceDatabase::kNoLimit);

/// For a search of the entire map. `graph` must outlive the result.
VerifierOptions create_verifier_options(const PlaceDatabase& places, const PlaceGraph& graph,
                                        const Description& query);

/// The best hypothesis of each of up to `count` places.
Verification find_hypotheses(const PlaceDatabase& places, const Description& query,
                             QueryOptions options, std::size_t count = 1);

}  // namespace polarloc
