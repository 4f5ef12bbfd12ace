#include "radar_options.hpp"

#include <CLI/CLI.hpp>
#include <utility>

namespace polarloc::cli {
namespace {

/// By `RadarKind`.
constexpr std::array<std::string_view, 3> kSensorNames{"radar-scanning", "radar-4d", "radar-chip"};

}  // namespace

std::string_view get_sensor_name(RadarKind kind) {
  return kSensorNames.at(std::to_underlying(kind));
}

void RadarOptions::add_sensor_to(CLI::App& command) {
  std::vector<std::string> names{"lidar"};
  names.insert(names.end(), kSensorNames.begin(), kSensorNames.end());
  command.add_option("--sensor", sensor_, "The kind of scans")->check(CLI::IsMember(names));
}

void RadarOptions::add_to(CLI::App& command) {
  add_sensor_to(command);
  command
      .add_option("--range-resolution", metres_per_bin_,
                  "Metres a bin, if a radar image does not say")
      ->check(CLI::Range(0.001, 2.0).description(""));
  command
      .add_option("--azimuth-direction", direction_,
                  "Seen from above, if a radar image does not say")
      ->check(CLI::IsMember({"clockwise", "anticlockwise"}));
  command.add_option("--azimuth-axis", axis_, "Which lines of a radar image are its azimuths")
      ->check(CLI::IsMember({"rows", "columns"}));
}

std::optional<RadarKind> RadarOptions::get_kind() const {
  const auto* const name = std::ranges::find(kSensorNames, sensor_);
  if (name == kSensorNames.end()) return std::nullopt;
  return static_cast<RadarKind>(name - kSensorNames.begin());
}

RadarImageOptions RadarOptions::get_image_options() const {
  return {metres_per_bin_,
          direction_.empty() ? std::nullopt : std::optional(direction_ == "clockwise"),
          axis_.empty() ? std::nullopt : std::optional(axis_ == "rows")};
}

}  // namespace polarloc::cli
