#include "polarloc/inspect.hpp"

#include "core/angles.hpp"
#include "core/errors.hpp"
#include "descriptor/description.hpp"
#include "descriptor/grid.hpp"
#include "descriptor/runner.hpp"
#include "io/scan_file.hpp"
#include "io/text.hpp"
#include "preprocess/diagnose.hpp"
#include "preprocess/ground_alignment.hpp"
#include "preprocess/point_kernels.hpp"

namespace polarloc {

FileKind detect_file_kind(const std::filesystem::path& file) {
  const std::string extension = to_lower_case(file.extension().string());
  if (extension == ".png") return FileKind::kImage;
  if (extension == ".onnx") return FileKind::kModel;
  return is_scan_file(file) ? FileKind::kScan : FileKind::kOther;
}

ScanSummary inspect_scan(const ScanView& scan, const Eigen::Vector3f& up) {
  if (!std::isnormal(up.norm()))
    throw_error("up must be a direction, got {},{},{}", up.x(), up.y(), up.z());
  const Geometry geometry = extract_geometry(
      transform_scan(Eigen::Affine3f(compute_upright_rotation(up.normalized())), scan));
  ScanSummary summary{
      .non_ground_point_count = geometry.non_ground.size(),
      .ground_point_count = geometry.ground.size(),
      .height_metres = geometry.T_ground_sensor.translation().z(),
      .tilt_degrees = std::acos(std::min(1.F, geometry.T_ground_sensor(2, 2))) / kDegree,
      .has_ceiling = geometry.has_ceiling};
  try {
    check_units(scan);
    check_not_planar(scan);
  } catch (const Error& error) {
    summary.unit_error = error.what();
  }
  return summary;
}

RadarSummary inspect_radar_scan(const RadarScan& scan) {
  validate_radar_scan(scan);
  const std::vector<Detection> detections = extract_detections(scan);
  const RadarView view = estimate_radar_view(scan, detections);
  return {detections.size(), 2 * view.fov.half_width / kDegree, view.rotation_direction < 0};
}

ModelSummary inspect_model(const Model& model) {
  return {to_json(model.runner().get_grid()),
          static_cast<std::size_t>(model.runner().get_descriptor_size())};
}

std::vector<float> render_polar_image(const Description& description, int ring_count,
                                      int sector_count, float range_metres) {
  const Geometry& geometry = description.data().geometry;
  return create_bands_grid(make_grid_spec("bands", ring_count, sector_count, range_metres),
                           geometry);
}

}  // namespace polarloc
