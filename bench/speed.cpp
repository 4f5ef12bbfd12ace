#include "speed.hpp"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "core/embed.hpp"
#include "core/files.hpp"
#include "core/median.hpp"
#include "core/timing.hpp"
#include "descriptor/runner.hpp"
#include "io/radar_image.hpp"
#include "map/map_query.hpp"
#include "polarloc/sequence.hpp"
#include "preprocess/diagnose.hpp"
#include "progress.hpp"
#include "sim/sequence.hpp"

POLARLOC_EMBED(get_refe_bytes, "models/refe.onnx")

namespace polarloc::bench {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMinQueryCount = 200;
/// The stages are interleaved this many times, so that a change of load affects them equally.
constexpr std::size_t kRoundCount = 10;

/// Milliseconds under each label, in order of first use.
class Stopwatch {
 public:
  template <typename Work>
  auto measure_work(const std::string& label, const Work& work) {
    double milliseconds = 0;
    auto result = measure_milliseconds(milliseconds, work);
    record_time(label, milliseconds);
    return result;
  }

  void record_time(const std::string& label, double milliseconds) {
    if (!times_.contains(label)) labels_.push_back(label);
    times_[label].push_back(milliseconds);
    lap_ms_ += milliseconds;
  }

  /// What was recorded since the last call.
  double take_lap_ms() { return std::exchange(lap_ms_, 0); }

  void print_table() const {
    fmt::print("{:<36}{:>6}{:>11}{:>9}\n", "", "runs", "median ms", "99 % ms");
    for (const std::string& label : labels_) {
      const std::vector<double>& times = times_.at(label);
      fmt::print("{:<36}{:>6}{:>11.2f}{:>9.2f}\n", label, times.size(), median(times),
                 quantile(times, 0.99));
    }
  }

 private:
  std::vector<std::string> labels_;
  std::map<std::string, std::vector<double>> times_;
  double lap_ms_ = 0;
};

/// Scans to map, and files to locate.
struct Workload {
  std::string title;
  std::size_t place_count;
  std::vector<fs::path> queries;
  std::function<Scan(std::size_t)> read_place;
  std::function<std::optional<Eigen::Isometry3d>(std::size_t)> get_pose = [](std::size_t) {
    return std::nullopt;
  };

  std::function<RadarScan(std::size_t, RadarKind)> simulate_radar = {};
};

/// Every fifth query revisits the map. The others are from another world of the same kind.
Workload create_simulated_workload(const fs::path& scratch) {
  struct Worlds {
    sim::Lidar lidar{.columns = 2000};
    sim::World mapped_world = sim::make_world(sim::WorldKind::kSuburb, 1);
    sim::World unmapped_world = sim::make_world(sim::WorldKind::kSuburb, 2);
    sim::Sequence mapped{mapped_world, {}, {}, lidar};
    sim::Sequence revisit{mapped_world, {.seed = 1}, {.spacing = 5, .reversed = true}, lidar};
    sim::Sequence unmapped{unmapped_world, {}, {.spacing = 5}, lidar};
  };
  const auto worlds = std::make_shared<Worlds>();
  std::vector<fs::path> queries;
  for (std::size_t i = 0; i < std::min(worlds->revisit.size(), worlds->unmapped.size()); ++i) {
    const Scan scan = (i % 5 == 0 ? worlds->revisit : worlds->unmapped).scan(i);
    write_file(queries.emplace_back(scratch / fmt::format("{}.bin", i)),
               {reinterpret_cast<const char*>(scan.data()), scan.size() * sizeof(Point)});
  }
  return {.title = "simulated 64-beam scans, a fifth of them revisits",
          .place_count = worlds->mapped.size(),
          .queries = queries,
          .read_place = [worlds](std::size_t i) { return worlds->mapped.scan(i); },
          .get_pose = [worlds](std::size_t i) { return worlds->mapped.pose(i).cast<double>(); },
          .simulate_radar =
              [worlds](std::size_t i, RadarKind kind) {
                sim::Radar radar = sim::make_typical_radar(kind);
                radar.metres_per_bin = kMulranMetresPerBin;
                return worlds->revisit.scan(i, radar);
              }};
}

/// The first three quarters are mapped, and the others are located, repeatedly if they are few.
Workload create_recorded_workload(const fs::path& directory) {
  const std::vector<fs::path> files = read_sequence(directory).scans;
  const std::size_t place_count = files.size() * 3 / 4;
  const std::size_t query_count = files.size() - place_count;
  std::vector<fs::path> queries(std::max(query_count, kMinQueryCount));
  for (std::size_t i = 0; i < queries.size(); ++i)
    queries[i] = files[place_count + i % query_count];
  return {.title = fmt::format("the last {} scans of {}", query_count, directory.string()),
          .place_count = place_count,
          .queries = queries,
          .read_place = [files](std::size_t i) { return read_scan(files[i]); }};
}

/// The steps of `Model::describe` and `Map::locate`, one at a time.
void time_stages(const PlaceDatabase& places, const fs::path& file, Stopwatch& watch) {
  const Model::Runner& runner = places.get_model().runner();
  const QueryOptions options;
  watch.take_lap_ms();
  const Scan scan = watch.measure_work("read the file", [&] { return read_scan(file); });
  const auto data = std::make_shared<Description::Data>();
  data->model = runner.get_fingerprint();
  data->geometry = watch.measure_work("preprocess", [&] {
    check_units(scan);
    return extract_geometry(scan);
  });
  const Grid grid = watch.measure_work(
      "polar grid", [&] { return create_polar_grid(runner.get_grid(), scan, data->geometry); });
  data->features = watch.measure_work("network", [&] { return runner.run(grid); });
  const std::vector<PlaceDatabase::RankedPlace> ranked =
      watch.measure_work("search and re-rank", [&] {
        return places.retrieve_candidates(Description(data), options, PlaceDatabase::kNoLimit);
      });
  watch.record_time("file to candidates", watch.take_lap_ms());
  const std::vector<RetrievedCandidate> candidates =
      watch.measure_work("load the geometry", [&] { return places.load_candidates(ranked); });
  watch.measure_work("verify", [&] { return verify_candidates(*data, candidates, {}); });
}

void time_match(const PlaceDatabase& places, const fs::path& file, Stopwatch& watch) {
  watch.take_lap_ms();
  const Match match = watch.measure_work("file to match", [&] {
    return find_hypotheses(places, places.get_model().describe(read_scan(file)), {}).decide(0.5)[0];
  });
  watch.record_time(match.accepted() ? "  when accepted" : "  when rejected", watch.take_lap_ms());
}

/// Every radar scan is a revisit, and is in memory.
void time_radars(const PlaceDatabase& places, const RadarModel& model, const Workload& work,
                 std::size_t round, Stopwatch& watch) {
  if (!work.simulate_radar ||
      model.lidar().runner().get_fingerprint() != places.get_model().runner().get_fingerprint())
    return;
  for (const RadarKind kind : {RadarKind::kScanning, RadarKind::k4d, RadarKind::kChip}) {
    const std::string name(
        std::array{"radar-scanning", "radar-4d", "radar-chip"}.at(std::to_underlying(kind)));
    std::vector<RadarScan> scans;
    for (std::size_t i = 4 * round; i < work.queries.size(); i += 4 * kRoundCount)
      scans.push_back(work.simulate_radar(i, kind));
    for (const RadarScan& scan : scans) {
      watch.measure_work(name + ": descriptor", [&] { return model.describe(scan); });
      watch.measure_work(name + ": match",
                         [&] { return find_hypotheses(places, model.describe(scan), {}); });
    }
  }
}

void time_refe(const Model& refe, std::span<const fs::path> files, Stopwatch& watch) {
  std::vector<Grid> grids;
  for (const fs::path& file : files) {
    const Scan scan = read_scan(file);
    grids.push_back(watch.measure_work(
        "the paper's grid", [&] { return create_dhi_grid(refe.runner().get_grid(), scan); }));
  }
  for (const Grid& grid : grids)
    watch.measure_work("the refe network", [&] { return refe.runner().run(grid); });
}

}  // namespace

void measure_speed(const Model& model, const fs::path& sequence) {
  const AtomicFile scratch(fs::temp_directory_path() / "polarloc-bench");
  create_directory(scratch.path());
  const Workload work = sequence.empty() ? create_simulated_workload(scratch.path())
                                         : create_recorded_workload(sequence);
  const fs::path map = scratch.path() / "bench.map";
  create_new_file(map);
  PlaceDatabase places(std::make_unique<Store>(map, model.onnx()), model);
  {
    cli::Progress progress("bench", work.place_count);
    for (std::size_t i = 0; i < work.place_count; ++i) {
      places.add(std::array{
          Map::Entry{{.id = static_cast<std::int64_t>(i), .T_world_sensor = work.get_pose(i)},
                     model.describe(work.read_place(i))}});
      progress.update(i);
    }
  }
  places.grow_search_graph(PlaceDatabase::kNoLimit, work.place_count);
  Stopwatch watch;
  const RadarModel radar = RadarModel::shipped();
  const Model refe = Model::from_onnx(std::string(get_refe_bytes()));
  const std::size_t round_size = work.queries.size() / kRoundCount;
  for (std::size_t round = 0; round < kRoundCount; ++round) {
    const std::span files = std::span(work.queries).subspan(round * round_size, round_size);
    for (const fs::path& file : files) time_stages(places, file, watch);
    // Different files, so that their places are not in the processor's cache.
    for (const fs::path& file :
         std::span(work.queries).last((round + 1) * round_size).first(round_size))
      time_match(places, file, watch);
    time_radars(places, radar, work, round, watch);
    time_refe(refe, files.first(std::min(round_size, kMinQueryCount / kRoundCount)), watch);
  }
  fmt::print("One thread; {}; {} points in the first; {} places\n", work.title,
             read_scan(work.queries[0]).size(), work.place_count);
  watch.print_table();
}

}  // namespace polarloc::bench
