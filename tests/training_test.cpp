#include <torch/types.h>

#include <regex>
#include <set>

#include "core/files.hpp"
#include "support.hpp"
#include "train/branches.hpp"
#include "train/losses.hpp"
#include "train/onnx_backend.hpp"
#include "train/recorded_source.hpp"
#include "train/simulated_source.hpp"
#include "train/trainer.hpp"

namespace polarloc::test {
namespace {

constexpr std::string_view kTinyRecipe = R"(
grid = {kind = "bands", rings = 8, sectors = 16, range = 50}
network = {stages = [16, 16], bottlenecks = 0, projection = 32, layers = 1, heads = 2, clusters = 4, descriptor = 32}
batch = {places = 16, views = 2}
loss = {kind = "infonce", azimuth_weight = 1}
optimiser = {kind = "muon", learning_rate = 0.01, steps = 12}
)";

/// Two views of one place, 90 degrees apart; a third at neither distance; and a far one.
train::Relations create_four_relations() {
  return train::compute_relations({{.position = {0, 0}, .heading = kPi / 2},
                                   {.position = {3, 0}},
                                   {.position = {9, 0}},
                                   {.world = 1}},
                                  train::load_recipe("refe"), at::kCPU);
}

/// Cosines: 0.6 between the first two, and 0 and 0.8 from them to the far one.
at::Tensor create_four_descriptors() {
  return at::tensor({1.F, 0.F, 0.6F, 0.8F, 1.F, 0.F, 0.F, 1.F}).view({4, 2});
}

TEST(Losses, TripletLossFollowsEquation12) {
  // max(0.4 - 1 + 0.5, 0) for the first anchor, and 0.4 - 0.2 + 0.5 for the second.
  EXPECT_NEAR(train::compute_triplet_loss(create_four_descriptors(), create_four_relations(), 0.5F)
                  .item<double>(),
              0.7 / 4, 1e-6);
}

TEST(Losses, ContrastiveLossIgnoresPairsAtNeitherDistance) {
  const double expected = (std::log1p(std::exp(-0.6 / 0.5)) + std::log1p(std::exp(0.2 / 0.5))) / 2;
  EXPECT_NEAR(
      train::compute_contrastive_loss(create_four_descriptors(), create_four_relations(), 0.5F)
          .item<double>(),
      expected, 1e-6);
}

TEST(Losses, AzimuthLossIsLowestAtTheTrueShift) {
  const auto compute_loss = [](int sector) {
    const at::Tensor features = at::zeros({4, 8, 2});
    features[0][1][0] = features[1][sector][0] = features[2][0][1] = features[3][0][1] = 1;
    return train::compute_azimuth_loss(features, create_four_relations(), 0.05F).item<double>();
  };
  // The second view's heading is 90 degrees less, which shifts its features by two sectors.
  EXPECT_NEAR(compute_loss(3), 0, 1e-3);
  EXPECT_NEAR(compute_loss(7), 20, 1e-3);
}

TEST(Recipe, ErrorsNameTheInvalidKey) {
  for (const auto& [text, expected_message] : std::vector<std::pair<const char*, const char*>>{
           {"\n[loss]\nmargn = 1", "line 3: unknown key 'margn'"},
           {"batch.places = 2.5", "batch.places must be an integer"},
           {"loss.kind = 'hinge'", "loss.kind must be"},
           {"grid.kind = 'cubes'", "grid kind 'cubes'"},
           {"base = 'radar'\nradar.learns = 'jointly'\nbatch.views = 2", "of at least 3"},
           {"seed = ", "line 1"}}) {
    const std::string recipe = text;
    EXPECT_THAT([&] { return train::parse_recipe(recipe); }, throws_error_with(expected_message));
  }
}

train::Run create_tiny_run(const TemporaryDirectory& directory) {
  return {.recipe = train::parse_recipe(kTinyRecipe),
          .output_directory = directory.path(),
          .initial_model = {},
          .checkpoint_every = 4,
          .validation_places = 25};
}

void run_in_simulation(const train::Run& run,
                       const std::function<void(const train::StepReport&)>& report) {
  train::SimulatedSource source(run.recipe);
  train::train_model(run, source, report);
}

TEST(Recipe, RefeIsThePapers) {
  const train::Recipe refe = train::load_recipe("refe");
  EXPECT_THAT(refe.batch, testing::FieldsAre(1, 4, 4, 5, 10));
  EXPECT_TRUE(refe.loss.triplet && refe.loss.margin == 0.5F && refe.loss.azimuth_weight == 0);
  EXPECT_THAT(refe.optimiser, testing::FieldsAre(false, 1e-4F, 1e-4F, 0, testing::_, 200, 0));
  EXPECT_EQ(refe.data.training.size(), 8U);
  EXPECT_THAT(refe.data.validation, testing::ElementsAre("sequences/02"));
  EXPECT_EQ(train::parse_recipe("optimiser.steps = 5").optimiser.epochs, 0);
}

RC_GTEST_PROP(RecordedSource, NoTrainingScanIsNearTheValidationArea, (std::uint64_t seed)) {
  Random random(seed);
  std::vector<train::TrainingSequence> sequences(2);
  for (train::TrainingSequence& input : sequences) {
    Eigen::Isometry3d pose =
        create_pose({0, 0, 0}, {0, 0, random.uniform_symmetric(180)}).cast<double>();
    for (int i = 0; i < 150; ++i) {
      pose = pose * create_pose({3, 0, 0}, {0, 0, random.uniform_symmetric(4)}).cast<double>();
      input.poses.emplace_back(pose);
      input.sequence.scans.emplace_back("unread.bin");
    }
  }
  const train::RecordedSource source(train::parse_recipe(kTinyRecipe), sequences, {});
  double min_distance = INFINITY;
  for (const auto& validation_scan : source.get_validation_scans().get_scans()) {
    for (const auto& training_scan : source.get_training_scans().get_scans())
      min_distance =
          std::min(min_distance, (validation_scan.position - training_scan.position).norm());
  }
  RC_ASSERT(min_distance >= train::RecordedSource::kMinSeparationMetres &&
            std::isfinite(min_distance));
}

TEST(SimulatedSource, RepeatsEarlierScansAsTheyAreOrMirroredInAnyOrderOfSteps) {
  train::Recipe recipe = train::parse_recipe(kTinyRecipe);
  train::SimulatedSource unrepeated_source(recipe);
  const std::array originals{unrepeated_source.create_batch(0), unrepeated_source.create_batch(1)};
  recipe.data.repeats = 16;
  train::SimulatedSource source(recipe);
  const auto get_grids = [&](const train::Batch& batch) {
    return train::select_grids(batch, recipe.grid, false);
  };
  std::set<std::pair<int, bool>> sampled;
  for (int step = 16; step < 32; ++step) {
    const train::Batch batch = source.create_batch(step);
    const int index = batch.views[0].position == originals[0].views[0].position ? 0 : 1;
    const train::Batch& original = originals.at(index);
    const bool mirrored = batch.views[0].heading == -original.views[0].heading;
    EXPECT_TRUE(
        get_grids(batch).equal(mirrored ? get_grids(original).flip(3) : get_grids(original)));
    sampled.emplace(index, mirrored);
  }
  EXPECT_EQ(sampled.size(), 4U);
  EXPECT_EQ(train::SimulatedSource(recipe).create_batch(20).grids, source.create_batch(20).grids);
}

TEST(SimulatedSource, EveryWorldKindGivesNonEmptyGridsAndPositivePairs) {
  train::Recipe recipe = train::parse_recipe(kTinyRecipe);
  recipe.data.all_worlds = true;
  recipe.data.rigs = train::RigSet::kAll;
  constexpr auto kKindCount = static_cast<int>(sim::kWorldProfiles.size());
  const train::Batch batch = train::SimulatedSource(recipe).create_validation_set(8 * kKindCount);
  const at::Tensor has_positive =
      train::compute_relations(batch.views, recipe, at::kCPU).positive.any(1);
  const at::Tensor has_points = train::select_grids(batch, recipe.grid, false).flatten(1).any(1);
  EXPECT_GE((has_positive & has_points).view({kKindCount, 16}).sum(1).min().item<int>(), 12);
}

TEST(Recipe, FineTuningNeverRaisesTheBatchOrLearningRate) {
  const train::Recipe small = train::make_fine_tuning_recipe(train::load_recipe("refe"));
  EXPECT_THAT(small.batch, testing::FieldsAre(1, 4, 4, 5, 10));
  EXPECT_EQ(small.optimiser.learning_rate, 1e-4F);
  const train::Recipe large = train::make_fine_tuning_recipe(
      train::parse_recipe("batch = {worlds = 8, places = 32}\noptimiser.learning_rate = 0.01"));
  EXPECT_THAT(large.batch, testing::FieldsAre(4, 16, 4, 5, 10));
  EXPECT_EQ(large.optimiser.learning_rate, 1e-3F);
}

TEST(Trainer, AlignmentLeavesTheFrozenRadarBranchAsItWas) {
  const std::string rlpr =
      "\ngrid = {rings = 12, sectors = 32}\nnetwork = {stages = [8, 16], heads = 2, clusters = 2, "
      "descriptor = 8}\nbatch.places = 3\noptimiser.steps = 2";
  const auto train_small_model = [&](const std::string& base, const std::string& start) {
    const TemporaryDirectory directory;
    run_in_simulation({.recipe = train::parse_recipe(base + rlpr),
                       .output_directory = directory.path(),
                       .initial_model = start,
                       .validation_places = 5},
                      [](const train::StepReport&) {});
    return read_file(directory.path() / "model.onnx", SIZE_MAX);
  };
  const train::Recipe recipe = train::parse_recipe("base = 'rlpr'" + rlpr);
  const std::string start = train_small_model("base = 'rlpr-pretraining'", "");
  train::Branches branches(recipe, start, 1, at::kCPU);
  const train::Batch batch = train::SimulatedSource(recipe).create_batch(0);
  train::compute_contrastive_loss(branches.forward(batch, train::Mode::kTraining).at("descriptor"),
                                  train::compute_relations(batch.views, recipe, at::kCPU), 0.07F)
      .backward();
  branches.update(0);
  const train::StoredModel before = train::read_onnx(start);
  const train::StoredModel after = train::read_onnx(branches.to_onnx());
  EXPECT_TRUE(after.weights == before.weights);
  EXPECT_FALSE(train::read_onnx(after.lidar_branch).weights.at("local.weight") ==
               train::read_onnx(before.lidar_branch).weights.at("local.weight"));
}

TEST(Losses, JointTrainingComparesEveryViewWithLidarViewsOnly) {
  const train::Relations relations = train::compute_relations(
      {{}, {}, {.is_radar = true}, {.is_radar = true}},
      train::parse_recipe("base = 'radar'\nradar.learns = 'jointly'\nbatch.views = 4"), at::kCPU);
  EXPECT_TRUE(relations.positive.to(at::kInt).equal(
      at::tensor({0, 1, 0, 0, 1, 0, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0}).view({4, 4})));
}

TEST(Trainer, JointTrainingUpdatesBothBranches) {
  const train::Recipe recipe = train::parse_recipe(
      std::regex_replace(std::string(kTinyRecipe), std::regex("views = 2"), "views = 3") +
      "radar = {sensor = '4d', learns = 'jointly'}");
  train::Branches branches(recipe, "", 1, at::kCPU);
  const train::StoredModel before = train::read_onnx(branches.to_onnx());
  const train::Batch batch = train::SimulatedSource(recipe).create_batch(0);
  EXPECT_EQ(std::ranges::count(batch.views, true, &train::View::is_radar), recipe.batch.places);
  train::compute_contrastive_loss(branches.forward(batch, train::Mode::kTraining).at("descriptor"),
                                  train::compute_relations(batch.views, recipe, at::kCPU), 0.07F)
      .backward();
  branches.update(0);
  const train::StoredModel after = train::read_onnx(branches.to_onnx());
  const train::StoredModel lidar = train::read_onnx(after.lidar_branch);
  const std::string name = "vlad.project.weight";
  EXPECT_FALSE(after.weights.at(name) == before.weights.at(name));
  EXPECT_FALSE(lidar.weights.at(name) == train::read_onnx(before.lidar_branch).weights.at(name));
  EXPECT_TRUE(lidar.recipe.radar.kinds.empty());
  EXPECT_TRUE(train::make_fine_tuning_recipe(recipe).radar.has_frozen_branch());
}

TEST(Trainer, ResumesAsIfItHadNotStopped) {
  const TemporaryDirectory uninterrupted;
  const TemporaryDirectory interrupted;
  run_in_simulation(create_tiny_run(uninterrupted), [](const train::StepReport&) {});
  const auto stop_at_six = [](const train::StepReport& report) {
    if (report.steps_done == 6) throw Error("stopped");
  };
  EXPECT_THAT([&] { run_in_simulation(create_tiny_run(interrupted), stop_at_six); },
              throws_error_with("stopped"));
  std::vector<int> steps;
  run_in_simulation(create_tiny_run(interrupted),
                    [&](const train::StepReport& report) { steps.push_back(report.steps_done); });
  EXPECT_EQ(steps.front(), 4);
  for (const char* name : {"model.onnx", "curve.csv"}) {
    EXPECT_TRUE(read_file(uninterrupted.path() / name, SIZE_MAX) ==
                read_file(interrupted.path() / name, SIZE_MAX))
        << name;
  }
  train::Run other = create_tiny_run(uninterrupted);
  other.recipe = train::parse_recipe("seed = 2\n" + std::string(kTinyRecipe));
  EXPECT_THAT([&] { run_in_simulation(other, stop_at_six); }, throws_error_with("another recipe"));
}

TEST(Trainer, RaisesRecallInHeldOutWorlds) {
  const TemporaryDirectory directory;
  train::Run run = create_tiny_run(directory);
  run.recipe.optimiser.steps = run.checkpoint_every = 100;
  run.validation_places = 200;
  std::vector<double> recalls;
  run_in_simulation(run, [&](const train::StepReport& report) {
    if (report.recall) recalls.push_back(*report.recall);
  });
  EXPECT_GT(recalls.back(), recalls.front() + 0.08);
}

}  // namespace
}  // namespace polarloc::test
