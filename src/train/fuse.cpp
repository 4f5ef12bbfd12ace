#include "train/fuse.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "descriptor/operators.hpp"
#include "train/onnx_writer.hpp"

namespace polarloc::train {
namespace {

using onnx::NodeProto;

/// Takes the constants that `NodeWriter` gave these nodes out of the graph, and into the function.
onnx::FunctionProto extract_function(std::span<const NodeProto> nodes, onnx::GraphProto& graph) {
  onnx::FunctionProto function;
  std::set<std::string> internal_values;
  auto& tensors = *graph.mutable_initializer();
  for (const NodeProto& node : nodes) {
    for (const std::string& input : node.input()) {
      if (input.starts_with(node.output(0) + ".")) {
        const auto constant = std::ranges::find(tensors, input, &onnx::TensorProto::name);
        NodeWriter writer{&graph, function.add_node()};
        *writer.set_type("Constant")
             .add_attribute("value", onnx::AttributeProto::TENSOR)
             .mutable_t() = *constant;
        writer.node->add_output(input);
        tensors.erase(constant);
      } else if (!internal_values.contains(input)) {
        function.add_input(input);
      }
    }
    internal_values.insert(node.output(0));
    *function.add_node() = node;
  }
  function.add_output(nodes.back().output(0));
  return function;
}

void replace_sequences(onnx::ModelProto& model, const char* name,
                       const std::vector<std::string>& types) {
  onnx::GraphProto& graph = *model.mutable_graph();
  const std::vector<NodeProto> original_nodes(graph.node().begin(), graph.node().end());
  graph.clear_node();
  for (std::span remaining = original_nodes; !remaining.empty();) {
    const std::span sequence = remaining.first(std::min(remaining.size(), types.size()));
    if (!std::ranges::equal(sequence, types, {}, &NodeProto::op_type)) {
      *graph.add_node() = remaining.front();
      remaining = remaining.subspan(1);
      continue;
    }
    remaining = remaining.subspan(sequence.size());
    onnx::FunctionProto function = extract_function(sequence, graph);
    NodeProto& call = *NodeWriter{&graph, graph.add_node()}.set_type(name, kOperatorDomain).node;
    *call.mutable_input() = function.input();
    *call.mutable_output() = function.output();
    if (std::ranges::contains(model.functions(), name, &onnx::FunctionProto::name)) continue;
    function.set_name(name);
    function.set_domain(kOperatorDomain);
    *function.add_opset_import() = model.opset_import(0);
    *model.add_functions() = std::move(function);
  }
}

}  // namespace

void fuse_operators(onnx::ModelProto& model) {
  replace_sequences(model, kCircularAttention,
                    {"Reshape", "Transpose", "Mul", "Reshape", "Transpose", "Reshape", "Transpose",
                     "MatMul", "Gather", "Add", "Softmax", "MatMul", "Transpose", "Reshape"});
}

}  // namespace polarloc::train
