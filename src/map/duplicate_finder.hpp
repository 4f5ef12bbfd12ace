#pragma once

#include <map>
#include <unordered_map>

#include "map/place_database.hpp"

namespace polarloc {

/// Recognises the scans that a map had when the finder was constructed.
class DuplicateFinder {
 public:
  explicit DuplicateFinder(const PlaceDatabase& database);

  /// Null if the map had no place with that id.
  [[nodiscard]] const Place* find_place(std::int64_t id) const;
  [[nodiscard]] std::size_t get_place_count() const { return places_.size(); }

  /// The stored places of the same scan. Where either content hash is unknown, as in a format 1
  /// map, those are places with the same name and time, and nearly the same descriptor.
  [[nodiscard]] std::vector<const Place*> find_duplicates(const Map::Entry& entry) const;
  /// Whether the place with `id` is this scan, described in the same way.
  [[nodiscard]] bool is_stored_as(std::int64_t id, const Description& description) const;

 private:
  [[nodiscard]] std::uint64_t get_content_hash(std::int64_t id) const;
  [[nodiscard]] float compute_similarity(std::int64_t id, const Description& description) const;

  const PlaceDatabase* database_;
  std::unordered_map<std::int64_t, Place> places_;
  std::unordered_map<std::int64_t, std::uint64_t> hashes_;
  std::unordered_multimap<std::uint64_t, const Place*> places_by_hash_;
  std::multimap<std::pair<std::string_view, std::optional<Time>>, const Place*> places_by_label_;
};

/// Whether both have the same pose to rounding, or neither has one.
bool have_equal_poses(const Place& a, const Place& b);

}  // namespace polarloc
