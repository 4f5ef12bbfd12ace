#pragma once

#include <string>

#include "polarloc/radar.hpp"

namespace CLI {
class App;
}

namespace polarloc::cli {

/// The value of --sensor.
std::string_view get_sensor_name(RadarKind kind);

/// --sensor, and the options that give the geometry of a radar image.
class RadarOptions {
 public:
  void add_sensor_to(CLI::App& command);
  void add_to(CLI::App& command);

  /// Nothing for LiDAR.
  [[nodiscard]] std::optional<RadarKind> get_kind() const;
  [[nodiscard]] RadarImageOptions get_image_options() const;

 private:
  std::string sensor_ = "lidar";
  std::optional<float> metres_per_bin_;
  std::string direction_;
  std::string axis_;
};

}  // namespace polarloc::cli
