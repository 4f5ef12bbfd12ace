#pragma once

#include <Eigen/Geometry>
#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/random.hpp"

/// Procedural worlds and the sensors that see them. Lengths are metres and angles radians.
namespace polarloc::sim {

enum class WorldKind : std::uint8_t {
  kTown,
  kSuburb,
  kCampus,
  kForest,
  kOffRoad,
  kOffice,
  kWarehouse,
  kCanopy,    ///< Trails in a closed-canopy forest with undergrowth.
  kPark,      ///< Paths under low, spreading crowns.
  kOrchard,   ///< Rows of fruit trees, some netted. The route is a serpentine through the rows.
  kVineyard,  ///< The same with vines.
  kHedgerow,  ///< A curved road between hedges.
  kHighway,   ///< Periodic furniture and identical overpasses.
  kGarage,    ///< Floors that differ only in their parked cars, joined by ramps.
  kRacks,     ///< Identical aisles, whose pallets change between visits.
  kHall,      ///< A large hall with a column grid and 180° symmetry.
  kTunnel,
  kMixed  ///< Streets, and corridors through office buildings.
};
/// The first kinds are outdoor street lattices.
inline constexpr std::size_t kStreetKindCount = 5;

enum class Setting : std::uint8_t { kRoad, kTrail, kIndoor };

/// The name of a world kind, and the motion that is typical in it.
struct WorldProfile {
  std::string_view name;
  Setting setting;
  float lane;         ///< Lateral offset from the centre line that stays clear of obstacles.
  float min_spacing;  ///< Between keyframes.
  float max_spacing;
  float max_height;    ///< Of the sensor above the floor.
  float speed;         ///< Metres a second.
  float place_radius;  ///< Scans closer than this are revisits.
};

// clang-format off
inline constexpr std::array<WorldProfile, 18> kWorldProfiles{{
    {"town",      Setting::kRoad,   1.5F, 1,    4,    2.4F, 8,    5},
    {"suburb",    Setting::kRoad,   1.5F, 1,    4,    2.4F, 8,    5},
    {"campus",    Setting::kRoad,   1.5F, 1,    4,    2.4F, 8,    5},
    {"forest",    Setting::kRoad,   1.5F, 1,    4,    2.4F, 8,    5},
    {"offroad",   Setting::kRoad,   1.5F, 1,    4,    2.4F, 8,    5},
    {"office",    Setting::kIndoor, 0.3F, 0.5F, 1.2F, 1.8F, 1,    2},
    {"warehouse", Setting::kIndoor, 0.5F, 0.5F, 1.5F, 2,    1.5F, 2.5F},
    {"canopy",    Setting::kTrail,  0.5F, 0.5F, 2,    2,    1.5F, 3},
    {"park",      Setting::kTrail,  0.8F, 0.5F, 2,    2,    1.5F, 3},
    {"orchard",   Setting::kTrail,  0.3F, 0.5F, 1.5F, 1.8F, 1.5F, 3},
    {"vineyard",  Setting::kTrail,  0.3F, 0.5F, 1.5F, 2,    1.5F, 3},
    {"hedgerow",  Setting::kRoad,   1.2F, 1,    4,    2.2F, 10,   5},
    {"highway",   Setting::kRoad,   1.8F, 2,    4,    2.4F, 25,   5},
    {"garage",    Setting::kIndoor, 0.8F, 0.5F, 2.5F, 1.9F, 3,    3},
    {"racks",     Setting::kIndoor, 0.3F, 0.5F, 1.5F, 2.2F, 1.5F, 2},
    {"hall",      Setting::kIndoor, 1,    0.5F, 2,    2,    1.5F, 3},
    {"tunnel",    Setting::kIndoor, 1,    1,    4,    2,    8,    4},
    {"mixed",     Setting::kTrail,  0.4F, 0.5F, 2,    1.8F, 1.5F, 2.5F},
}};
// clang-format on

constexpr const WorldProfile& get_world_profile(WorldKind kind) {
  return kWorldProfiles.at(static_cast<std::size_t>(kind));
}

/// A smooth random function of position: a sum of plane waves.
class Waves {
 public:
  /// Adds one in a random direction, whose steepest gradient is `slope`.
  void add(Random& random, float wavelength, float slope);
  [[nodiscard]] float at(const Eigen::Vector2f& position) const;

 private:
  struct Wave {
    Eigen::Vector2f frequency;
    float phase;
    float amplitude;
  };
  std::vector<Wave> waves_;
};

/// An upright box. With `taper` below 1 its top is narrower along y: 0 gives a gable roof.
struct Box {
  Eigen::Vector3f base;  ///< Centre of the bottom face.
  Eigen::Vector3f size;
  float yaw = 0;
  float taper = 1;
  float reflectivity = 0.3F;
  float slope = 0;          ///< Shear: metres of rise for each metre along its x axis.
  float opacity = 1;        ///< Fraction of the rays that a face stops. A net has less than 1.
  bool has_bottom = false;  ///< Whether it has a bottom face, to be seen from below.
  bool is_floor = false;    ///< Whether hits on its top face count as ground.
};

/// A sphere of leaves that stops a fraction of the rays, or a boulder that stops all.
struct Sphere {
  Eigen::Vector3f centre;
  float radius;
  float opacity;
  bool deciduous;
};

struct ParkingSpace {
  Eigen::Vector2f centre;
  float yaw;
  float elevation = 0;         ///< Of its floor above the terrain.
  float clearance = INFINITY;  ///< Maximum vehicle height.
};

struct Road {
  std::array<int, 2> junctions;
  std::vector<Eigen::Vector2f> centre_line;  ///< About a point a metre, between the junctions.
  float half_width;
  std::vector<float> elevations = {};  ///< Of each point above the terrain. Empty means 0.
};

/// The state that all visits share. It extends from (0, 0) to (`size`, `size * aspect_ratio`).
struct World {
  std::uint64_t seed = 0;
  float size = 0;
  float aspect_ratio = 1;
  Waves height_field;
  std::vector<Road> roads;
  std::vector<Box> boxes;
  std::vector<Sphere> spheres;
  std::vector<ParkingSpace> parking;
  std::vector<Box> pallet_slots;  ///< The largest load that each slot holds.
  float occupancy = 0;  ///< Fraction of the parking spaces and pallet slots that are occupied.
  float traffic = 0;    ///< Mean number of moving objects near the sensor.
  /// Rigid transforms, and a distance along the road, that map a place to a look-alike place.
  std::vector<Eigen::Isometry3f> symmetries;
  float period = 0;
  float row_spacing = 0;  ///< Along y, between rows of plants; 0 if there are none.

  [[nodiscard]] Eigen::Vector3f project_to_ground(const Eigen::Vector2f& position,
                                                  float elevation = 0) const {
    return {position.x(), position.y(), height_field.at(position) + elevation};
  }
};

/// The height field and traffic of a street kind, with no size, roads or scenery.
World make_terrain(WorldKind kind, Random& random);

/// A world of `blocks` by `blocks` blocks, each about 100 m across for the street kinds. The
/// other kinds also grow with `blocks`.
World make_world(WorldKind kind, std::uint64_t seed, int blocks = 4);

inline Eigen::Vector2f make_direction(float yaw) { return {std::cos(yaw), std::sin(yaw)}; }
inline float compute_heading(const Eigen::Vector2f& along) {
  return std::atan2(along.y(), along.x());
}

}  // namespace polarloc::sim
