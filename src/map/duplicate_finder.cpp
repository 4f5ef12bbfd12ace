#include "map/duplicate_finder.hpp"

#include <numeric>

namespace polarloc {
namespace {

/// One scan's descriptors are at least this similar on any processor or execution provider.
constexpr float kMinIdenticalSimilarity = 0.999F;
/// The limit if the poses are equal too. It allows for another release's preprocessing.
constexpr float kMinSamePoseSimilarity = 0.95F;

}  // namespace

bool have_equal_poses(const Place& a, const Place& b) {
  if (!a.T_world_sensor || !b.T_world_sensor) return !a.T_world_sensor && !b.T_world_sensor;
  return (a.T_world_sensor->matrix() - b.T_world_sensor->matrix()).norm() < 1e-6;
}

DuplicateFinder::DuplicateFinder(const PlaceDatabase& database)
    : database_(&database), hashes_(database.get_store().read_content_hashes()) {
  database.get_store().read_places(0, [&](RowId /*row_id*/, const Place& row) {
    const Place& place = places_[row.id] = row;
    if (const std::uint64_t hash = get_content_hash(place.id))
      places_by_hash_.emplace(hash, &place);
    // Unlabelled places would all be compared with each other.
    if (!place.name.empty() || place.time)
      places_by_label_.insert({{place.name, place.time}, &place});
  });
}

const Place* DuplicateFinder::find_place(std::int64_t id) const {
  const auto entry = places_.find(id);
  return entry == places_.end() ? nullptr : &entry->second;
}

std::uint64_t DuplicateFinder::get_content_hash(std::int64_t id) const {
  const auto entry = hashes_.find(id);
  return entry == hashes_.end() ? 0 : entry->second;
}

float DuplicateFinder::compute_similarity(std::int64_t id, const Description& description) const {
  const Description stored = database_->load_entry(id, database_->get_model()).description;
  return std::inner_product(stored.descriptor().begin(), stored.descriptor().end(),
                            description.descriptor().begin(), 0.F);
}

std::vector<const Place*> DuplicateFinder::find_duplicates(const Map::Entry& entry) const {
  const std::uint64_t hash = entry.description.data().content_hash;
  std::vector<const Place*> duplicates;
  for (auto [match, end] = places_by_hash_.equal_range(hash); match != end; ++match)
    duplicates.push_back(match->second);
  for (auto [match, end] = places_by_label_.equal_range({entry.place.name, entry.place.time});
       match != end; ++match) {
    const Place& stored = *match->second;
    if (hash != 0 && get_content_hash(stored.id) != 0) continue;
    const bool has_same_pose = stored.T_world_sensor && have_equal_poses(stored, entry.place);
    if (compute_similarity(stored.id, entry.description) >=
        (has_same_pose ? kMinSamePoseSimilarity : kMinIdenticalSimilarity))
      duplicates.push_back(&stored);
  }
  return duplicates;
}

bool DuplicateFinder::is_stored_as(std::int64_t id, const Description& description) const {
  const std::uint64_t stored_hash = get_content_hash(id);
  const std::uint64_t hash = description.data().content_hash;
  return (stored_hash == hash || stored_hash == 0 || hash == 0) &&
         compute_similarity(id, description) >= kMinIdenticalSimilarity;
}

}  // namespace polarloc
