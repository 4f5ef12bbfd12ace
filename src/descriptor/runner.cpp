#include "descriptor/runner.hpp"

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cmath>

#include "core/digest.hpp"
#include "core/errors.hpp"
#include "descriptor/operators.hpp"
#include "descriptor/providers.hpp"

namespace polarloc {
namespace {

constexpr std::size_t kMaxOutputValues = 1 << 16;

Ort::SessionOptions create_session_options(const std::string& provider) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  // ONNX lets a tensor name a file to be read from. Nothing can be opened below /dev/null.
  options.AddConfigEntry("session.model_external_initializers_file_folder_path", "/dev/null");
  add_operators(options);
  append_provider(options, provider);
  return options;
}

std::vector<float> read_finite_values(const Ort::Value& tensor) {
  const auto info = tensor.GetTensorTypeAndShapeInfo();
  const std::size_t count = info.GetElementCount();
  if (info.GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT || count == 0 ||
      count > kMaxOutputValues) {
    throw_error("each of a model's outputs must have from 1 to {} float values", kMaxOutputValues);
  }
  const std::span values(tensor.GetTensorData<float>(), count);
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    throw_error("the model gave values that are not finite");
  }
  return {values.begin(), values.end()};
}

}  // namespace

struct Model::Runner::Engine {
  Engine(const std::string& onnx, const std::string& provider)
      : session(environment, onnx.data(), onnx.size(), create_session_options(provider)) {}

  std::vector<Ort::Value> run(const GridSpec& spec, const Grid& grid,
                              std::span<const char* const> outputs) {
    constexpr std::array kInputs{"grid"};
    const std::array<std::int64_t, 4> shape{1, spec.get_channel_count(), spec.rings, spec.sectors};
    // ONNX Runtime takes inputs as mutable, and only reads them.
    const Ort::Value input = Ort::Value::CreateTensor(memory, const_cast<float*>(grid.data()),
                                                      grid.size(), shape.data(), shape.size());
    return session.Run(Ort::RunOptions(nullptr), kInputs.data(), &input, 1, outputs.data(),
                       outputs.size());
  }

  Ort::Env environment{ORT_LOGGING_LEVEL_FATAL};
  Ort::Session session;
  Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeCPU);
};

Model::Runner::Runner(std::string onnx, std::string provider) try
    : onnx_(std::move(onnx)),
      provider_(std::move(provider)),
      engine_(std::make_unique<Engine>(onnx_, provider_)) {
  const Ort::ModelMetadata model_metadata = engine_->session.GetModelMetadata();
  const auto lookup = [&](const char* key) {
    return model_metadata.LookupCustomMetadataMapAllocated(key, Ort::AllocatorWithDefaultOptions());
  };
  const auto metadata = [&](const char* key) -> std::string {
    const Ort::AllocatedStringPtr value = lookup(key);
    if (!value) throw_error("is not a polarloc model: it has no {} metadata", key);
    return value.get();
  };
  grid_ = parse_grid_spec(metadata(kGridKey));
  recipe_ = metadata(kRecipeKey);
  const Features sample = run(Grid(grid_.size()));
  descriptor_size_ = sample.descriptor.size();
  azimuth_size_ = sample.azimuth.size();
  if (azimuth_size_ % grid_.sectors != 0)
    throw_error("the model's azimuth output does not fit its grid");
  // With the sizes in it, a model with false source metadata cannot overrun a map's arrays.
  fingerprint_ = std::hash<std::string>()(
      fmt::format("{} {} {} {}", lookup(kSourceKey) ? metadata(kSourceKey) : compute_digest(onnx_),
                  to_json(grid_), descriptor_size_, azimuth_size_));
} catch (const Ort::Exception& error) {
  throw_error("is not a usable ONNX model: {}", error.what());
}

Model::Runner::~Runner() = default;

std::string Model::Runner::read_lidar_branch() const try {
  if (!std::ranges::contains(engine_->session.GetOutputNames(), kLidarBranch)) return "";
  const Ort::Value bytes =
      std::move(engine_->run(grid_, Grid(grid_.size()), std::array{kLidarBranch})[0]);
  return {static_cast<const char*>(bytes.GetTensorRawData()), bytes.GetTensorSizeInBytes()};
} catch (const Ort::Exception& error) {
  throw_error("the model's LiDAR branch cannot be read: {}", error.what());
}

Features Model::Runner::run(const Grid& grid) const try {
  const std::vector<Ort::Value> outputs =
      engine_->run(grid_, grid, std::array{"descriptor", "azimuth"});
  return {.descriptor = read_finite_values(outputs[0]),
          .azimuth = read_finite_values(outputs[1]),
          .sector_count = grid_.sectors};
} catch (const Ort::Exception& error) {
  throw_error("the model failed to run: {}", error.what());
}

}  // namespace polarloc
