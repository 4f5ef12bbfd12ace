#pragma once

#include <map>
#include <string>
#include <vector>

#include "network/graph.hpp"

namespace onnx {
class GraphProto;
}

namespace polarloc::train {

/// The values that a node takes on typical scans.
struct ValueRange {
  float min = 0;
  float max = 0;
};

/// Rewrites a float graph. Convolutions fold in their batch norm and are quantised statically, to
/// `ranges`; linear maps are quantised dynamically. Weights keep their names.
void quantise_graph(onnx::GraphProto& graph, const std::map<std::string, ValueRange>& ranges);

/// A weight's values, from a graph of either precision. Throws unless it has this shape's size.
std::vector<float> read_weight(const onnx::GraphProto& graph, const std::string& name,
                               const network::Shape& shape);

}  // namespace polarloc::train
