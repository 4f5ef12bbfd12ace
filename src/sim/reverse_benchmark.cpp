#include "sim/reverse_benchmark.hpp"

#include "sim/scenery.hpp"

namespace polarloc::sim {
namespace {

constexpr std::uint64_t kRandomStream = 7;
constexpr float kBenchmarkMargin = 110;
/// Scenery is chosen afresh for each stretch of about this length.
constexpr float kStretch = 100;

/// A winding loop of this length about the origin, a point for about every metre.
std::vector<Eigen::Vector2f> make_circuit(float length, float winding, Random& random) {
  std::vector<Eigen::Vector3f> waves;
  for (const float lobes : {2.F, 3.F, 5.F, 8.F, 13.F}) {
    waves.emplace_back(lobes, winding * random.uniform(0.5F, 1) / lobes,
                       random.uniform_symmetric(kPi));
  }
  std::vector<Eigen::Vector2f> line(static_cast<std::size_t>(length) + 1);
  float around = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const float angle = kTwoPi * static_cast<float>(i) / static_cast<float>(line.size() - 1);
    float radius = 1;
    for (const Eigen::Vector3f& wave : waves)
      radius += wave.y() * std::sin(wave.x() * angle + wave.z());
    line[i] = radius * make_direction(angle);
    if (i > 0) around += (line[i] - line[i - 1]).norm();
  }
  for (Eigen::Vector2f& point : line) point *= length / around;
  return line;
}

/// Adds the circuit beyond the existing roads, on the diagonal. Returns its first junction.
int add_circuit(World& world, std::vector<Eigen::Vector2f> line, float half_width) {
  Eigen::AlignedBox2f box;
  for (const Eigen::Vector2f& point : line) box.extend(point);
  const Eigen::Vector2f shift =
      Eigen::Vector2f::Constant(std::max(kBenchmarkMargin, world.size - kBenchmarkMargin)) -
      box.min();
  for (Eigen::Vector2f& point : line) point += shift;
  world.size = (box.max() + shift).maxCoeff() + kBenchmarkMargin;

  const auto first = static_cast<int>(world.roads.size());
  const std::ptrdiff_t steps = std::ssize(line) - 1;
  const int count = std::max(3, static_cast<int>(static_cast<float>(steps) / kStretch));
  for (int i = 0; i < count; ++i) {
    world.roads.push_back(
        {{first + i, first + (i + 1) % count},
         {line.begin() + i * steps / count, line.begin() + (i + 1) * steps / count + 1},
         half_width});
  }
  return first;
}

}  // namespace

ReverseBenchmark::ReverseBenchmark(std::uint32_t seed, float length, float spacing) {
  Random random = Random(seed).fork(kRandomStream);
  world = make_terrain(WorldKind::kOffRoad, random);
  const auto add = [&](const std::string& name, float winding, float half_width, float lane) {
    Route route{.length = length,
                .spacing = spacing,
                .lane = lane,
                .start = add_circuit(world, make_circuit(length, winding, random), half_width)};
    laps.push_back({name + "-out", {.seed = 0}, route});
    route.reversed = true;
    laps.push_back({name + "-back", {.seed = 1}, route});
  };
  add("paved", 0.25F, 4, 1.75F);
  add("dirt", 0.45F, 2.4F, 0.5F);
  add_scenery(world, WorldKind::kOffRoad, random);
}

}  // namespace polarloc::sim
