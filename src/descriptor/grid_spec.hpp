#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace polarloc {

enum class GridKind : std::uint8_t {
  /// The paper's density, height and intensity, from the raw scan.
  kDhi,
  /// Occupancy in four bands of height above the terrain, from a place's geometry alone.
  kBands,
  /// RLPR's count of points above the ground, also from geometry alone.
  kCounts,
};

/// The polar image that a model reads: channels x rings x sectors, sectors fastest.
struct GridSpec {
  GridKind kind = GridKind::kBands;
  int rings = 0;
  int sectors = 0;
  float range = 0;      ///< Metres.
  float degrees = 360;  ///< The field of view, centred on +x. Below 360 only for `kCounts`.

  [[nodiscard]] int get_channel_count() const {
    return std::array{3, 4, 1}.at(std::to_underlying(kind));
  }
  /// For `kCounts`, whose sectors run anticlockwise over the field of view. The angle is in
  /// radians.
  [[nodiscard]] std::optional<int> find_sector(float azimuth) const;
  [[nodiscard]] int size() const { return get_channel_count() * rings * sectors; }
  bool operator==(const GridSpec&) const = default;
};

/// Identifies the steps from a scan to its grid. Increment it with any change to descriptors.
inline constexpr int kPreprocessingVersion = 1;

inline constexpr std::size_t kMaxModelBytes = std::size_t{1} << 29;

/// Keys in a model's ONNX metadata.
inline constexpr const char* kGridKey = "polarloc.grid";
inline constexpr const char* kRecipeKey = "polarloc.recipe";
/// In an int8 model, the `digest` of the float model that it was made from.
inline constexpr const char* kSourceKey = "polarloc.source";
/// The output of a radar model that holds the bytes of its LiDAR branch.
inline constexpr const char* kLidarBranch = "lidar_model";

/// Throws unless the kind is "dhi", "bands" or "counts" and the sizes are within the limits.
GridSpec make_grid_spec(std::string_view kind, int rings, int sectors, float range,
                        float degrees = 360);

std::string to_json(const GridSpec& grid);
GridSpec parse_grid_spec(std::string_view text);

}  // namespace polarloc
