#include "polarloc/model.hpp"

#include "core/embed.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "descriptor/content_hash.hpp"
#include "descriptor/providers.hpp"
#include "descriptor/runner.hpp"
#include "preprocess/diagnose.hpp"

POLARLOC_EMBED(get_builtin_model_bytes, "models/default-int8.onnx")

namespace polarloc {
namespace {

Cloud scale_points(Cloud cloud, float factor) {
  for (Eigen::Vector3f& point : cloud) point *= factor;
  return cloud;
}

}  // namespace

std::span<const float> Description::descriptor() const { return data_->features.descriptor; }

bool Description::is_radar() const { return data_->radar.has_value(); }

Eigen::Isometry3d Description::T_ground_sensor() const {
  Eigen::Isometry3d pose = data_->geometry.T_ground_sensor.cast<double>();
  pose.translation() /= data_->geometry.scale;
  return pose;
}

std::vector<Eigen::Vector3f> Description::points() const {
  return scale_points(data_->geometry.non_ground, 1 / data_->geometry.scale);
}

std::vector<Eigen::Vector3f> Description::ground_points() const {
  return scale_points(data_->geometry.ground, 1 / data_->geometry.scale);
}

bool Model::is_compatible_with(const Model& other) const {
  return runner_->get_fingerprint() == other.runner_->get_fingerprint();
}

Model Model::shipped() { return from_onnx(std::string(get_builtin_model_bytes())); }

Model Model::load(const std::filesystem::path& file) {
  return with_path_context(file, [&] { return from_onnx(read_file(file, kMaxModelBytes)); });
}

Model Model::from_onnx(std::string bytes) {
  auto runner = std::make_shared<Runner>(std::move(bytes));
  // LiDAR scans go through a radar model's LiDAR branch.
  if (std::string branch = runner->read_lidar_branch(); !branch.empty())
    runner = std::make_shared<Runner>(std::move(branch));
  return Model(std::move(runner));
}

std::vector<std::string> Model::providers() { return list_providers(); }

Model Model::on(const std::string& provider) const {
  if (provider == runner_->get_provider()) return *this;
  return Model(std::make_shared<Runner>(onnx(), provider));
}

Description Model::describe(const ScanView& scan, const ScanOptions& options) const {
  if (scan.size == 0 || scan.data == nullptr) throw_error("the scan is empty");
  if (scan.stride < 3 * sizeof(float) ||
      scan.intensity_offset.value_or(0) > scan.stride - sizeof(float)) {
    throw_error("a stride of {} bytes leaves no room for the scan's fields", scan.stride);
  }
  if (!std::isnormal(options.up.norm())) throw_error("up must be a direction, such as 0,0,-1");
  if (!std::isnormal(options.forward.norm()))
    throw_error("forward must be a direction, such as -1,0,0");
  check_units(scan);
  check_not_planar(scan);

  PreprocessedScan preprocessed = preprocess_scan(runner_->get_grid(), scan, options);
  return Description(std::make_shared<Description::Data>(
      Description::Data{.model = runner_->get_fingerprint(),
                        .geometry = std::move(preprocessed.geometry),
                        .features = runner_->run(preprocessed.grid),
                        .content_hash = compute_content_hash(scan)}));
}

const std::string& Model::onnx() const { return runner_->get_onnx(); }

const std::string& Model::recipe() const { return runner_->get_recipe(); }

}  // namespace polarloc
