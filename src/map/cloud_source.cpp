#include <tbb/task_arena.h>

#include "cloud/viewpoint_selection.hpp"
#include "core/digest.hpp"
#include "core/errors.hpp"
#include "descriptor/runner.hpp"
#include "io/trajectory.hpp"
#include "map/place_source.hpp"
#include "preprocess/point_kernels.hpp"

namespace polarloc {
namespace {

/// The spacing of the places along a trajectory, at scale 1.
constexpr double kRenderSpacingMetres = 2;

struct RenderedPlaces {
  std::vector<Place> places;
  std::function<Description(std::size_t)> describe;
};

RenderedPlaces render_along_trajectory(const MergedCloudInput& input, const Model& model,
                                       float scale) {
  const Trajectory trajectory = read_trajectory(input.trajectory);
  const MergedCloud cloud = load_merged_cloud(input, scale);
  std::vector<Place> places;
  std::vector<Eigen::Isometry3d> poses;
  for (std::size_t row = 0, previous = 0; row < trajectory.poses.size(); ++row) {
    const Eigen::Isometry3d& pose = trajectory.poses[row];
    const double step = (pose.translation() - trajectory.poses[previous].translation()).norm();
    if (row > 0 && step < kRenderSpacingMetres / scale) continue;
    previous = row;
    Place& place = places.emplace_back(std::ssize(poses), fmt::format("pose {}", row));
    place.T_world_sensor =
        poses.emplace_back(pose * input.T_body_sensor.value_or(Eigen::Isometry3d::Identity()));
    if (!trajectory.times.empty()) place.time = trajectory.times[row];
  }
  const auto describe = [=](std::size_t i) {
    const Eigen::Isometry3d T_cloud_sensor = cloud.T_world_cloud.inverse() * poses[i];
    const Eigen::Matrix3f rotation = T_cloud_sensor.linear().transpose().cast<float>();
    const Scan scan = transform_scan(
        Eigen::Affine3f(rotation / scale),
        cloud.renderer->render_scan(cloud.key, scale * T_cloud_sensor.translation()));
    if (scan.empty()) {
      throw_error("{}: has no points near place {}; are the poses in its frame?",
                  input.cloud.string(), i);
    }
    return model.describe(scan, {.up = rotation.col(2), .indoor = scale > 1});
  };
  return {places, describe};
}

Description describe_viewpoint(const Viewpoint& viewpoint, const CloudRenderer& renderer,
                               const Model::Runner& runner) {
  Geometry geometry = renderer.render_geometry(viewpoint);
  Features features = runner.run(create_geometry_grid(runner.get_grid(), geometry));
  const Eigen::Vector3d& position = viewpoint.position;
  const std::string digest = compute_digest(
      fmt::format("{} {} {} {}", viewpoint.cloud_key, position.x(), position.y(), position.z()));
  return Description(std::make_shared<Description::Data>(
      Description::Data{.model = runner.get_fingerprint(),
                        .geometry = std::move(geometry),
                        .features = std::move(features),
                        .content_hash = std::stoull(digest, nullptr, 16),
                        .viewpoint = std::make_shared<Viewpoint>(viewpoint)}));
}

RenderedPlaces render_over_surfaces(const MergedCloudInput& input, const Model& model,
                                    float scale) {
  if (input.T_body_sensor)
    throw_error("{}: an extrinsic applies only to `poses`", input.cloud.string());
  if (model.runner().get_grid().kind == GridKind::kDhi) {
    throw_error("{}: that model reads density and intensity, so it needs `poses` to render along",
                input.cloud.string());
  }
  const MergedCloud cloud = load_merged_cloud(input, scale);
  const std::vector<Eigen::Vector3d> positions = select_viewpoints(cloud);
  if (positions.empty()) {
    throw_error(
        "{}: has no ground or floor where a sensor could be. It must be in metres; give `up` if "
        "that is not +z, or `poses` to render places along",
        input.cloud.string());
  }
  std::vector<Place> places;
  places.reserve(positions.size());
  for (const Eigen::Vector3d& position : positions) {
    places.push_back(
        {.id = std::ssize(places),
         .name = fmt::format("viewpoint {}", places.size()),
         .T_world_sensor = cloud.T_world_cloud * Eigen::Translation3d(position / scale)});
  }
  const auto describe = [=](std::size_t i) {
    return describe_viewpoint({cloud.key, positions[i], scale, cloud.renderer}, *cloud.renderer,
                              model.runner());
  };
  return {places, describe};
}

}  // namespace

PlaceSource open_cloud_source(const MergedCloudInput& input, const Model& model,
                              const BuildOptions& options) {
  const float scale = options.pipeline.indoor ? kIndoorScale : 1;
  RenderedPlaces rendered;
  const int thread_count = options.pipeline.thread_count;
  tbb::task_arena(thread_count > 0 ? thread_count : int{tbb::task_arena::automatic}).execute([&] {
    rendered = (input.trajectory.empty() ? render_over_surfaces : render_along_trajectory)(
        input, model, scale);
  });
  return {create_input_session(input.cloud, rendered.places, options), rendered.places,
          ScanPipeline(std::vector<Stamp>(rendered.places.size()), model, rendered.describe,
                       options.pipeline)};
}

}  // namespace polarloc
