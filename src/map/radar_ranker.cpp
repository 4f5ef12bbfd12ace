#include "map/radar_ranker.hpp"

#include <algorithm>

#include "core/angles.hpp"

namespace polarloc {
namespace {

/// The weight of the learned similarity beside a signature's correlation.
constexpr float kLearnedSimilarityWeight = 0.15F;
/// A revisit may be in another lane, so signatures are also compared at this offset to each side.
/// Those count a little less, since three tries find a higher correlation by chance.
constexpr float kLaneOffsetMetres = 2;
constexpr float kLaneOffsetWeight = 0.9F;
/// A coarse search covers yaws that are closer than this.
constexpr float kMinDistinctYaw = 8 * kDegree;

QuerySignature create_query_signature(const Description::Data& query, float lateral_metres) {
  const RadarView radar = query.radar.value_or(RadarView());
  const float heading = radar.has_limited_fov() ? radar.fov.centre : radar.first_azimuth;
  return {radar, query.geometry.non_ground,
          Eigen::Rotation2Df(heading) * Eigen::Vector2f(0, lateral_metres)};
}

}  // namespace

std::vector<const PlaceSignature*> RadarRanker::load_signatures(const RankedPlaces& places) {
  std::vector<const PlaceSignature*> signatures(places.size());
  std::shared_lock lock(mutex_);
  for (std::size_t i = 0; i < places.size(); ++i) {
    const RowId row_id = places[i].row_id;
    if (const auto cached = signatures_.find(row_id); cached != signatures_.end()) {
      signatures[i] = &cached->second;
      continue;
    }
    // Concurrent queries come in different orders, and so share this work.
    lock.unlock();
    if (const auto stored = store_.load_places(std::array{row_id})[0]) {
      const PlaceSignature signature(stored->geometry);
      const std::scoped_lock exclusive_lock(mutex_);
      signatures[i] = &signatures_.emplace(row_id, signature).first->second;
    }
    lock.lock();
  }
  return signatures;
}

RadarRanker::RankedPlaces RadarRanker::select_places(const Description::Data& query,
                                                     const RankedPlaces& places,
                                                     std::size_t count) {
  if (places.size() <= count) return places;
  const QuerySignature signature = create_query_signature(query, 0);
  const std::vector<const PlaceSignature*> signatures = load_signatures(places);
  std::vector<std::pair<float, std::size_t>> scores(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    const float correlation =
        signatures[i] == nullptr ? -1 : signature.correlate(*signatures[i]).value;
    scores[i] = {correlation + 2 * kLearnedSimilarityWeight * places[i].similarity, i};
  }
  std::ranges::partial_sort(scores, scores.begin() + static_cast<std::ptrdiff_t>(count),
                            std::greater());
  RankedPlaces selected(count);
  for (std::size_t i = 0; i < count; ++i) selected[i] = places[scores[i].second];
  return selected;
}

RadarRanker::RankedPlaces RadarRanker::rerank(const Description::Data& query, RankedPlaces places) {
  const std::array lanes{create_query_signature(query, 0),
                         create_query_signature(query, -kLaneOffsetMetres),
                         create_query_signature(query, kLaneOffsetMetres)};
  const std::vector<const PlaceSignature*> signatures = load_signatures(places);
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (signatures[i] == nullptr) continue;
    QuerySignature::Correlation best = lanes[0].correlate(*signatures[i]);
    for (const QuerySignature& lane : std::span(lanes).subspan(1)) {
      const auto [value, yaw] = lane.correlate(*signatures[i]);
      if (kLaneOffsetWeight * value > best.value) best = {kLaneOffsetWeight * value, yaw};
    }
    PlaceDatabase::RankedPlace& place = places[i];
    place.similarity = 2 * (best.value + kLearnedSimilarityWeight * place.similarity);
    const float learned_yaw = place.yaws.at(0);
    place.yaws = {best.yaw};
    if (std::abs(std::remainder(learned_yaw - best.yaw, kTwoPi)) > kMinDistinctYaw)
      place.yaws.push_back(learned_yaw);
  }
  std::ranges::stable_sort(places, std::greater(), &PlaceDatabase::RankedPlace::similarity);
  return places;
}

}  // namespace polarloc
