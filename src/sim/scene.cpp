#include "sim/scene.hpp"

#include <embree4/rtcore.h>

#include <algorithm>
#include <limits>

#include "core/errors.hpp"

namespace polarloc::sim {
namespace {

enum GeometryId : std::uint8_t { kGround, kBoxes, kSpheres, kNets };

constexpr float kGroundStep = 3;
constexpr std::size_t kPacket = 8;
/// Fraction of its summer opacity that a leafless crown keeps.
constexpr float kLeaflessOpacity = 0.3F;

using Quad = std::array<unsigned, 4>;
/// A box's four sides, top and bottom. Corner bits are x, y and z, from the lowest.
constexpr std::array<Quad, 6> kFaces{
    {{0, 1, 5, 4}, {1, 3, 7, 5}, {3, 2, 6, 7}, {2, 0, 4, 6}, {4, 5, 7, 6}, {0, 2, 3, 1}}};
constexpr std::size_t kTopFace = 4;

struct Mesh {
  std::vector<Eigen::Vector3f> corners;
  std::vector<Quad> quads;
};

Mesh make_ground_mesh(const World& world) {
  const auto side = static_cast<unsigned>(world.size / kGroundStep) + 1;
  const auto row_count = static_cast<unsigned>(world.size * world.aspect_ratio / kGroundStep) + 1;
  Mesh mesh;
  for (unsigned i = 0; i < side * row_count; ++i) {
    const unsigned row = i / side;
    mesh.corners.push_back(world.project_to_ground(kGroundStep * Eigen::Vector2f(i % side, row)));
    if (row > 0 && i % side > 0) mesh.quads.push_back({i - side - 1, i - side, i, i - 1});
  }
  return mesh;
}

/// Appends the faces of `box` to `mesh`, and their materials to `materials`.
void append_box(const Box& box, Mesh& mesh, std::vector<Material>& materials) {
  const auto first = static_cast<unsigned>(mesh.corners.size());
  const Eigen::Matrix3f rotation = Eigen::AngleAxisf(box.yaw, Eigen::Vector3f::UnitZ()).matrix();
  for (unsigned bits = 0; bits < 8; ++bits) {
    Eigen::Array3f unit = Eigen::Array3f(bits & 1, (bits >> 1) & 1, bits >> 2);
    unit.head<2>() -= 0.5F;
    if (unit.z() > 0) unit.y() *= box.taper;
    mesh.corners.emplace_back(box.base + rotation * (unit * box.size.array()).matrix());
    mesh.corners.back().z() += box.slope * unit.x() * box.size.x();
  }
  for (std::size_t face = 0; face < kFaces.size() - (box.has_bottom ? 0 : 1); ++face) {
    Quad quad = kFaces.at(face);
    for (unsigned& corner : quad) corner += first;
    mesh.quads.push_back(quad);
    materials.push_back({box.reflectivity, box.opacity, box.is_floor && face == kTopFace});
  }
}

RTCDevice get_device() {
  static RTCDeviceTy* const shared = rtcNewDevice(nullptr);
  if (shared == nullptr) throw_error("Embree could not start on this processor");
  return shared;
}

template <typename T>
void fill_buffer(RTCGeometry geometry, RTCBufferType type, RTCFormat format,
                 const std::vector<T>& items) {
  void* buffer = rtcSetNewGeometryBuffer(geometry, type, 0, format, sizeof(T), items.size());
  std::ranges::copy(items, static_cast<T*>(buffer));
}

void attach_geometry(RTCScene scene, RTCGeometry geometry, GeometryId id) {
  rtcCommitGeometry(geometry);
  rtcAttachGeometryByID(scene, geometry, id);
  rtcReleaseGeometry(geometry);
}

void attach_geometry(RTCScene scene, const Mesh& mesh, GeometryId id,
                     RTCFilterFunctionN filter = nullptr) {
  RTCGeometry geometry = rtcNewGeometry(get_device(), RTC_GEOMETRY_TYPE_QUAD);
  fill_buffer(geometry, RTC_BUFFER_TYPE_VERTEX, RTC_FORMAT_FLOAT3, mesh.corners);
  fill_buffer(geometry, RTC_BUFFER_TYPE_INDEX, RTC_FORMAT_UINT4, mesh.quads);
  rtcSetGeometryIntersectFilterFunction(geometry, filter);
  attach_geometry(scene, geometry, id);
}

struct CastContext : RTCRayQueryContext {
  const Sphere* spheres;
  const Material* net_materials;
  std::uint64_t seed;

  /// The same where a ray enters and leaves a sphere, and in any order of traversal.
  [[nodiscard]] Random make_random(std::uint64_t ray, std::uint64_t primitive) const {
    return Random(seed + (ray << 32) + primitive);
  }
};

/// Discards each hit on foliage or a net with a probability of 1 minus its opacity.
void filter_porous_hits(const RTCFilterFunctionNArguments* args) {
  const auto* context = static_cast<const CastContext*>(args->context);
  for (unsigned i = 0; i < args->N; ++i) {
    if (args->valid[i] == 0) continue;
    const unsigned primitive = RTCHitN_primID(args->hit, args->N, i);
    const float opacity = RTCHitN_geomID(args->hit, args->N, i) == kNets
                              ? context->net_materials[primitive].opacity
                              : context->spheres[primitive].opacity;
    Random random = context->make_random(RTCRayN_id(args->ray, args->N, i), primitive);
    if (!random.bernoulli(opacity)) args->valid[i] = 0;
  }
}

/// The random stream of the contents of a parking space or pallet slot: the visit's own with
/// probability `visit.cars_changed`, and otherwise one that all visits share.
Random select_slot_stream(const World& world, const Visit& visit, std::size_t slot) {
  Random random = Random(world.seed).fork(visit.seed).fork(slot);
  return random.bernoulli(visit.cars_changed) ? random : Random(~world.seed).fork(slot);
}

/// The static boxes, and the parked cars and pallets of `visit`.
std::vector<Box> collect_boxes(const World& world, const Visit& visit) {
  std::vector<Box> boxes = world.boxes;
  std::size_t slot = 0;
  for (const ParkingSpace& space : world.parking) {
    Random random = select_slot_stream(world, visit, slot++);
    if (!random.bernoulli(world.occupancy)) continue;
    const Eigen::Vector3f position = world.project_to_ground(
        space.centre + random.uniform_symmetric(0.5F) * make_direction(space.yaw), space.elevation);
    const float yaw = space.yaw + random.uniform_symmetric(0.06F);
    for (Box part : sample_vehicle(position, yaw, random)) {
      part.size.z() = std::min(part.size.z(), position.z() + space.clearance - part.base.z());
      boxes.push_back(part);
    }
  }
  for (Box load : world.pallet_slots) {
    Random random = select_slot_stream(world, visit, slot++);
    if (!random.bernoulli(world.occupancy)) continue;
    load.size.array() *=
        Eigen::Array3f{random.uniform(0.8F, 1), random.uniform(0.8F, 1), random.uniform(0.35F, 1)};
    load.yaw += random.uniform_symmetric(0.04F);
    boxes.push_back(load);
  }
  return boxes;
}

}  // namespace

std::array<Box, 2> sample_vehicle(const Eigen::Vector3f& position, float yaw, Random& random) {
  const bool van = random.bernoulli(0.12F);
  const float length = van ? random.uniform(4.8F, 6.5F) : random.uniform(3.6F, 4.9F);
  const float height = van ? random.uniform(1.9F, 3) : random.uniform(1.35F, 1.8F);
  const float width = random.uniform(1.65F, 2);
  const float paint = random.uniform(0.05F, 0.6F);
  constexpr float kSill = 0.25F;
  constexpr float kWaist = 0.9F;
  return {
      {{position + Eigen::Vector3f(0, 0, kSill), {length, width, kWaist - kSill}, yaw, 1, paint},
       {position + Eigen::Vector3f(0, 0, kWaist),
        {length * (van ? 0.9F : 0.55F), width, height - kWaist},
        yaw,
        0.8F,
        paint}}};
}

Scene::Scene(const World& world, const Visit& visit)
    : spheres_(world.spheres), scene_(rtcNewScene(get_device()), rtcReleaseScene) {
  Mesh box_mesh;
  Mesh net_mesh;
  for (const Box& box : collect_boxes(world, visit)) {
    const bool is_net = box.opacity < 1;
    append_box(box, is_net ? net_mesh : box_mesh, is_net ? net_materials_ : box_materials_);
  }

  Random growth = Random(world.seed).fork(~visit.seed);
  std::vector<std::array<float, 4>> spheres;
  for (Sphere& sphere : spheres_) {
    if (sphere.opacity < 1) sphere.radius *= growth.uniform(0.92F, 1.08F);
    if (sphere.deciduous) sphere.opacity *= std::lerp(kLeaflessOpacity, 1.F, visit.leaves);
    spheres.push_back({sphere.centre.x(), sphere.centre.y(), sphere.centre.z(), sphere.radius});
  }
  RTCGeometry geometry = rtcNewGeometry(get_device(), RTC_GEOMETRY_TYPE_SPHERE_POINT);
  fill_buffer(geometry, RTC_BUFFER_TYPE_VERTEX, RTC_FORMAT_FLOAT4, spheres);
  rtcSetGeometryIntersectFilterFunction(geometry, filter_porous_hits);
  attach_geometry(scene_.get(), geometry, kSpheres);
  attach_geometry(scene_.get(), make_ground_mesh(world), kGround);
  attach_geometry(scene_.get(), box_mesh, kBoxes);
  attach_geometry(scene_.get(), net_mesh, kNets, filter_porous_hits);
  rtcCommitScene(scene_.get());
  if (const RTCError error = rtcGetDeviceError(get_device()); error != RTC_ERROR_NONE) {
    throw_error("Embree could not build the scene: {}", rtcGetErrorString(error));
  }
}

std::vector<Hit> Scene::cast(std::span<const Eigen::Vector3f> origins,
                             std::span<const Eigen::Vector3f> directions, float max_range,
                             std::uint64_t seed) const {
  CastContext context{{}, spheres_.data(), net_materials_.data(), seed};
  rtcInitRayQueryContext(&context);
  RTCIntersectArguments arguments;
  rtcInitIntersectArguments(&arguments);
  arguments.context = &context;
  arguments.flags = RTC_RAY_QUERY_FLAG_COHERENT;

  const auto convert_hit = [&](const RTCRayHit8& packet, std::size_t lane) -> Hit {
    const float range = packet.ray.tfar[lane];
    const unsigned item = packet.hit.primID[lane];
    const auto normal = [&] {
      return Eigen::Vector3f(packet.hit.Ng_x[lane], packet.hit.Ng_y[lane], packet.hit.Ng_z[lane])
          .normalized();
    };
    switch (packet.hit.geomID[lane]) {
      case kGround:
        return {.range = range, .reflectivity = 0.15F, .ground = true, .normal = normal()};
      case kBoxes:
        return {.range = range,
                .reflectivity = box_materials_[item].reflectivity,
                .ground = box_materials_[item].is_ground,
                .normal = normal()};
      case kNets:
        return {.range = range,
                .reflectivity = net_materials_[item].reflectivity,
                .ground = false,
                .foliage = true,
                .normal = normal()};
      case kSpheres: {
        // Leaves fill the sphere, so the return comes from a random depth in it.
        const Sphere& sphere = spheres_[item];
        const float depth = context.make_random(packet.ray.id[lane], item).fork(0).uniform();
        return {range + 1.6F * depth * depth * sphere.radius * (1 - sphere.opacity),
                0.4F,
                false,
                sphere.opacity < 1,
                false,
                normal()};
      }
      default:
        return {std::numeric_limits<float>::infinity(), 0, false};
    }
  };

  std::vector<Hit> hits(directions.size());
  for (std::size_t first = 0; first < directions.size(); first += kPacket) {
    const std::size_t count = std::min(kPacket, directions.size() - first);
    alignas(32) std::array<int, kPacket> valid{};
    RTCRayHit8 packet{};
    for (std::size_t i = 0; i < count; ++i) {
      const Eigen::Vector3f& origin = origins[std::min(first + i, origins.size() - 1)];
      valid[i] = -1;
      packet.ray.org_x[i] = origin.x();
      packet.ray.org_y[i] = origin.y();
      packet.ray.org_z[i] = origin.z();
      packet.ray.dir_x[i] = directions[first + i].x();
      packet.ray.dir_y[i] = directions[first + i].y();
      packet.ray.dir_z[i] = directions[first + i].z();
      packet.ray.tfar[i] = max_range;
      packet.ray.mask[i] = ~0U;
      packet.ray.id[i] = static_cast<unsigned>(first + i);
      packet.hit.geomID[i] = RTC_INVALID_GEOMETRY_ID;
    }
    rtcIntersect8(valid.data(), scene_.get(), &packet, &arguments);
    for (std::size_t i = 0; i < count; ++i) hits[first + i] = convert_hit(packet, i);
  }
  return hits;
}

}  // namespace polarloc::sim
