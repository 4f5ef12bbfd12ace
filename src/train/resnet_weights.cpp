#include "train/resnet_weights.hpp"

#include <cstring>
#include <nlohmann/json.hpp>

#include "core/errors.hpp"
#include "train/onnx_backend.hpp"

namespace polarloc::train {
namespace {

/// The header's length in 8 bytes, a JSON header, and the tensors' bytes.
class SafetensorsFile {
 public:
  explicit SafetensorsFile(std::string_view bytes) {
    std::uint64_t header_size = 0;
    if (bytes.size() >= sizeof(header_size)) {
      std::memcpy(&header_size, bytes.data(), sizeof(header_size));
      bytes.remove_prefix(sizeof(header_size));
    }
    if (header_size == 0 || header_size > bytes.size())
      throw_error("is truncated or not a safetensors file");
    header_ = nlohmann::json::parse(bytes.substr(0, header_size));
    data_ = bytes.substr(header_size);
  }

  [[nodiscard]] std::vector<float> read_tensor(const std::string& name, std::size_t count) const {
    if (!header_.contains(name)) throw_error("has no tensor {}, so it is not a ResNet-18", name);
    const auto [begin, end] = header_[name].at("data_offsets").get<std::array<std::size_t, 2>>();
    if (header_[name].at("dtype") != "F32" || end < begin || end - begin != count * sizeof(float))
      throw_error("the tensor {} must have {} float32 values to fit network.stages", name, count);
    if (end > data_.size()) throw_error("is truncated within the tensor {}", name);
    std::vector<float> values(count);
    std::memcpy(values.data(), &data_[begin], end - begin);
    return values;
  }

 private:
  nlohmann::json header_;
  std::string_view data_;
};

}  // namespace

std::string create_model_from_resnet(const Recipe& recipe, std::string_view safetensors) try {
  if (!recipe.network.rlpr) throw_error(R"(needs a recipe with network.kind = "rlpr")");
  const SafetensorsFile file(safetensors);
  network::Weights weights = create_network_graph(recipe).create_initial_weights(recipe.seed);
  const auto copy_tensor = [&](const std::string& target, const std::string& source) {
    weights.at(target) = file.read_tensor(source, weights.at(target).size());
  };
  const auto copy_norm = [&](const std::string& target, const std::string& source) {
    for (const auto& [target_suffix, source_suffix] :
         {std::pair("scale", "weight"), std::pair("shift", "bias"),
          std::pair("mean", "running_mean"), std::pair("variance", "running_var")})
      copy_tensor(target + ".norm." + target_suffix, source + "." + source_suffix);
  };
  const auto copy_layer = [&](const std::string& target, const std::string& convolution,
                              const std::string& norm) {
    copy_tensor(target + ".weight", convolution + ".weight");
    copy_norm(target, norm);
  };

  constexpr std::size_t kColourCount = 3;
  constexpr std::size_t kStemKernelSize = 49;
  std::vector<float>& stem = weights.at("resnet.stem.weight");
  const std::vector<float> colours = file.read_tensor("conv1.weight", kColourCount * stem.size());
  std::ranges::fill(stem, 0);
  for (std::size_t i = 0; i < colours.size(); ++i)
    stem[i / (kColourCount * kStemKernelSize) * kStemKernelSize + i % kStemKernelSize] +=
        colours[i];
  copy_norm("resnet.stem", "bn1");
  for (int block = 0; block < 4; ++block) {
    const std::string target = fmt::format("resnet.{}.", block + 1);
    const std::string source = fmt::format("layer{}.{}.", block / 2 + 1, block % 2);
    copy_layer(target + "first", source + "conv1", source + "bn1");
    copy_layer(target + "second", source + "conv2", source + "bn2");
    if (block == 2)
      copy_layer(target + "shortcut", source + "downsample.0", source + "downsample.1");
  }
  return write_onnx(recipe, weights);
} catch (const nlohmann::json::exception& error) {
  throw_error("has a malformed safetensors header: {}", error.what());
}

}  // namespace polarloc::train
