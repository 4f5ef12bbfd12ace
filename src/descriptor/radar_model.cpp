#include "core/embed.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "descriptor/radar_grid.hpp"
#include "descriptor/runner.hpp"

POLARLOC_EMBED(get_builtin_radar_model_bytes, "models/radar.onnx")

namespace polarloc {

RadarModel::RadarModel(std::string onnx)
    : radar_(std::make_shared<Model::Runner>(std::move(onnx))), lidar_([&] {
        std::string branch = radar_->read_lidar_branch();
        if (branch.empty()) throw_error("is a LiDAR model, with no radar branch");
        return Model::from_onnx(std::move(branch));
      }()) {
  const Model::Runner& lidar = lidar_.runner();
  if (radar_->get_grid().kind == GridKind::kDhi || radar_->get_grid() != lidar.get_grid() ||
      radar_->get_descriptor_size() != lidar.get_descriptor_size() ||
      radar_->get_azimuth_size() != lidar.get_azimuth_size()) {
    throw_error("its radar and LiDAR branches differ in grid or output size");
  }
}

RadarModel RadarModel::shipped() {
  return RadarModel(std::string(get_builtin_radar_model_bytes()));
}

RadarModel RadarModel::load(const std::filesystem::path& file) {
  return with_path_context(file, [&] { return RadarModel(read_file(file, kMaxModelBytes)); });
}

RadarModel RadarModel::on(const std::string& provider) const {
  RadarModel copy = *this;
  copy.lidar_ = lidar_.on(provider);
  if (provider != radar_->get_provider())
    copy.radar_ = std::make_shared<Model::Runner>(radar_->get_onnx(), provider);
  return copy;
}

Description RadarModel::describe(const RadarScan& scan) const {
  validate_radar_scan(scan);
  const std::vector<Detection> detections = extract_detections(scan);
  return Description(std::make_shared<Description::Data>(Description::Data{
      .model = lidar_.runner().get_fingerprint(),
      .geometry = create_radar_geometry(detections),
      .features = radar_->run(create_radar_grid(radar_->get_grid(), scan, detections)),
      .radar = estimate_radar_view(scan, detections),
      .lidar_branch = lidar_}));
}

}  // namespace polarloc
