#include "scale.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <ctime>

#include "core/errors.hpp"
#include "core/median.hpp"
#include "core/parallel.hpp"
#include "core/random.hpp"
#include "core/timing.hpp"
#include "descriptor/description.hpp"
#include "eval/outcome.hpp"
#include "polarloc/loop_detector.hpp"
#include "polarloc/map.hpp"
#include "progress.hpp"
#include "sim/sequence.hpp"

namespace polarloc::bench {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kPlacesPerWorld = 2'000;
/// One world of each kind is queried. As many others are the source of the distractors.
constexpr std::size_t kQueriedWorldCount = sim::kStreetKindCount;
constexpr std::size_t kMinPlaceCount = kQueriedWorldCount * kPlacesPerWorld;
constexpr std::size_t kQueriesPerWorld = 100;
/// Simulated descriptors in each distractor's. Two would repeat within a million places.
constexpr int kMixedDescriptorCount = 3;
constexpr float kSpacingMetres = 2;
constexpr double kWorldSeparationMetres = 10'000;
constexpr std::chrono::milliseconds kScanPeriod{50};

using Entries = std::vector<Map::Entry>;

/// Processor time does not depend on the machine's other load. Wall time includes disk reads.
enum class Clock : std::uint8_t { kProcessor, kWall };

/// `measure_milliseconds` by either clock.
template <typename Work>
auto measure_by_clock(Clock clock, double& milliseconds, const Work& work) {
  if (clock == Clock::kWall) return measure_milliseconds(milliseconds, work);
  const std::clock_t start = std::clock();
  auto result = work();
  milliseconds += 1000 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  return result;
}

/// A sequence of `kPlacesPerWorld` scans with 16 beams. A `session` above 0 is reversed.
class SimulatedSite {
 public:
  SimulatedSite(std::size_t world_index, std::uint64_t session)
      : origin_(kWorldSeparationMetres * static_cast<double>(world_index), 0, 0),
        world_(sim::make_world(static_cast<sim::WorldKind>(world_index % sim::kStreetKindCount),
                               world_index, 6)),
        sequence_(world_, {.seed = session},
                  {.seed = world_index,
                   .length = 1.1F * kPlacesPerWorld * kSpacingMetres,
                   .spacing = kSpacingMetres,
                   .reversed = session > 0},
                  {.beams = 16, .columns = 360, .lowest = -15 * kDegree, .highest = 15 * kDegree}) {
  }

  [[nodiscard]] Map::Entry create_entry(const Model& model, std::size_t i) const {
    return {{.T_world_sensor = origin_ * sequence_.pose(i).cast<double>()},
            model.describe(sequence_.scan(i))};
  }

 private:
  Eigen::Translation3d origin_;
  sim::World world_;
  sim::Sequence sequence_;
};

/// Adds the routes that `file` lacks. Returns the seconds spent in `Map::add`, if there were any.
std::optional<double> grow_map(const fs::path& file, const Model& model, std::size_t place_count,
                               const std::function<Entries(std::size_t)>& create_route) {
  Map map = exists(file) ? Map::open(file, Map::Access::kAppend) : Map::create(file, model);
  std::optional<double> seconds;
  cli::Progress progress(file.filename(), place_count);
  while (map.size() < place_count) {
    Entries entries = create_route(map.size() / kPlacesPerWorld);
    for (auto id = static_cast<std::int64_t>(map.size()); Map::Entry& entry : entries)
      entry.place.id = id++;
    double milliseconds = 0;
    progress.update(measure_by_clock(Clock::kProcessor, milliseconds,
                                     [&] { return map.add(entries), map.size(); }));
    seconds = seconds.value_or(0) + milliseconds / 1000;
  }
  return seconds;
}

Entries simulate_route(const Model& model, std::size_t world_index) {
  const SimulatedSite site(world_index, 0);
  Entries entries;
  for_each_ordered(
      kPlacesPerWorld, [&](std::size_t i) { return site.create_entry(model, i); },
      [&](std::size_t /*index*/, const Map::Entry& entry) { entries.push_back(entry); });
  return entries;
}

Entries load_route(const Map& simulated, std::size_t world_index) {
  Entries entries;
  for (std::size_t i = 0; i < kPlacesPerWorld; ++i) {
    entries.push_back(simulated.entry(static_cast<std::int64_t>(world_index * kPlacesPerWorld + i),
                                      simulated.model()));
  }
  return entries;
}

/// A copy of a route that is not queried, with other poses and descriptors. A descriptor mixes the
/// route's own at several offsets, with weights that preserve their mean and covariance.
Entries create_distractor_route(const Map& simulated, std::size_t route_index) {
  Entries entries = load_route(simulated, kQueriedWorldCount + route_index % kQueriedWorldCount);
  const Eigen::Index count = std::ssize(entries);
  Eigen::MatrixXf descriptors(std::ssize(entries[0].description.descriptor()), count);
  for (Eigen::Index i = 0; i < count; ++i)
    std::ranges::copy(entries[i].description.descriptor(), descriptors.col(i).begin());
  const Eigen::VectorXf mean = descriptors.rowwise().mean();
  descriptors.colwise() -= mean;
  Random random(route_index);
  std::array<int, kMixedDescriptorCount> offsets{};
  for (int& offset : offsets) offset = random.uniform_index(count);
  const Eigen::Translation3d origin(0, kWorldSeparationMetres * static_cast<double>(route_index),
                                    0);
  for (Eigen::Index i = 0; auto& [place, description] : entries) {
    Eigen::VectorXf mixed = mean;
    for (const int offset : offsets)
      mixed += descriptors.col((i + offset) % count) / std::sqrt(float{kMixedDescriptorCount});
    mixed.normalize();
    auto data = std::make_shared<Description::Data>(description.data());
    data->features.descriptor.assign(mixed.begin(), mixed.end());
    description = Description(std::move(data));
    place.T_world_sensor = origin * place.T_world_sensor.value_or(Eigen::Isometry3d::Identity());
    ++i;
  }
  return entries;
}

/// From the middle of each queried route, which is mapped, in the reverse direction.
Entries create_revisit_queries(const Model& model) {
  Entries queries;
  for (std::size_t world_index = 0; world_index < kQueriedWorldCount; ++world_index) {
    const SimulatedSite site(world_index, 1);
    for (std::size_t i = 0; i < kQueriesPerWorld; ++i) {
      queries.push_back(site.create_entry(
          model, kPlacesPerWorld / 4 + i * kPlacesPerWorld / 2 / kQueriesPerWorld));
    }
  }
  return queries;
}

struct QueryStatistics {
  double opening_milliseconds = 0;
  Entries missed_queries;
  std::size_t false_match_count = 0;
  std::vector<double> milliseconds;
};

QueryStatistics run_queries(const fs::path& file, const Entries& queries, Clock clock,
                            const QueryOptions& options = {}) {
  QueryStatistics statistics;
  const Map map =
      measure_by_clock(clock, statistics.opening_milliseconds, [&] { return Map::open(file); });
  for (const Map::Entry& query : queries) {
    const Match match = measure_by_clock(clock, statistics.milliseconds.emplace_back(),
                                         [&] { return map.locate(query.description, options); });
    bool is_correct = false;
    if (match.accepted() && match.best && match.best->place.T_world_sensor &&
        query.place.T_world_sensor) {
      const double error_metres =
          (*match.best->place.T_world_sensor * match.best->T_match_query.translation() -
           query.place.T_world_sensor->translation())
              .norm();
      is_correct = error_metres < eval::kCorrectMetres;
      statistics.false_match_count += error_metres > eval::kFalseMetres ? 1 : 0;
    }
    if (!is_correct) statistics.missed_queries.push_back(query);
  }
  return statistics;
}

double get_peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

void drop_from_cache(const fs::path& file) {
  const int descriptor = open(file.c_str(), O_RDONLY);
  if (posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED) != 0)
    throw_error("{}: cannot be dropped from the system's cache", file.string());
  close(descriptor);
}

void measure_map(const fs::path& file, const Map& simulated, const Entries& queries,
                 std::size_t place_count) {
  // The queried routes are added at even intervals, since the order affects the search graph.
  const std::size_t stride = place_count / kMinPlaceCount;
  const std::optional<double> add_seconds =
      grow_map(file, simulated.model(), place_count, [&](std::size_t route_index) {
        return route_index % stride == stride / 2 ? load_route(simulated, route_index / stride)
                                                  : create_distractor_route(simulated, route_index);
      });
  drop_from_cache(file);
  const QueryStatistics uncached = run_queries(file, queries, Clock::kWall);
  const QueryStatistics cached = run_queries(file, queries, Clock::kProcessor);
  const double peak_megabytes = get_peak_megabytes();
  // A rough position makes the search exact, and this radius excludes no place. Only the missed
  // queries are repeated, which gives an upper bound on the recall of exact search.
  const QueryStatistics exact = run_queries(file, cached.missed_queries, Clock::kProcessor,
                                            {.near = Eigen::Vector2d::Zero(), .radius = 1e12});
  const auto compute_recall = [&](const QueryStatistics& statistics) {
    return 1 - static_cast<double>(statistics.missed_queries.size()) /
                   static_cast<double>(queries.size());
  };
  const auto bytes = static_cast<double>(file_size(file));
  fmt::print(
      "| {} | {} | {:.2f} | {:.2f} | {:.2f} | {:.2f} | {:.2f} | {:.3f} | {:.3f} | {} | {:.0f} "
      "| {:.0f} | {:.1f} |\n",
      place_count, add_seconds ? fmt::format("{:.0f}", *add_seconds) : "",
      cached.opening_milliseconds / 1000, uncached.opening_milliseconds / 1000,
      median(cached.milliseconds), median(uncached.milliseconds),
      quantile(cached.milliseconds, 0.99), compute_recall(cached), compute_recall(exact),
      cached.false_match_count, peak_megabytes, bytes / 1e6,
      bytes / 1e3 / static_cast<double>(place_count));
  std::fflush(stdout);
}

void measure_loops(const Map& scans) {
  LoopDetector detector(scans.model());
  std::vector<double> query_times(scans.size());
  std::vector<double> add_times(query_times.size());
  for (std::int64_t i = 0; i < std::ssize(query_times); ++i) {
    const Description scan = scans.entry(i, scans.model()).description;
    const Stamp stamp{i * kScanPeriod};
    measure_by_clock(Clock::kProcessor, query_times[i],
                     [&] { return detector.query(stamp, scan); });
    measure_by_clock(Clock::kProcessor, add_times[i],
                     [&] { return detector.add(i, stamp, scan), detector.size(); });
  }
  fmt::print(
      "\n| Loop detector, scans | Query: median ms | Longest | Add: median ms | Longest "
      "|\n|---|--:|--:|--:|--:|\n");
  for (std::ptrdiff_t step = std::ssize(query_times) / 4, first = 0; first < 4 * step;
       first += step) {
    const auto format_columns = [&](const std::vector<double>& all) {
      const std::vector times(all.begin() + first, all.begin() + first + step);
      return fmt::format("{:.2f} | {:.1f}", median(times), std::ranges::max(times));
    };
    fmt::print("| {} to {} | {} | {} |\n", first, first + step, format_columns(query_times),
               format_columns(add_times));
  }
}

}  // namespace

void measure_scale(const Model& model, const fs::path& directory, std::size_t max_place_count) {
  create_directories(directory);
  grow_map(directory / "simulated.map", model, 2 * kMinPlaceCount,
           [&](std::size_t world_index) { return simulate_route(model, world_index); });
  const Map simulated = Map::open(directory / "simulated.map");
  const Entries queries = create_revisit_queries(simulated.model());
  fmt::print(
      "| Places | Adding: s | Opening: s | Uncached | Query: median ms | Uncached | 99 % | Recall "
      "| With exact search | False | Peak memory: MB | File: MB | KB a place |\n"
      "|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n");
  for (std::size_t size = kMinPlaceCount; size <= max_place_count; size *= 10)
    measure_map(directory / fmt::format("{}.map", size), simulated, queries, size);
  std::fflush(stdout);
  measure_loops(simulated);
}

}  // namespace polarloc::bench
