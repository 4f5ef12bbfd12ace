#include "cloud/merged_cloud.hpp"

#include <ranges>

#include "cloud/cloud_orientation.hpp"
#include "core/angles.hpp"
#include "core/digest.hpp"
#include "core/errors.hpp"
#include "core/median.hpp"
#include "core/parallel.hpp"
#include "io/scan_directory.hpp"
#include "io/scan_file.hpp"
#include "preprocess/ground_alignment.hpp"

namespace polarloc {
namespace {

namespace fs = std::filesystem;

/// Each place is aligned with its own ground, so a smaller tilt is not worth reading the input
/// again.
constexpr double kMaxCloudTiltRadians = 5 * kDegree;
/// Points that are further from the cloud's origin in x or y are outliers.
constexpr double kMaxCloudRadiusMetres = 1e7;

using EncodedTiles = std::map<TileIndex, std::string>;

/// The median on each axis of a sample, rounded to metres.
Eigen::Vector3d estimate_cloud_centre(const Records& records) {
  constexpr std::size_t kSampleSize = 1001;
  Eigen::Vector3d centre(records.origin.data());
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<float> values(kSampleSize);
    for (std::size_t i = 0; i < kSampleSize; ++i)
      values[i] = Eigen::Vector3f(&records.points[i * records.points.size() / kSampleSize].x)[axis];
    centre[axis] += std::round(median(values));
  }
  return centre;
}

void add_to_tiles(const Records& records, const Eigen::Affine3d& T_cloud_world, bool has_intensity,
                  EncodedTiles& tiles) {
  const Eigen::Affine3d T_cloud_file =
      T_cloud_world * Eigen::Translation3d(Eigen::Vector3d(records.origin.data()));
  const auto get_position = [&](std::size_t i) -> Eigen::Vector3d {
    return T_cloud_file * Eigen::Vector3f(&records.points[i].x).cast<double>();
  };
  std::map<TileIndex, std::vector<std::uint32_t>> point_indices;
  auto current = point_indices.end();
  for (std::uint32_t i = 0; i < records.points.size(); ++i) {
    const Eigen::Vector3d position = get_position(i);
    if (!(position.head<2>().norm() < kMaxCloudRadiusMetres &&
          std::abs(position.z()) < kMaxTileHeightMetres))
      continue;
    const TileIndex index = TileIndex::create(position);
    if (current == point_indices.end() || current->first != index)
      current = point_indices.try_emplace(index).first;
    current->second.push_back(i);
  }

  std::vector<std::pair<TileIndex, std::string*>> outputs;
  outputs.reserve(point_indices.size());
  for (const TileIndex index : point_indices | std::views::keys)
    outputs.emplace_back(index, &tiles[index]);
  for_each_parallel(outputs.size(), [&](std::size_t tile) {
    const auto [index, bytes] = outputs[tile];
    Scan points = decode_tile(*bytes).points;
    for (const std::uint32_t i : std::as_const(point_indices).at(index)) {
      const Eigen::Vector3f point = (get_position(i) - index.get_corner()).cast<float>();
      points.push_back({point.x(), point.y(), point.z(), records.points[i].intensity});
    }
    *bytes = encode_tile(points, has_intensity);
  });
}

MergedCloud read_ground_aligned_cloud(const MergedCloudInput& input, const Eigen::Vector3d& up,
                                      float scale) {
  const Eigen::Quaterniond upright(compute_upright_rotation(up.cast<float>()).cast<double>());
  Eigen::Isometry3d T_world_cloud(upright.normalized().inverse());
  const auto tiles = std::make_shared<EncodedTiles>();
  for (const fs::path& file :
       is_directory(input.cloud) ? find_cloud_tiles(input.cloud) : std::vector{input.cloud}) {
    const Records records = read_merged_cloud(file, input.format);
    if (tiles->empty()) T_world_cloud.translation() = estimate_cloud_centre(records);
    with_path_context(file, [&] {
      add_to_tiles(records, Eigen::Scaling(double{scale}) * T_world_cloud.inverse(),
                   !input.trajectory.empty(), *tiles);
    });
  }

  std::string key;
  for (const auto& [index, bytes] : *tiles)
    key = compute_digest(fmt::format("{} {} {} {}", key, index.x, index.y, compute_digest(bytes)));
  const auto read_tile = [tiles](const std::string& /*cloud_key*/, TileIndex index) {
    const auto tile = tiles->find(index);
    return tile == tiles->end() ? std::string() : tile->second;
  };
  return {T_world_cloud, scale, key, *tiles | std::views::keys | std::ranges::to<std::vector>(),
          std::make_shared<CloudRenderer>(read_tile)};
}

}  // namespace

MergedCloud load_merged_cloud(const MergedCloudInput& input, float scale) {
  const Eigen::Vector3d up = input.up.value_or(Eigen::Vector3d::UnitZ());
  if (!std::isnormal(up.norm())) throw_error("`up` must be a direction, such as 0,0,-1");
  MergedCloud cloud = read_ground_aligned_cloud(input, up.normalized(), scale);
  if (const Eigen::Vector3d normal = estimate_ground_normal(cloud);
      normal.z() < std::cos(kMaxCloudTiltRadians)) {
    const Eigen::Vector3d world_normal = cloud.T_world_cloud.linear() * normal;
    cloud.renderer.reset();
    cloud = read_ground_aligned_cloud(input, world_normal, scale);
  }
  if (!input.up && is_upside_down(cloud)) {
    throw_error(
        "{}: has most of its points below the ground, so it seems to be upside down; give `up` as "
        "0,0,-1, or as 0,0,1 if it is not",
        input.cloud.string());
  }
  return cloud;
}

}  // namespace polarloc
