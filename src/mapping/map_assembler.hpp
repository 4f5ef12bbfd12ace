#pragma once

#include "mapping/path_graph.hpp"

namespace polarloc {

/// A map with the pose graph of its places, in a frame of its own.
struct MapPart {
  std::string name;
  Map map;
  PathGraph graph;
  std::vector<Session> sessions;
  /// Gives the name of a place by its id, if `map` does not store it.
  std::function<std::string(std::int64_t)> get_place_name = {};
};

/// What became of a part.
struct PartPlacement {
  MapAlignment alignment;
  std::int64_t id_offset = 0;
};

/// Copies the part's places and sessions into `site` and its graph into `graph`, with ids after the
/// highest so far. Returns what was added to the ids.
std::int64_t copy_part(Map& site, PathGraph& graph, const MapPart& part,
                       const Eigen::Isometry3d& T_site_part,
                       const MappingCallback& progress_callback);

/// Adds each part that aligns with `site`, or with a part that does, and optimises `graph`, which
/// has the site's places. `site` gets the optimised poses.
std::vector<PartPlacement> assemble_parts(Map& site, PathGraph& graph,
                                          std::span<const MapPart> parts,
                                          const MappingCallback& progress_callback);

}  // namespace polarloc
