#pragma once

#include "mapping/path_graph.hpp"

namespace polarloc {

/// `align_maps`, with the poses of `graph` in place of those that `other` stores. `name` is for the
/// progress.
MapAlignment align_path_graph(const Map& reference, const Map& other, const PathGraph& graph,
                              const std::string& name, const MappingCallback& progress_callback);

}  // namespace polarloc
