#pragma once

namespace onnx {
class ModelProto;
}

namespace polarloc::train {

/// Replaces the runs of nodes that descriptor/operators.hpp has a faster operator for. The first of
/// each kind stays in the model as that operator's definition.
void fuse_operators(onnx::ModelProto& model);

}  // namespace polarloc::train
