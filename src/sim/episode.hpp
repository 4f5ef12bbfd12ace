#pragma once

#include <memory>
#include <optional>

#include "sim/sequence.hpp"

namespace polarloc::sim {

/// Where an episode's query pass is, relative to its mapped pass.
enum class QueryPath : std::uint8_t {
  kRevisit,    ///< Along the mapped path, in either direction, with a lateral offset.
  kNextRow,    ///< The same, from the adjacent row of an orchard or vineyard.
  kLookAlike,  ///< Its image under a symmetry: another floor, aisle, row or overpass.
  kOtherRoad,  ///< An unrelated path in the same world.
  kBeyond      ///< The continuation of the mapped path, after a gap.
};
inline constexpr std::array<std::string_view, 5> kQueryPathNames{
    "revisit", "next-row", "look-alike", "other-road", "beyond"};

/// Two passes through one world, of 40 and 25 scans, for fitting and testing verification.
///
/// Unless it is a revisit, every query is on another floor than every mapped scan or about twice
/// the profile's `place_radius` from it. It may still overlap the map and register correctly, so
/// label a match by its pose. A scan may be almost empty.
struct Episode {
  WorldKind kind;
  QueryPath query_path;
  std::shared_ptr<const World> world;
  Sequence mapped;
  Sequence query;

  [[nodiscard]] std::string_view get_world_name() const { return get_world_profile(kind).name; }
  [[nodiscard]] bool is_revisit() const {
    return query_path == QueryPath::kRevisit || query_path == QueryPath::kNextRow;
  }
};

/// Deterministic in `seed`. About half of the episodes are revisits. No seed of `polarloc simulate`
/// gives an episode's world.
Episode sample_episode(std::uint64_t seed, std::optional<WorldKind> world_kind = {});

}  // namespace polarloc::sim
