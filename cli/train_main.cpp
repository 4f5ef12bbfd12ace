#include <malloc.h>

#include <CLI/CLI.hpp>
#include <climits>

#include "core/embed.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "front.hpp"
#include "html_report_writer.hpp"
#include "progress.hpp"
#include "radar_options.hpp"
#include "train/recorded_source.hpp"
#include "train/resnet_weights.hpp"
#include "train/score_training.hpp"
#include "train/simulated_source.hpp"
#include "train/stages.hpp"
#include "train/trainer.hpp"

POLARLOC_EMBED(model_to_train, "models/default.onnx")
POLARLOC_EMBED(radar_model_to_train, "models/radar.onnx")
POLARLOC_EMBED(stages_page, "cli/stages.html")

namespace polarloc::cli {
namespace {

namespace fs = std::filesystem;

/// Data sets whose sequences all have poses in one frame.
constexpr std::array<std::string_view, 5> kSharedFrames{"boreas", "helipr", "mulran", "nclt",
                                                        "snail-radar"};

struct Options {
  train::Run run;
  std::string recipe;
  std::string from;
  std::vector<fs::path> training;
  std::vector<fs::path> validation;
  fs::path data;
  fs::path scan;
  fs::path imagenet;
  SequenceOptions reading;
  RadarOptions radar;
  std::vector<float> up;
  std::string precision = "auto";
  int validation_places = 200;
  std::optional<std::size_t> episode_count;
  bool same_frame = false;
  bool indoor = false;
  bool force = false;
};

std::string load_model_bytes(const std::string& source) {
  if (source == "default") return std::string(model_to_train());
  if (source == "radar") return std::string(radar_model_to_train());
  return with_path_context(source, [&] { return read_file(source, kMaxModelBytes); });
}

train::StoredModel load_stored_model(const std::string& source) {
  const std::string bytes = load_model_bytes(source);
  return with_path_context(source, [&] { return train::read_onnx(bytes); });
}

ScanOptions create_scan_options(const Options& options, const Sequence& sequence = {}) {
  const Eigen::Vector3f up = options.up.empty() ? sequence.up : Eigen::Vector3f(options.up.data());
  if (!std::isnormal(up.norm())) throw_error("--up must be a direction, such as 0,0,-1");
  return {.up = up, .indoor = options.indoor, .forward = sequence.forward};
}

void select_recipe(Options& options) {
  train::Run& run = options.run;
  run.recipe = train::load_recipe(options.recipe.empty() ? "default" : options.recipe);
  const train::RadarRecipe& radar = run.recipe.radar;
  if (options.from.empty() && radar.has_frozen_branch()) {
    throw_error("this recipe keeps one branch frozen, so it needs a trained one; give --from");
  }
  if (const fs::path& file = options.imagenet; !file.empty()) {
    run.initial_model = with_path_context(file, [&] {
      return train::create_model_from_resnet(run.recipe, read_file(file, kMaxModelBytes));
    });
  }
  if (options.from.empty()) return;
  const train::StoredModel stored = load_stored_model(options.from);
  if (options.recipe.empty()) {
    const bool simulated = options.training.empty() && options.data.empty();
    run.recipe = simulated ? stored.recipe : train::make_fine_tuning_recipe(stored.recipe);
  }
  if (run.recipe.grid != stored.recipe.grid || run.recipe.network != stored.recipe.network) {
    throw_error(
        "{}: its grid or network differs from the recipe's; polarloc info shows its own recipe",
        options.from);
  }
  run.initial_model = load_model_bytes(options.from);
}

/// Its LiDAR, and its radar if the recipe has any.
void add_sequence(const fs::path& directory, bool held_out, const Options& options,
                  std::vector<train::TrainingSequence>& sequences) {
  const Sequence sequence =
      read_sequence(is_directory(directory / "radar") && exists(directory / "lidar/poses.txt")
                        ? directory / "lidar"
                        : directory,
                    options.reading);
  const bool has_shared_frame = std::ranges::contains(kSharedFrames, sequence.layout);
  const auto same_frame_sequence =
      std::ranges::find_if(sequences, [&](const train::TrainingSequence& other) {
        return options.same_frame ||
               (has_shared_frame && other.sequence.layout == sequence.layout) ||
               equivalent(other.sequence.scans[0], sequence.scans[0]);
      });
  const int world = same_frame_sequence == sequences.end() ? static_cast<int>(sequences.size())
                                                           : same_frame_sequence->world;
  sequences.push_back(
      {sequence, read_poses(sequence), create_scan_options(options, sequence), world, held_out});

  const std::vector<RadarKind>& kinds = options.run.recipe.radar.kinds;
  const std::optional<RadarKind> requested_kind = options.radar.get_kind();
  if (kinds.empty() && requested_kind)
    throw_error("--sensor needs a recipe with a radar branch, such as radar");
  if (kinds.empty()) return;
  if (kinds.size() > 1 && !requested_kind)
    throw_error("the recipe has several kinds of radar; give the sequences' kind as --sensor");
  const RadarSequence radar =
      read_radar_sequence(directory, requested_kind.value_or(kinds[0]), options.reading,
                          options.radar.get_image_options());
  if (radar.sweeps.empty() && equivalent(radar.frames.scans[0], sequence.scans[0])) {
    throw_error("{}: needs both a lidar and a radar directory", directory.string());
  }
  sequences.push_back({radar.frames, radar.poses(), {}, world, held_out, radar});
}

std::unique_ptr<train::BatchSource> create_source(Options options) {
  const train::Recipe& recipe = options.run.recipe;
  if (!options.data.empty()) {
    for (const std::string& name : recipe.data.training)
      options.training.push_back(options.data / name);
    for (const std::string& name : recipe.data.validation)
      options.validation.push_back(options.data / name);
  } else if (options.training.empty()) {
    return std::make_unique<train::SimulatedSource>(recipe);
  }
  std::vector<train::TrainingSequence> sequences;
  for (const auto* directories : {&options.training, &options.validation}) {
    for (const fs::path& directory : *directories) {
      add_sequence(directory, directories == &options.validation, options, sequences);
    }
  }
  auto source = std::make_unique<train::RecordedSource>(
      recipe, std::move(sequences),
      [](const std::string& line) { fmt::print(stderr, "polarloc: {}\n", line); });
  fmt::print(stderr, "{} scans to train on, and {} held out\n", source->count_scans(),
             source->get_validation_scans().get_scans().size());
  return source;
}

void run_score_training([[maybe_unused]] const Options& options) {
#ifdef POLARLOC_HAS_RUNTIME
  if (!options.training.empty() || !options.data.empty() || !options.from.empty())
    throw_error("--recipe {} trains in simulation alone; omit SEQUENCES, --data and --from",
                options.recipe);
  create_directories(options.run.output_directory);
  const fs::path file = options.run.output_directory / "score.bin";
  const bool is_radar = options.recipe == "radar-score";
  const std::size_t episode_count = options.episode_count.value_or(
      is_radar ? train::kDefaultRadarEpisodeCount : train::kDefaultEpisodeCount);
  Progress progress("simulating", episode_count);
  const auto validations = train::train_score_model(
      is_radar, episode_count, file, [&](std::size_t count) { progress.update(count); });
  for (const auto& [scope, validation] :
       std::views::zip(std::array{"global", "local"}, validations)) {
    progress.print_line(fmt::format(
        "{} score, held out: {} of {} correct and {} of {} incorrect hypotheses accepted", scope,
        validation.true_positive_count, validation.correct_count, validation.false_positive_count,
        validation.incorrect_count));
  }
  fmt::print("{}\n", file.string());
#else
  throw_error("--recipe score needs a build with POLARLOC_RUNTIME");
#endif
}

void run_training(Options& options, int threads) {
  if (options.recipe == "score" || options.recipe == "radar-score")
    return run_score_training(options);
  train::Run& run = options.run;
  run.threads = threads;
  run.validation_places = 5 * options.validation_places;
  run.bfloat16 = options.precision == "auto" ? run.device == "cpu" && train::has_native_bfloat16()
                                             : options.precision == "bfloat16";
  select_recipe(options);
  const std::unique_ptr<train::BatchSource> source = create_source(options);
  {
    Progress progress("training", train::count_steps(run.recipe, *source));
    const train::RecallChange recall_change =
        train::train_model(run, *source, [&](const train::StepReport& report) {
          const std::string loss = report.loss ? fmt::format("loss {:.3f} ", *report.loss) : "";
          if (report.recall) {
            progress.print_line(fmt::format("step {}: {}held-out Recall@1 {:.3f}",
                                            report.steps_done, loss, *report.recall));
          }
          progress.update(report.steps_done, loss);
        });
    progress.print_line(fmt::format("held-out Recall@1: {:.3f} before, {:.3f} after",
                                    recall_change.before, recall_change.after));
  }
  fmt::print("{}\n", (run.output_directory / "model.onnx").string());
}

void draw_stages(const Options& options) {
  check_distinct_outputs({{"--out", options.run.output_directory}},
                         std::array<std::filesystem::path, 2>{options.scan, options.from});
  const HtmlReportWriter writer(options.run.output_directory, options.force);
  const Scan scan = read_scan(options.scan, options.reading.format);
  writer.write(stages_page(),
               train::render_rotated_stages(
                   load_stored_model(options.from.empty() ? "default" : options.from), scan,
                   create_scan_options(options)));
}

void add_training_options(CLI::App& command, Options& o) {
  CLI::Option* const sequences = command.add_option(
      "SEQUENCES", o.training, "Sequences with poses; by default simulated worlds");
  command
      .add_option("--validate", o.validation,
                  "Sequences to validate on; by default one end of the site")
      ->needs(sequences);
  command.add_option("--data", o.data, "A data set's root, for the recipe's own split")
      ->excludes(sequences);
  command.add_flag("--same-frame", o.same_frame,
                   "All of the sequences' poses are in one world frame");
  command.add_option("--select", o.reading.select, "A nuScenes location or scene");
  o.radar.add_to(command);
  command.add_option(
      "--recipe", o.recipe,
      "default, refe, radar, rlpr-pretraining, rlpr, score, radar-score or a TOML file");
  command
      .add_option("--out", o.run.output_directory, "Directory for the model; a run there resumes")
      ->required();
  CLI::Option* const from = command.add_option(
      "--from", o.from, "Start from these weights: default, radar or an .onnx file");
  command
      .add_option("--imagenet", o.imagenet,
                  "Start RLPR's ResNet from a ResNet-18's .safetensors file")
      ->excludes(from);
  command.option_defaults()->always_capture_default();
  command.add_option("--device", o.run.device)->check(CLI::IsMember({"cpu", "cuda"}));
  command.add_option("--precision", o.precision, "auto takes bfloat16 on a processor that has it")
      ->check(CLI::IsMember({"auto", "float32", "bfloat16"}));
  command.add_option("--checkpoint-every", o.run.checkpoint_every, "Steps between saves")
      ->check(CLI::PositiveNumber);
  command
      .add_option("--validation-places", o.validation_places,
                  "Validate on 5 times this many places")
      ->check(CLI::Range(2, 1000));
  command
      .add_option("--episodes", o.episode_count, "Simulated episodes, for the two score recipes")
      ->check(CLI::Range(1, 1'000'000));
  command.option_defaults()->always_capture_default(false);
}

void add_commands(CLI::App& app, Options& o) {
  CLI::App& training =
      add_command(app, "train", "Train a model on your sequences, or in simulated worlds",
                  "polarloc train monday/ tuesday/ --same-frame --from default --out runs/site",
                  [&o](int threads) { run_training(o, threads); });
  add_training_options(training, o);
  CLI::App& stages =
      add_command(app, "stages", "Draw each stage of a network as a scan rotates",
                  "polarloc stages scan.bin --out stages.html", [&o](int) { draw_stages(o); });
  stages.add_option("SCAN", o.scan)->required();
  stages.add_option("--model", o.from, "An .onnx file; by default the built-in model");
  stages.add_option("--out", o.run.output_directory, "An .html page, or its data as .json")
      ->required();
  stages.add_flag("--force", o.force, "Replace whatever --out names");
  for (CLI::App* command : {&training, &stages}) {
    command->add_option("--format", o.reading.format,
                        "Of .bin scans that are outside their data set's directories");
    command->add_option("--up", o.up, "X,Y,Z against gravity in the scans' frame, if not +z")
        ->delimiter(',')
        ->expected(3)
        ->allow_extra_args(false);
    command->add_flag("--indoor", o.indoor, "Work at the scale of rooms and aisles");
  }
}

}  // namespace
}  // namespace polarloc::cli

int main(int argc, char** argv) {
#ifdef __GLIBC__
  // Every step needs the same large tensors again. Returning them to the system costs a sixth of
  // the time.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
#endif
  polarloc::cli::Options options;
  return polarloc::cli::run(argc, argv,
                            [&](CLI::App& app) { polarloc::cli::add_commands(app, options); });
}
