#include "input.hpp"

#include "core/errors.hpp"
#include "front.hpp"

namespace polarloc::cli {

namespace fs = std::filesystem;

bool is_sequence(const fs::path& path) { return is_directory(path) || is_bag(path); }

ReaderOptions create_reader_options(const InputOptions& options) {
  ReaderOptions reader{.sequence = options.sequence,
                       .radar = options.radar.get_kind(),
                       .radar_image = options.radar.get_image_options(),
                       .radar_calibration = options.radar_calibration,
                       .odometry = options.odometry,
                       .poses = options.poses,
                       .topic = options.topic,
                       .open_bag = options.open_bag,
                       .on_warning = [](const std::string& text) {
                         fmt::print(stderr, "polarloc: {}\n", translate_option_names(text));
                       }};
  if (!options.up.empty()) {
    reader.up = Eigen::Vector3f(options.up.data());
    if (!std::isnormal(reader.up->norm())) throw_error("--up must be a direction, such as 0,0,-1");
  }
  if (!options.scan_frame.empty()) reader.is_world_frame = options.scan_frame == "world";
  if (!options.extrinsic.empty()) reader.T_body_sensor = read_extrinsic(options.extrinsic);
  RadarCalibration& calibration = reader.radar_calibration;
  if (!options.radar_extrinsic.empty())
    calibration.T_lidar_radar = read_extrinsic(options.radar_extrinsic);
  if (!reader.radar &&
      (calibration.T_lidar_radar || calibration.height_metres || calibration.fov_degrees))
    throw_error("--radar-extrinsic, --radar-height and --radar-fov need a radar's --sensor");
  return reader;
}

ScanReader open_sequence(const fs::path& path, const ReaderOptions& options) {
  if (!is_sequence(path)) {
    throw_error("{}: {}; give a directory of scans or a bag", path.string(),
                exists(path) ? "is not a directory" : "does not exist");
  }
  return ScanReader(path, options);
}

std::vector<fs::path> list_input_files(const InputOptions& input, const DescribeOptions& describe) {
  return {input.odometry, input.poses, input.extrinsic, input.radar_extrinsic, describe.model};
}

Model load_model(const DescribeOptions& options) {
  return (options.model.empty() ? Model::shipped() : Model::load(options.model))
      .on(options.provider);
}

RadarModel load_radar_model(const InputOptions& input, const DescribeOptions& describe) {
  if (describe.indoor || !input.up.empty())
    throw_error("--indoor and --up are for LiDAR scans only");
  return (describe.model.empty() ? RadarModel::shipped() : RadarModel::load(describe.model))
      .on(describe.provider);
}

ScanPipeline create_lidar_pipeline(const ScanReader& reader, const Model& model,
                                   const DescribeOptions& describe) {
  return {reader, model, {.indoor = describe.indoor, .deskew = !describe.deskewed}};
}

ScanPipeline create_query_pipeline(const ScanReader& reader, const Map& map,
                                   const fs::path& map_file, const InputOptions& input,
                                   DescribeOptions describe) {
  if (!reader.get_radar_kind()) {
    if (!describe.model.empty())
      throw_error("--model is for radar; LiDAR scans are described by the map's own model");
    describe.indoor = map.indoor();
    return create_lidar_pipeline(reader, map.model().on(describe.provider), describe);
  }
  const RadarModel model = load_radar_model(input, describe);
  if (!map.indoor() && !map.model().is_compatible_with(model.lidar())) {
    fmt::print(stderr,
               "{0}: is described again for this radar model; to do that only once, use polarloc "
               "map {0} {1}--out NEW.map\n",
               map_file.string(),
               describe.model.empty() ? "" : "--model " + describe.model.string() + " ");
  }
  return {reader, model};
}

void warn_if_untimed(const ScanReader& reader, const fs::path& path) {
  if (reader.get_sequence().times.empty()) {
    fmt::print(stderr, "{}: has no times.txt, so its scans are taken to be 0.1 s apart\n",
               path.string());
  }
}

}  // namespace polarloc::cli
