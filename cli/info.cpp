#include <nlohmann/json.hpp>

#include "core/errors.hpp"
#include "core/median.hpp"
#include "front.hpp"
#include "input.hpp"
#include "mapping.hpp"
#include "polarloc/inspect.hpp"

namespace polarloc::cli {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

double round_to_thousandths(double value) { return std::round(value * 1000) / 1000; }

const char* format_up(const Sequence& sequence) { return sequence.up.z() < 0 ? "-z" : "+z"; }

Json summarise_scan(const ScanReader& reader, std::size_t index) {
  const Sequence& sequence = reader.get_sequence();
  const Frame frame = reader.read_frame(index);
  const Scan& scan = frame.points;
  const Eigen::Map<const Eigen::Array4Xf> points(&scan.front().x, 4, std::ssize(scan));
  Json info{{"kind", "scan"},
            {"format", sequence.format},
            {"points", scan.size()},
            {"point_times", !frame.point_times.empty()}};
  for (int row = 0; const char* name : {"x", "y", "z", "intensity"}) {
    info[name] = {round_to_thousandths(points.row(row).minCoeff()),
                  round_to_thousandths(points.row(row).maxCoeff())};
    ++row;
  }
  const ScanSummary summary = inspect_scan(scan, sequence.up);
  info["up"] = format_up(sequence);
  info["structure_points"] = summary.non_ground_point_count;
  info["ground_points"] = summary.ground_point_count;
  info["height_metres"] = round_to_thousandths(summary.height_metres);
  info["tilt_degrees"] = round_to_thousandths(summary.tilt_degrees);
  info["ceiling"] = summary.has_ceiling;
  if (const auto up = sequence.up.z() < 0 ? std::nullopt : suggest_up(scan)) {
    for (const float value : *up) info["suggested_up"].push_back(round_to_thousandths(value));
  }
  if (summary.unit_error.empty()) {
    info["units"] = "metres";
  } else {
    info["warning"] = translate_option_names(summary.unit_error);
  }
  return info;
}

std::vector<Eigen::Vector3d> list_positions(const Poses& poses) {
  std::vector<Eigen::Vector3d> positions;
  for (const auto& pose : poses) {
    if (pose) positions.emplace_back(pose->translation());
  }
  return positions;
}

Json summarise_sequence(const ScanReader& reader, const Poses& poses) {
  const Sequence& sequence = reader.get_sequence();
  const std::vector<Eigen::Vector3d> positions = list_positions(poses);
  Json info{{"kind", "sequence"},
            {"layout", sequence.layout},
            {"format", sequence.format},
            {"up", format_up(sequence)},
            {"scans", reader.size()},
            {"times", sequence.times.size()},
            {"poses", positions.size()},
            {"first", reader.get_name(0)},
            {"last", reader.get_name(reader.size() - 1)}};
  if (!sequence.times.empty()) {
    info["first_nanoseconds"] = sequence.times.front().count();
    info["seconds"] = round_to_thousandths(
        std::chrono::duration<double>(sequence.times.back() - sequence.times.front()).count());
  }
  if (!positions.empty()) {
    double path_metres = 0;
    for (std::size_t i = 1; i < positions.size(); ++i)
      path_metres += (positions[i] - positions[i - 1]).norm();
    info["first_position"] = {positions[0].x(), positions[0].y(), positions[0].z()};
    info["path_metres"] = round_to_thousandths(path_metres);
  }
  try {
    info["middle_scan"] = summarise_scan(reader, reader.size() / 2);
  } catch (const Error& error) {
    info["warning"] = translate_option_names(error.what());
  }
  return info;
}

Json summarise_radar(const ScanReader& reader, const Poses& poses) {
  const RadarScan scan = reader.read_frame(reader.size() / 2).radar.value_or(RadarScan());
  const RadarSummary summary = inspect_radar_scan(scan);
  Json middle{{"echoes", summary.detection_count},
              {"field_degrees", std::round(summary.field_of_view_degrees)}};
  if (const RadarImage& image = scan.image; scan.kind == RadarKind::kScanning) {
    middle["azimuths"] = image.azimuths.size();
    middle["direction"] = summary.is_clockwise ? "clockwise" : "anticlockwise";
    middle["bins"] = image.power.size() / image.azimuths.size();
    middle["metres_per_bin"] = std::round(image.metres_per_bin * 1e5) / 1e5;
    middle["median_power"] = median(image.power);
    middle["highest_power"] = std::ranges::max(image.power);
  } else {
    middle["points"] = scan.detections.size();
  }
  return {{"kind", get_sensor_name(scan.kind)},
          {"scans", reader.size()},
          {"poses", list_positions(poses).size()},
          {"middle_scan", middle}};
}

Json summarise_model(const Model& model, const char* kind) {
  const ModelSummary summary = inspect_model(model);
  return {{"kind", kind},
          {"grid", Json::parse(summary.grid_json)},
          {"descriptor", summary.descriptor_size},
          {"model_bytes", model.onnx().size()}};
}

Json summarise_map(const fs::path& file) {
  const Map map = Map::open(file);
  Json info = summarise_model(map.model(), "map");
  info["format"] = map.get_format_version();
  info["places"] = map.size();
  info["indoor"] = map.indoor();
  info["bytes"] = file_size(file);
  for (const Session& session : map.list_sessions()) {
    info["sessions"][session.key] = {{"name", session.name},
                                     {"sensor", session.sensor},
                                     {"ids", {session.first_id, session.last_id}}};
  }
  if (const auto warning = describe_pass_disagreement(map)) info["warning"] = *warning;
  return info;
}

Json summarise_path(const InfoOptions& options) {
  const fs::path& path = options.path;
  const FileKind kind = detect_file_kind(path);
  const bool is_radar = options.input.radar.get_kind().has_value();
  if (is_radar || is_sequence(path)) {
    const ScanReader reader(path, create_reader_options(options.input));
    return (is_radar ? summarise_radar : summarise_sequence)(
        reader, reader.read_poses(options.input.poses));
  }
  if (kind == FileKind::kImage)
    throw_error("{}: is an image; add --sensor radar-scanning", path.string());
  if (kind == FileKind::kScan)
    return summarise_scan(ScanReader(path, create_reader_options(options.input)), 0);
  if (kind != FileKind::kModel) return summarise_map(path);
  const Model model = Model::load(path);
  Json info = summarise_model(model, "model");
  info["recipe"] = model.recipe();
  return info;
}

void print_as_text(const Json& info, int indent) {
  for (const auto& [key, value] : info.items()) {
    fmt::print("{:{}}{:<{}}", "", indent, key, 20 - indent);
    if (value.is_object()) {
      fmt::print("\n");
      print_as_text(value, indent + 2);
    } else {
      fmt::print("{}{}\n", key == "recipe" ? "\n" : "",
                 value.is_string() ? value.get<std::string>() : value.dump());
    }
  }
}

}  // namespace

void run_info(const InfoOptions& options) {
  const Json info = summarise_path(options);
  if (options.json) {
    fmt::print("{}\n", info.dump(2, ' ', false, Json::error_handler_t::replace));
  } else {
    print_as_text(info, 0);
  }
}

}  // namespace polarloc::cli
