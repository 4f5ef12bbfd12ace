#include "train/stages.hpp"

#include <torch/types.h>

#include <nlohmann/json.hpp>

#include "core/angles.hpp"
#include "descriptor/grid.hpp"
#include "preprocess/point_kernels.hpp"
#include "train/torch_backend.hpp"

namespace polarloc::train {
namespace {

constexpr std::int64_t kDrawnChannelCount = 48;

/// Rows of values from 0 to 255.
nlohmann::json encode_image(const std::string& name, const at::Tensor& image) {
  const at::Tensor bytes = (image.clamp(0, 1) * 255).round().to(at::kByte).contiguous();
  const auto* first = bytes.const_data_ptr<std::uint8_t>();
  return {{"name", name},
          {"columns", bytes.size(-1)},
          {"values", std::vector(first, first + bytes.numel())}};
}

/// Subtracts the mean of each row, so that its variation over azimuth is visible.
at::Tensor standardise_rows(const at::Tensor& rows) {
  const at::Tensor centred = rows - rows.mean(-1, true);
  return 0.5 + centred / (5 * centred.std() + 1e-12);
}

}  // namespace

std::string render_rotated_stages(const StoredModel& model, const Scan& scan,
                                  const ScanOptions& options) {
  const GridSpec& spec = model.recipe.grid;
  TorchNetwork network(create_network_graph(model.recipe), model.weights, at::kCPU);
  nlohmann::json rotations;
  at::Tensor first;
  for (const float degrees : {0.F, 60.F, 120.F, 180.F}) {
    const Eigen::Affine3f rotation(Eigen::AngleAxisf(degrees * kDegree, options.up.normalized()));
    const at::Tensor grid =
        at::tensor(preprocess_scan(spec, transform_scan(rotation, scan), options).grid)
            .view({1, -1, spec.rings, spec.sectors});
    const std::vector<at::Tensor> values = network.evaluate_nodes(grid, Mode::kInference);
    auto images = nlohmann::json::array({encode_image("Polar grid", grid[0].mean(0).sqrt())});
    for (const auto& [name, value] : network.graph().stages()) {
      images.push_back(encode_image(
          name, standardise_rows(values[value][0].t().slice(0, 0, kDrawnChannelCount))));
    }
    const at::Tensor& descriptor = values[network.graph().outputs().at("descriptor")];
    if (degrees == 0) first = descriptor;
    images.push_back(encode_image("Descriptor", standardise_rows(descriptor)));
    rotations.push_back({{"degrees", degrees},
                         {"similarity", (descriptor * first).sum().item<double>()},
                         {"stages", images}});
  }
  return nlohmann::json{{"turns", rotations}}.dump();
}

}  // namespace polarloc::train
