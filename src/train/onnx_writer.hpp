#pragma once

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include "descriptor/operators.hpp"
#include "network/graph.hpp"

namespace polarloc::train {

using Integers = std::vector<std::int64_t>;

template <typename T>
constexpr onnx::TensorProto::DataType get_data_type() {
  if (std::is_same_v<T, float>) return onnx::TensorProto::FLOAT;
  if (std::is_same_v<T, std::int8_t>) return onnx::TensorProto::INT8;
  if (std::is_same_v<T, std::uint8_t>) return onnx::TensorProto::UINT8;
  return std::is_same_v<T, std::int32_t> ? onnx::TensorProto::INT32 : onnx::TensorProto::INT64;
}

template <typename T>
void add_initializer(onnx::GraphProto& graph, const std::string& name, const network::Shape& shape,
                     const std::vector<T>& values) {
  onnx::TensorProto& tensor = *graph.add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(get_data_type<T>());
  tensor.mutable_dims()->Assign(shape.begin(), shape.end());
  tensor.set_raw_data(values.data(), values.size() * sizeof(T));
}

/// A builder for one ONNX node.
struct NodeWriter {
  onnx::GraphProto* graph;
  onnx::NodeProto* node;

  NodeWriter& set_type(const char* type, const char* domain = nullptr) {
    node->set_op_type(type);
    if (domain != nullptr) node->set_domain(domain);
    return *this;
  }
  /// x sigmoid(x), as two nodes.
  NodeWriter& set_silu() {
    onnx::NodeProto& product = *graph->add_node();
    product = *node;
    product.set_op_type("Mul");
    node->set_output(0, product.output(0) + ".sigmoid");
    product.add_input(node->output(0));
    return set_type("Sigmoid");
  }
  NodeWriter& add_integer(const char* name, std::int64_t value) {
    add_attribute(name, onnx::AttributeProto::INT).set_i(value);
    return *this;
  }
  NodeWriter& add_integers(const char* name, const Integers& values) {
    add_attribute(name, onnx::AttributeProto::INTS)
        .mutable_ints()
        ->Assign(values.begin(), values.end());
    return *this;
  }
  NodeWriter& add_epsilon() {
    add_attribute("epsilon", onnx::AttributeProto::FLOAT).set_f(kNormEpsilon);
    return *this;
  }
  template <typename T = std::int64_t>
  NodeWriter& add_constant(const std::vector<T>& values, const network::Shape& shape = {}) {
    const std::string name = fmt::format("{}.{}", node->output(0), node->input_size());
    add_initializer(*graph, name, shape.empty() ? network::Shape{std::ssize(values)} : shape,
                    values);
    node->add_input(name);
    return *this;
  }
  [[nodiscard]] onnx::AttributeProto& add_attribute(
      const char* name, onnx::AttributeProto::AttributeType type) const {
    onnx::AttributeProto& attribute = *node->add_attribute();
    attribute.set_name(name);
    attribute.set_type(type);
    return attribute;
  }
};

}  // namespace polarloc::train
