#pragma once

#include "mapping/path_graph.hpp"

namespace polarloc {

/// Optimises the graph, registers each keyframe from `first_index` on with the other passes that
/// have become its neighbours, and optimises again. `map` has the keyframes' geometry.
PoseGraph::Summary close_neighbour_loops(PathGraph& graph, const Map& map, std::size_t first_index,
                                         const MappingCallback& progress_callback);

}  // namespace polarloc
