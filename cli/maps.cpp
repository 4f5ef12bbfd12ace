#include <fmt/format.h>

#include <charconv>

#include "front.hpp"
#include "input.hpp"
#include "mapping.hpp"
#include "outputs.hpp"
#include "polarloc/error.hpp"
#include "polarloc/inspect.hpp"
#include "polarloc/map_builder.hpp"
#include "progress.hpp"

namespace polarloc::cli {
namespace {

namespace fs = std::filesystem;

/// Shows a build's progress, and stops it between two commits when a signal arrives.
class BuildMonitor {
 public:
  void update(const BuildProgress& progress, const std::string& error) {
    if (!signal_deferral_) signal_deferral_.emplace();
    if (SignalDeferral::is_signal_pending()) throw Error("interrupted");
    if (!bar_) bar_.emplace("map", progress.total_count);
    if (!error.empty()) bar_->print_line("polarloc: " + translate_option_names(error));
    if (progress.existing_count > 0 && !std::exchange(has_reported_existing_, true))
      bar_->print_line("Skipping the scans that are in the map already");
    bar_->update(progress.added_count + progress.existing_count + progress.failed_count);
  }

 private:
  std::optional<SignalDeferral> signal_deferral_;
  std::optional<Progress> bar_;
  bool has_reported_existing_ = false;
};

bool is_cloud_input(const MapOptions& options) {
  return options.tiles || is_cloud_file(options.source);
}

/// If the input is a map, `input_map` holds it.
MapInput open_map_input(const MapOptions& options, std::optional<Map>& input_map) {
  const InputOptions& input = options.input;
  const ReaderOptions reader_options = create_reader_options(input);
  if (options.tiles && !is_directory(options.source))
    throw Error(
        fmt::format("{}: is not a directory, which --tiles needs", options.source.string()));
  if (is_cloud_input(options)) {
    if (!input.odometry.empty()) {
      throw Error(fmt::format("{}: is a merged cloud, to which --odometry does not apply",
                              options.source.string()));
    }
    MergedCloudInput cloud{options.source, input.poses, reader_options.T_body_sensor,
                           input.sequence.format};
    if (reader_options.up) cloud.up = reader_options.up->cast<double>();
    return cloud;
  }
  if (is_sequence(options.source)) return ScanReader(options.source, reader_options);
  const Map& map = input_map.emplace(Map::open(options.source));
  if (!input.poses.empty() || !input.odometry.empty() || !input.extrinsic.empty() ||
      !input.up.empty() || (options.describe.indoor && !map.indoor())) {
    throw Error(
        fmt::format("{}: is a map, whose scans were read already; only --model applies to it",
                    options.source.string()));
  }
  return std::cref(map);
}

BuildProgress build_output_map(const MapOptions& options) {
  const BuildOptions build_options{
      .pipeline = {.indoor = options.describe.indoor, .deskew = !options.describe.deskewed},
      .poses = options.input.poses,
      .provider = options.describe.provider,
      .force = options.force};
  std::optional<Map> input_map;
  const MapInput input = open_map_input(options, input_map);
  std::vector<fs::path> inputs = list_input_files(options.input, options.describe);
  inputs.push_back(options.source);
  if (const auto* reader = std::get_if<ScanReader>(&input))
    inputs.append_range(list_sequence_paths(reader->get_sequence()));
  check_distinct_outputs({{"--out", options.out}}, inputs);
  // It outlives the output map, whose destructor may commit.
  BuildMonitor monitor;
  const BuildCallback callback = std::bind_front(&BuildMonitor::update, &monitor);
  if (!options.append)
    return build_map_file(options.out, input, load_model(options.describe), build_options,
                          callback);
  Map map = Map::open(options.out, Map::Access::kAppend);
  return build_map(map, input, build_options, callback);
}

/// "7", or "10-20".
std::pair<std::int64_t, std::int64_t> parse_id_range(std::string_view text) {
  const auto parse_id = [&](std::string_view digits) {
    while (digits.starts_with(' ')) digits.remove_prefix(1);
    while (digits.ends_with(' ')) digits.remove_suffix(1);
    std::int64_t id = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), id);
    if (error != std::errc() || end != digits.data() + digits.size())
      throw Error(fmt::format("--remove: {:?} is neither an id nor a range such as 10-20", text));
    return id;
  };
  const std::size_t dash = text.find('-', 1);
  const std::int64_t first = parse_id(text.substr(0, dash));
  return {first, dash == std::string_view::npos ? first : parse_id(text.substr(dash + 1))};
}

std::vector<std::int64_t> select_ids(const Map& map, const EditOptions& options) {
  const std::vector<Place> places = map.places();
  std::vector<std::int64_t> ids;
  for (const std::string& text : options.remove) {
    const auto [first, last] = parse_id_range(text);
    const std::size_t previous_count = ids.size();
    for (const Place& place : places) {
      if (place.id >= first && place.id <= last) ids.push_back(place.id);
    }
    if (ids.size() == previous_count)
      throw Error(fmt::format("{}: has no place with id {}", options.map.string(), text));
  }
  return ids;
}

}  // namespace

void run_map(const MapOptions& options) {
  const BuildProgress result = build_output_map(options);
  if (result.failed_count == result.total_count) throw Error("no scan could be used");
  if (options.append && result.first_id)
    fmt::print(stderr, "New ids begin at {}\n", *result.first_id);
  const std::string origin =
      is_cloud_input(options)
          ? "the cloud"
          : fmt::format("{} scans, of which {} have poses", result.total_count, result.posed_count);
  fmt::print(stderr, "{}: {} places added from {}\n", options.out.string(), result.added_count,
             origin);
  if (const auto warning = describe_pass_disagreement(Map::open(options.out)))
    fmt::print(stderr, "{}: {}\n", options.out.string(), *warning);
  if (result.failed_count > 0) {
    throw PartlyDone(
        fmt::format("{} of {} scans could not be used", result.failed_count, result.total_count));
  }
}

void run_edit(const EditOptions& options) {
  if (options.remove.empty() && options.remove_session.empty() && options.poses.empty())
    throw Error("give --poses or --remove, or --remove-session");
  Map map = Map::open(options.map, Map::Access::kAppend);
  std::optional<Eigen::Isometry3d> T_body_sensor;
  if (!options.extrinsic.empty()) T_body_sensor = read_extrinsic(options.extrinsic);
  const SignalDeferral signal_deferral;
  if (!options.poses.empty()) {
    const std::size_t changed_count = assign_trajectory(map, options.poses, T_body_sensor);
    fmt::print(stderr, "{}: {} of {} places have new poses\n", options.map.string(), changed_count,
               map.size());
  } else {
    if (options.remove.empty()) {
      remove_session(map, options.remove_session);
    } else {
      map.remove(select_ids(map, options));
    }
    fmt::print(stderr, "{}: {} places are left\n", options.map.string(), map.size());
  }
}

}  // namespace polarloc::cli
