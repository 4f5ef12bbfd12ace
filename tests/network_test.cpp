#include <torch/types.h>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "descriptor/runner.hpp"
#include "support.hpp"
#include "train/onnx_backend.hpp"
#include "train/scan_function.hpp"
#include "train/validation.hpp"

namespace polarloc::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

std::vector<float> copy_values(const at::Tensor& tensor) {
  const at::Tensor flat = tensor.contiguous();
  return {flat.data_ptr<float>(), flat.data_ptr<float>() + flat.numel()};
}

TEST(Network, RefeHasThePapersSize) {
  const train::Recipe refe = train::load_recipe("refe");
  const network::Graph graph = network::create_polar_network(refe.grid, refe.network);
  EXPECT_EQ(graph.count_parameters(), 8'215'168);
  // The paper's 2.10 G, and 3 % for the wrapped columns.
  EXPECT_NEAR(graph.count_multiply_adds(), 2.16e9, 0.02e9);
}

/// A preset in which every weight, bias and statistic matters.
class Preset : public testing::TestWithParam<const char*> {
 protected:
  Preset() {
    Random random(2);
    for (const network::Weight& weight : graph.weights()) {
      for (float& value : weights[weight.name]) {
        value = weight.role == network::Role::kMatrix ? 2.4F * value
                                                      : value + random.uniform_symmetric(0.03F);
      }
    }
  }

  [[nodiscard]] Grid create_grid(std::size_t i) const {
    const Scan scan = get_forward_sequence().scan(i);
    return create_polar_grid(recipe.grid, scan, extract_geometry(scan));
  }

  train::Recipe recipe = train::load_recipe(GetParam());
  network::Graph graph = train::create_network_graph(recipe);
  network::Weights weights = graph.create_initial_weights(1);
};

class Polar : public Preset {};

TEST_P(Polar, ACyclicShiftMovesTheFeaturesAndLeavesTheDescriptor) {
  const Model::Runner runner(train::write_onnx(recipe, weights));
  const int sectors = recipe.grid.sectors;
  const Grid grid = create_grid(10);
  const Features before = runner.run(grid);
  ASSERT_THAT(runner.run(create_grid(60)).descriptor,
              testing::Not(Pointwise(FloatNear(1e-4F), before.descriptor)));
  for (const std::int64_t shift : {1, 17, sectors / 2}) {
    const Features after =
        runner.run(copy_values(at::tensor(grid).view({-1, sectors}).roll(shift, 1)));
    EXPECT_THAT(after.descriptor, Pointwise(FloatNear(1e-5F), before.descriptor));
    EXPECT_THAT(
        after.azimuth,
        Pointwise(FloatNear(1e-5F),
                  copy_values(at::tensor(before.azimuth).view({sectors, -1}).roll(shift, 0))));
    EXPECT_THAT(after.azimuth, testing::Not(Pointwise(FloatNear(1e-3F), before.azimuth)));
  }
}

TEST_P(Preset, LibTorchAndOnnxRuntimeAgree) {
  const Model::Runner runner(train::write_onnx(recipe, weights));
  const std::array grids{create_grid(10), create_grid(60)};
  const auto outputs = train::TorchNetwork(graph, weights, at::kCPU)
                           .forward(at::cat({at::tensor(grids[0]), at::tensor(grids[1])})
                                        .view({2, -1, recipe.grid.rings, recipe.grid.sectors}),
                                    train::Mode::kInference);
  for (const int i : {0, 1}) {
    const Features features = runner.run(grids.at(i));
    EXPECT_THAT(features.descriptor,
                Pointwise(FloatNear(2e-5F), copy_values(outputs.at("descriptor")[i])));
    EXPECT_THAT(features.azimuth,
                Pointwise(FloatNear(2e-5F), copy_values(outputs.at("azimuth")[i])));
  }
}

TEST_P(Preset, AModelFileRoundTripsItsRecipeAndWeights) {
  const train::StoredModel stored = train::read_onnx(train::write_onnx(recipe, weights));
  EXPECT_EQ(stored.recipe.toml, recipe.toml);
  EXPECT_TRUE(train::TorchNetwork(graph, stored.weights, at::kCPU).export_weights() == weights);
}

TEST_P(Preset, Int8StaysCloseToFloatAndRoundTripsItsWeights) {
  train::Batch set;
  for (const std::size_t i : {10, 40, 60}) {
    std::ranges::copy(create_grid(i), std::back_inserter(set.grids));
    set.views.emplace_back();
  }
  const std::string exact = train::write_onnx(recipe, weights);
  const std::string quantised = train::quantise_model(exact, set, at::kCPU);
  const auto compute_descriptor = [&](const std::string& model, std::size_t scan) {
    return at::tensor(Model::Runner(model).run(create_grid(scan)).descriptor);
  };
  const auto compute_distance = [&, reference =
                                        compute_descriptor(exact, 25)](const at::Tensor& other) {
    return (other - reference).norm().item<double>();
  };
  const double other_place_distance = compute_distance(compute_descriptor(exact, 80));
  EXPECT_LT(compute_distance(compute_descriptor(quantised, 25)),
            std::max(0.15, other_place_distance / 2));
  EXPECT_LT(compute_distance(compute_descriptor(
                train::write_onnx(recipe, train::read_onnx(quantised).weights), 25)),
            std::max(0.15, other_place_distance / 2));
  EXPECT_LT(quantised.size(), exact.size() * 0.4);
  EXPECT_EQ(Model::Runner(quantised).get_fingerprint(), Model::Runner(exact).get_fingerprint());
}

std::string get_preset_name(const testing::TestParamInfo<const char*>& preset) {
  return preset.param;
}
INSTANTIATE_TEST_SUITE_P(Network, Preset, testing::Values("refe", "default", "rlpr"),
                         get_preset_name);
INSTANTIATE_TEST_SUITE_P(Network, Polar, testing::Values("refe", "default"), get_preset_name);

TEST(Network, RlprHasThePublishedSize) {
  EXPECT_NEAR(train::create_network_graph(train::load_recipe("rlpr")).count_parameters(), 2.07e6,
              0.01e6);
}

TEST(Network, EachAblationChangesTheNetwork) {
  const std::string directory = POLARLOC_SOURCE_DIR "/recipes/ablations/";
  const auto count_nodes = [&](const char* name) {
    return train::create_network_graph(train::load_recipe(directory + name + ".toml"))
        .nodes()
        .size();
  };
  for (const char* name : {"no-rcm", "no-cpe", "no-crpb", "no-retm"})
    EXPECT_LT(count_nodes(name), count_nodes("full"));
  int channel = 0;
  for (const char* name : {"density-only.toml", "height-only.toml", "intensity-only.toml"}) {
    const network::Graph graph = train::create_network_graph(train::load_recipe(directory + name));
    const at::Tensor grid = at::ones({1, 3, 50, 90}).requires_grad_();
    train::TorchNetwork(graph, graph.create_initial_weights(1), at::kCPU)
        .forward(grid * at::arange(90).sin(), train::Mode::kTraining)
        .at("descriptor")[0][0]
        .backward();
    EXPECT_EQ(grid.grad().abs().sum({0, 2, 3}).nonzero().item<int>(), channel++);
  }
}

TEST(Network, TheBuiltInModelsCameFromTheirRecipes) {
  for (const auto& [model, recipe, bytes] :
       {std::tuple("default", "default", 5e6), std::tuple("radar", "radar", 6e6),
        std::tuple("refe", POLARLOC_SOURCE_DIR "/recipes/refe-simulated.toml", 1e7)}) {
    const std::string file =
        read_file(fmt::format(POLARLOC_SOURCE_DIR "/models/{}.onnx", model), SIZE_MAX);
    EXPECT_EQ(train::read_onnx(file).recipe.toml, train::load_recipe(recipe).toml);
    EXPECT_LE(file.size(), bytes);
  }
  EXPECT_EQ(RadarModel::shipped().lidar().runner().get_fingerprint(),
            get_builtin_model().runner().get_fingerprint());
}

TEST(SelectiveScan, ValuesAndGradientsAreThoseOfThePlainRecurrence) {
  at::manual_seed(1);
  const std::vector<at::Tensor> operands{at::randn({2, 70, 32}), at::rand({2, 70, 32}),
                                         4 * at::rand({5, 32}), at::randn({2, 70, 5}),
                                         at::randn({2, 70, 5})};
  const at::Tensor output_gradient = at::randn({2, 70, 32});
  const auto run_forward_and_backward = [&](const auto& scan) {
    std::vector<at::Tensor> in;
    in.reserve(operands.size());
    for (const at::Tensor& operand : operands) in.push_back(operand.clone().requires_grad_());
    std::vector<at::Tensor> out{scan(in)};
    out[0].backward(output_gradient);
    for (const at::Tensor& operand : in) out.push_back(operand.grad());
    return out;
  };
  const std::vector<at::Tensor> expected =
      run_forward_and_backward([](const std::vector<at::Tensor>& in) {
        at::Tensor state = at::zeros({2, 5, 32});
        std::vector<at::Tensor> outputs;
        for (int t = 0; t < 70; ++t) {
          const auto get_step = [&](int operand) { return in[operand].narrow(1, t, 1); };
          state = (-get_step(1) * in[2]).exp() * state +
                  get_step(1) * get_step(0) * get_step(3).transpose(1, 2);
          outputs.push_back(get_step(4).matmul(state));
        }
        return at::cat(outputs, 1);
      });
  run_on_every_vector_target([&] {
    const std::vector<at::Tensor> actual = run_forward_and_backward(train::apply_selective_scan);
    for (std::size_t i = 0; i < actual.size(); ++i)
      EXPECT_TRUE(actual[i].allclose(expected[i], 1e-3, 1e-3)) << i;
  });
}

}  // namespace
}  // namespace polarloc::test
