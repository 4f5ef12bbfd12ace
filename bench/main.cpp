#include <CLI/CLI.hpp>

#include "front.hpp"
#include "radar.hpp"
#include "robustness.hpp"
#include "scale.hpp"
#include "speed.hpp"
#include "tracking.hpp"

int main(int argc, char** argv) {
  using namespace polarloc;
  std::filesystem::path sequence;
  std::filesystem::path model_file;
  std::filesystem::path scale;
  std::size_t places = 1'000'000;
  std::size_t radar_place_count = 50'000;
  bool robustness = false;
  bool radar = false;
  bool tracking = false;
  bench::RobustnessOptions options;
  const auto measure = [&](int /*threads*/) {
    if (radar) {
      bench::measure_radar(
          model_file.empty() ? RadarModel::shipped() : RadarModel::load(model_file), options,
          radar_place_count);
      return;
    }
    const Model model = model_file.empty() ? Model::shipped() : Model::load(model_file);
    if (robustness) {
      bench::measure_robustness(model, options);
    } else if (tracking) {
      bench::measure_tracking(model, options);
    } else if (!scale.empty()) {
      bench::measure_scale(model, scale, places);
    } else {
      bench::measure_speed(model, sequence);
    }
  };
  return cli::run(argc, argv, [&](CLI::App& app) {
    CLI::App& command =
        cli::add_command(app, "bench", "Time each stage on one thread, or measure robustness",
                         "polarloc bench drive/", measure);
    CLI::Option* const scans =
        command.add_option("SEQUENCE", sequence, "Scans to time; by default simulated ones");
    command.add_option("--model", model_file, "An .onnx file; by default the shipped model");
    command.add_flag("--robustness", robustness, "Score hard cases in simulated worlds")
        ->excludes(scans);
    command.add_flag("--radar", radar, "Score simulated radars and weather")
        ->excludes(scans)
        ->excludes("--robustness");
    CLI::Option* const large =
        command.add_option("--scale", scale, "Time large maps, which are kept in this directory")
            ->excludes(scans)
            ->excludes("--robustness")
            ->excludes("--radar");
    command.add_flag("--tracking", tracking, "Score the localizer in simulated worlds")
        ->excludes(scans, large)
        ->excludes("--robustness", "--radar");
    command.add_option("--places", places, "The largest of those maps")
        ->needs(large)
        ->check(CLI::IsMember({10'000, 100'000, 1'000'000}));
    command.add_option("--radar-places", radar_place_count, "The size of the map for --radar")
        ->needs("--radar")
        ->check(CLI::Range(0, 1'000'000));
    command.add_option("--case", options.only, "Only the cases with this in their name")
        ->excludes(scans);
    command.add_option("--seed", options.seed, "Chooses the worlds")->excludes(scans);
  });
}
