#include "train/onnx_backend.hpp"

#include <cmath>

#include "core/errors.hpp"
#include "train/fuse.hpp"
#include "train/onnx_writer.hpp"

namespace polarloc::train {
namespace {

using network::Graph;
using network::Node;
using network::Op;
using network::Shape;

constexpr int kOpset = 20;
constexpr int kIrVersion = 9;

void declare_value(onnx::ValueInfoProto& info, const std::string& name, const Shape& shape,
                   int element = onnx::TensorProto::FLOAT) {
  info.set_name(name);
  auto& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(element);
  for (const std::int64_t size : shape) type.mutable_shape()->add_dim()->set_dim_value(size);
}

NodeWriter& emit_operation(const Node& node, NodeWriter& out) {
  const Integers& a = node.arguments;
  // clang-format off
  switch (node.op) {
    case Op::kConv:
      return out.set_type("Conv").add_integers("strides", {a[0], a[1]}).add_integers("pads", {a[2], a[3], a[2], a[3]})
                .add_integer("group", a[4]);
    case Op::kBatchNorm: return out.set_type("BatchNormalization").add_epsilon();
    case Op::kLayerNorm: return out.set_type("LayerNormalization").add_epsilon();
    case Op::kRelu: return out.set_type("Relu");
    case Op::kGelu: return out.set_type("Gelu");
    case Op::kSilu: return out.set_silu();
    case Op::kSigmoid: return out.set_type("Sigmoid");
    case Op::kSoftplus: return out.set_type("Softplus");
    case Op::kExp: return out.set_type("Exp");
    case Op::kMaxPool:
      return out.set_type("MaxPool").add_integers("kernel_shape", {3, 3}).add_integers("strides", {2, 2})
                .add_integers("pads", {1, 1, 1, 1});
    case Op::kSelectiveScan: return out.set_type(kSelectiveScan, kOperatorDomain);
    case Op::kAdd: return out.set_type("Add");
    case Op::kSubtract: return out.set_type("Sub");
    case Op::kMultiply: return out.set_type("Mul");
    case Op::kScale: return out.set_type("Mul").add_constant<float>({1 / std::sqrt(static_cast<float>(a[0]))});
    case Op::kMatMul: return out.set_type("MatMul");
    case Op::kReshape: return out.set_type("Reshape").add_constant(node.shape);
    case Op::kTranspose: return out.set_type("Transpose").add_integers("perm", a);
    case Op::kSlice: return out.set_type("Slice").add_constant({a[1]}).add_constant({a[1] + a[2]}).add_constant({a[0]});
    case Op::kConcat: return out.set_type("Concat").add_integer("axis", a[0]);
    case Op::kSoftmax: return out.set_type("Softmax");
    case Op::kSum: return out.set_type("ReduceSum").add_constant(a);
    case Op::kMean: return out.set_type("ReduceMean").add_constant(a);
    case Op::kNormalise: return out.set_type("LpNormalization");
    case Op::kCirculant:
      return out.set_type("Gather").add_integer("axis", 1)
                .add_constant(network::list_circulant_indices(node.shape[1]), {node.shape[1], node.shape[1]});
    case Op::kInput:
    case Op::kWeight: break;
  }
  // clang-format on
  throw std::logic_error("inputs and weights are not operations");
}

/// Returns the name of each value.
std::vector<std::string> write_graph(const Graph& graph, const network::Weights& weights,
                                     onnx::GraphProto& out) {
  std::vector<std::string> names(graph.nodes().size());
  for (const network::Weight& weight : graph.weights()) {
    names[weight.node] = weight.name;
    add_initializer(out, weight.name, graph.get_shape(weight.node), weights.at(weight.name));
  }
  for (const auto& [name, value] : graph.outputs()) {
    names[value] = name;
    declare_value(*out.add_output(), name, graph.get_shape(value));
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Node& node = graph.nodes()[i];
    if (node.op == Op::kInput) {
      names[i] = "grid";
      declare_value(*out.add_input(), names[i], node.shape);
    } else if (node.op != Op::kWeight) {
      if (names[i].empty()) names[i] = fmt::format("v{}", i);
      NodeWriter writer{&out, out.add_node()};
      for (const network::Value input : node.inputs) writer.node->add_input(names[input]);
      writer.node->add_output(names[i]);
      emit_operation(node, writer);
    }
  }
  return names;
}

}  // namespace

std::string write_onnx(const Recipe& recipe, const network::Weights& weights,
                       const std::optional<Quantisation>& int8, const std::string& lidar_branch) {
  onnx::ModelProto model;
  model.set_ir_version(kIrVersion);
  model.set_producer_name("polarloc");
  model.add_opset_import()->set_version(kOpset);
  if (recipe.network.rlpr || int8) {
    model.add_opset_import()->set_version(1);
    model.mutable_opset_import(1)->set_domain(kOperatorDomain);
  }
  const auto add_metadata = [&](const char* key, const std::string& value) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  };
  add_metadata(kGridKey, to_json(recipe.grid));
  add_metadata(kRecipeKey, recipe.toml);
  model.mutable_graph()->set_name("polarloc");
  const std::vector<std::string> names =
      write_graph(create_network_graph(recipe), weights, *model.mutable_graph());
  if (int8) {
    add_metadata(kSourceKey, int8->source);
    std::map<std::string, ValueRange> ranges_by_name;
    for (std::size_t i = 0; i < names.size(); ++i) ranges_by_name[names[i]] = int8->ranges.at(i);
    fuse_operators(model);
    quantise_graph(*model.mutable_graph(), ranges_by_name);
  }
  if (!lidar_branch.empty()) {
    const Shape shape{std::ssize(lidar_branch)};
    add_initializer(*model.mutable_graph(), kLidarBranch, shape,
                    std::vector<std::uint8_t>(lidar_branch.begin(), lidar_branch.end()));
    declare_value(*model.mutable_graph()->add_output(), kLidarBranch, shape,
                  onnx::TensorProto::UINT8);
  }
  return model.SerializeAsString();
}

StoredModel read_onnx(const std::string& bytes) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) throw_error("is not an ONNX model");
  const auto& metadata = model.metadata_props();
  const auto recipe = std::ranges::find(metadata, kRecipeKey, &onnx::StringStringEntryProto::key);
  if (recipe == metadata.end()) throw_error("has no recipe, so polarloc train did not write it");
  StoredModel stored{.recipe = parse_recipe(recipe->value()), .weights = {}};
  stored.is_int8 = std::ranges::count(metadata, kSourceKey, &onnx::StringStringEntryProto::key) > 0;

  const Graph graph = create_network_graph(stored.recipe);
  for (const network::Weight& weight : graph.weights()) {
    stored.weights[weight.name] =
        read_weight(model.graph(), weight.name, graph.get_shape(weight.node));
  }
  for (const onnx::TensorProto& tensor : model.graph().initializer()) {
    if (tensor.name() == kLidarBranch) stored.lidar_branch = tensor.raw_data();
  }
  return stored;
}

}  // namespace polarloc::train
