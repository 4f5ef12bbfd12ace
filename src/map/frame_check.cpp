#include "map/frame_check.hpp"

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "descriptor/description.hpp"

namespace polarloc {
namespace {

/// The distance from which the verifier lets two poses compete, at scale 1.
constexpr double kMinDistinctMetres = 4;
constexpr double kMinDistinctRadians = 10 * kDegree;
/// More samples detect a smaller overlap, and each costs a query.
constexpr std::size_t kSampleCount = 128;
/// Fewer matches that agree on an offset could be perceptual aliasing.
constexpr std::size_t kMinConsensusCount = 3;

/// One scan's `T_world_sensor`, as the input gives it and as the map locates it.
struct PosePair {
  Eigen::Isometry3d given;
  Eigen::Isometry3d located;
  float scale;
};

std::vector<PosePair> locate_sample(const Map& map, const PlaceSource& source,
                                    std::span<const std::size_t> indices) {
  std::vector<PosePair> pairs;
  const auto locate = [&](FrameResult& result) {
    if (result.description) result.matches = {map.locate(*result.description)};
  };
  const auto collect = [&](const FrameResult& result) {
    if (!result.description || !result.matches[0].accepted()) return;
    const auto& given = source.places[indices[result.index]].T_world_sensor;
    const std::optional<Candidate>& best = result.matches[0].best;
    if (!given || !best || !best->place.T_world_sensor) return;
    pairs.push_back({*given, *best->place.T_world_sensor * best->T_match_query,
                     result.description->data().geometry.scale});
  };
  source.pipeline.select_frames(indices).run(collect, locate);
  return pairs;
}

}  // namespace

bool are_poses_distinct(const Eigen::Isometry3d& a, const Eigen::Isometry3d& b, float scale) {
  return (a.translation() - b.translation()).norm() > kMinDistinctMetres / scale ||
         Eigen::AngleAxisd(a.linear().transpose() * b.linear()).angle() > kMinDistinctRadians;
}

std::vector<std::size_t> sample_evenly(std::span<const std::size_t> indices, std::size_t count) {
  std::vector<std::size_t> sample(std::min(count, indices.size()));
  for (std::size_t i = 0; i < sample.size(); ++i)
    sample[i] = indices[i * indices.size() / sample.size()];
  return sample;
}

void check_world_frame(const Map& map, const PlaceSource& source) {
  std::vector<std::size_t> posed_indices;
  for (std::size_t i = 0; i < source.places.size(); ++i) {
    if (source.places[i].T_world_sensor) posed_indices.push_back(i);
  }
  if (map.size() == 0 || posed_indices.empty()) return;
  std::vector<PosePair> pairs =
      locate_sample(map, source, sample_evenly(posed_indices, kSampleCount));
  const std::size_t agreeing_count = std::erase_if(pairs, [](const PosePair& pair) {
    return !are_poses_distinct(pair.given, pair.located, pair.scale);
  });
  const std::size_t min_count =
      std::max(agreeing_count + 1, std::min(kMinConsensusCount, posed_indices.size()));
  for (const PosePair& pair : pairs) {
    const Eigen::Isometry3d T_map_input = pair.located * pair.given.inverse();
    const auto count = std::ranges::count_if(pairs, [&](const PosePair& other) {
      return !are_poses_distinct(T_map_input * other.given, other.located, other.scale);
    });
    if (std::cmp_less(count, min_count)) continue;
    throw_error(
        "{} sampled scans of {:?} match the map about {:.1f} m and {:.0f} degrees from their own "
        "poses, which seem to be in another world frame; nothing was added. Join the maps with "
        "polarloc merge, or use `force` if these are different places that look alike",
        count, source.session.name, (pair.located.translation() - pair.given.translation()).norm(),
        Eigen::AngleAxisd(T_map_input.linear()).angle() / kDegree);
  }
}

}  // namespace polarloc
