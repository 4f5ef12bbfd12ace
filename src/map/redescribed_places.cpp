#include "map/redescribed_places.hpp"

#include "core/errors.hpp"
#include "descriptor/description.hpp"

namespace polarloc {

std::shared_ptr<const PlaceDatabase> RedescribedPlaces::synchronise(const Model& model) {
  const std::scoped_lock lock(mutex_);
  if (!copy_ || !copy_->get_model().is_compatible_with(model)) {
    copy_ =
        std::make_shared<PlaceDatabase>(std::make_unique<Store>(std::nullopt, model.onnx()), model);
    last_row_id_ = 0;
  }
  std::vector<std::pair<RowId, std::int64_t>> new_places;
  source_.get_store().read_places(last_row_id_, [&](RowId row_id, const Place& place) {
    new_places.emplace_back(row_id, place.id);
  });
  for (const auto& [row_id, id] : new_places) {
    copy_->add(std::array{source_.load_entry(id, model)});
    last_row_id_ = row_id;
  }
  return copy_;
}

std::vector<PlaceDatabase::RankedPlace> RedescribedPlaces::retrieve_candidates(
    const Description& query, const QueryOptions& options) {
  const std::optional<Model>& model = query.data().lidar_branch;
  if (!model) throw_error("the scan was described by another model; use model().describe");
  const std::shared_ptr<const PlaceDatabase> copy = synchronise(*model);
  std::vector<PlaceDatabase::RankedPlace> ranked;
  for (RetrievedCandidate& candidate :
       copy->load_candidates(copy->retrieve_candidates(query, options, PlaceDatabase::kNoLimit))) {
    if (const std::optional<RowId> row_id = source_.find_row_id(candidate.place.id))
      ranked.push_back({candidate.similarity, *row_id, std::move(candidate.yaws)});
  }
  return ranked;
}

std::unique_lock<std::mutex> RedescribedPlaces::invalidate() {
  std::unique_lock lock(mutex_);
  copy_.reset();
  return lock;
}

}  // namespace polarloc
