#include "descriptor/grid_spec.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/angles.hpp"
#include "core/errors.hpp"

namespace polarloc {
namespace {

constexpr std::array<std::string_view, 3> kKindNames{"dhi", "bands", "counts"};

}  // namespace

std::optional<int> GridSpec::find_sector(float azimuth) const {
  const float fraction = std::remainder(azimuth, kTwoPi) / (degrees * kDegree) + 0.5F;
  if (!(fraction >= 0 && fraction <= 1)) return std::nullopt;
  return std::min(static_cast<int>(fraction * static_cast<float>(sectors)), sectors - 1);
}

GridSpec make_grid_spec(std::string_view kind, int rings, int sectors, float range, float degrees) {
  const auto* const name = std::ranges::find(kKindNames, kind);
  if (name == kKindNames.end()) throw_error("grid kind '{}' is not dhi, bands or counts", kind);
  if (!(degrees == 360 || (kind == "counts" && degrees >= 10 && degrees < 360))) {
    throw_error("grid degrees must be 360, or from 10 to 360 for a counts grid, got {}", degrees);
  }
  if (rings < 2 || rings > 1024 || sectors < 16 || sectors > 1024) {
    throw_error("a grid of {} rings and {} sectors is outside 2 to 1024 and 16 to 1024", rings,
                sectors);
  }
  if (!(range >= 1 && range <= 1000)) throw_error("grid range {} is outside 1 to 1000 m", range);
  return {.kind = static_cast<GridKind>(name - kKindNames.begin()),
          .rings = rings,
          .sectors = sectors,
          .range = range,
          .degrees = degrees};
}

std::string to_json(const GridSpec& grid) {
  nlohmann::ordered_json json{{"kind", kKindNames.at(std::to_underlying(grid.kind))},
                              {"rings", grid.rings},
                              {"sectors", grid.sectors},
                              {"range", grid.range},
                              {"preprocessing", kPreprocessingVersion}};
  if (grid.degrees < 360) json["degrees"] = grid.degrees;
  return json.dump();
}

GridSpec parse_grid_spec(std::string_view text) try {
  const auto json = nlohmann::json::parse(text);
  if (const int version = json.at("preprocessing"); version != kPreprocessingVersion) {
    throw_error("the model needs preprocessing version {}; upgrade polarloc", version);
  }
  return make_grid_spec(json.at("kind").get<std::string>(), json.at("rings"), json.at("sectors"),
                        json.at("range"), json.value("degrees", 360.F));
} catch (const nlohmann::json::exception& error) {
  throw_error("the model's grid is malformed: {}", error.what());
}

}  // namespace polarloc
