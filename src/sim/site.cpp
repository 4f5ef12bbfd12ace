#include "sim/site.hpp"

#include <algorithm>

namespace polarloc::sim {
namespace {

/// Boxes start this far below their centre's ground, so that none floats on a slope.
constexpr float kFoundation = 4;

}  // namespace

Site::Site(World& world, Random& random)
    : world_(&world),
      random_(&random),
      column_count_(static_cast<int>(world.size)),
      row_count_(static_cast<int>(world.size * world.aspect_ratio)),
      reserved_(static_cast<std::size_t>(column_count_) * row_count_) {
  for (const Road& road : world.roads) {
    const auto& line = road.centre_line;
    for (std::size_t i = 1; i < line.size(); ++i) {
      reserve({line[i], compute_heading(line[i] - line[i - 1]), {2.5F, 2 * road.half_width - 1}});
    }
  }
}

std::vector<std::size_t> Site::list_cells(const Lot& lot) const {
  const Eigen::Array2i steps = (lot.size.array() / 0.8F).ceil().cast<int>();
  const Eigen::Vector2f corner = lot.at(-lot.size.x() / 2, -lot.size.y() / 2);
  const Eigen::Matrix2f step = Eigen::Rotation2Df(lot.yaw).matrix() *
                               (lot.size.array() / steps.cast<float>()).matrix().asDiagonal();
  std::vector<std::size_t> cells;
  for (int i = 0; i <= steps.x(); ++i) {
    for (int j = 0; j <= steps.y(); ++j) {
      const Eigen::Vector2f point = corner + step * Eigen::Vector2f(i, j);
      const Eigen::Array2i cell =
          point.array().cast<int>().max(0).min(Eigen::Array2i(column_count_ - 1, row_count_ - 1));
      cells.push_back(static_cast<std::size_t>(cell.y()) * column_count_ + cell.x());
    }
  }
  return cells;
}

bool Site::is_free(const Lot& lot) const {
  return std::ranges::none_of(list_cells(lot), [&](std::size_t cell) { return reserved_[cell]; });
}

bool Site::is_free(const Eigen::Vector2f& position, float radius) const {
  return is_free({position, 0, {1.5F * radius, 1.5F * radius}});
}

void Site::reserve(const Lot& lot) {
  for (const std::size_t cell : list_cells(lot)) reserved_[cell] = true;
}

void Site::extrude(const Lot& lot, float height) {
  world_->boxes.push_back(
      {.base = world_->project_to_ground(lot.centre) - kFoundation * Eigen::Vector3f::UnitZ(),
       .size = {lot.size.x(), lot.size.y(), height + kFoundation},
       .yaw = lot.yaw,
       .reflectivity = random_->uniform(0.15F, 0.7F)});
}

void Site::add_building(const Lot& lot, float height, bool gabled) {
  if (!is_free(lot)) return;
  Random& random = *random_;
  extrude(lot, height);
  if (gabled) {
    const float rise = std::min(lot.size.y() * random.uniform(0.2F, 0.5F), 6.F);
    world_->boxes.push_back(
        {.base = world_->project_to_ground(lot.centre) + Eigen::Vector3f(0, 0, height),
         .size = {lot.size.x() + 0.6F, lot.size.y() + 1, rise},
         .yaw = lot.yaw,
         .taper = 0});
  }
  // Wings, porches and bays stand across its outline.
  std::vector<Lot> parts{lot};
  for (int wings = random.uniform_index(4); wings > 0; --wings) {
    Eigen::Array2f offset{random.uniform_symmetric(0.4F), random.uniform_symmetric(0.4F)};
    offset[random.uniform_index(2)] = random.bernoulli(0.5F) ? 0.5F : -0.5F;
    offset *= lot.size.array();
    const Eigen::Array2f fraction{random.uniform(0.15F, 0.6F), random.uniform(0.15F, 0.6F)};
    const Lot wing{lot.at(offset.x(), offset.y()), lot.yaw, fraction * lot.size.array()};
    if (!is_free(wing)) continue;
    extrude(wing, std::max(2.4F, height * random.uniform(0.2F, 1.1F)));
    parts.push_back(wing);
  }
  for (const Lot& part : parts) reserve(part);
}

void Site::add_block(const Lot& lot, float height) {
  if (is_free(lot)) extrude(lot, height);
}

void Site::add_hedge(const Lot& lot, float height) {
  const float radius = std::clamp(0.45F * height, 0.45F, 0.8F);
  const auto layers = static_cast<int>(std::ceil(height / (2 * radius)));
  const auto count = static_cast<int>(lot.size.x() / radius);
  for (int i = 0; i < count; ++i) {
    const Eigen::Vector2f position = lot.at(static_cast<float>(i) * radius - lot.size.x() / 2, 0);
    if (!is_free(position, 0.1F)) continue;
    for (int layer = 0; layer < layers; ++layer) {
      const float z = height - radius * (1 + 1.6F * static_cast<float>(layer));
      world_->spheres.push_back(
          {world_->project_to_ground(position) + Eigen::Vector3f(0, 0, z), radius, 0.85F, false});
    }
  }
}

void Site::add_tree(const Eigen::Vector2f& position, float height, bool conifer) {
  if (!is_free(position, 0.4F)) return;
  Random& random = *random_;
  const float girth = 0.08F + height * random.uniform(0.012F, 0.035F);
  extrude({position, random.uniform_symmetric(kPi), {girth, girth}}, 0.7F * height);
  const Eigen::Vector3f foot = world_->project_to_ground(position);
  const float spread =
      height * (conifer ? random.uniform(0.12F, 0.22F) : random.uniform(0.2F, 0.42F));
  const float bare = height * (conifer ? random.uniform(0.05F, 0.5F) : random.uniform(0.2F, 0.45F));
  const float opacity = random.uniform(0.25F, 0.7F);
  const int clumps = conifer ? 5 : 7;
  for (int i = 0; i < clumps; ++i) {
    const float level = (static_cast<float>(i) + 0.5F) / static_cast<float>(clumps);
    const float radius = spread * (conifer ? 1.1F - level : random.uniform(0.35F, 0.65F));
    const float out = conifer ? 0 : (spread - radius) * random.uniform(0.4F, 1.2F);
    const Eigen::Vector2f side = out * make_direction(random.uniform_symmetric(kPi));
    const float z = std::lerp(bare + 0.7F * radius, height - radius, level);
    world_->spheres.push_back(
        {foot + Eigen::Vector3f(side.x(), side.y(), z), radius, opacity, !conifer});
  }
}

void Site::add_bush(const Eigen::Vector2f& position, float radius) {
  if (!is_free(position, radius)) return;
  Random& random = *random_;
  for (int clumps = 1 + random.uniform_index(3); clumps > 0; --clumps) {
    const Eigen::Vector3f offset{random.uniform_symmetric(0.6F), random.uniform_symmetric(0.6F),
                                 random.uniform(0.2F, 0.9F)};
    world_->spheres.push_back({world_->project_to_ground(position) + radius * offset,
                               radius * random.uniform(0.6F, 1), random.uniform(0.4F, 0.9F),
                               random.bernoulli(0.5F)});
  }
}

void Site::add_boulder(const Eigen::Vector2f& position, float radius) {
  if (!is_free(position, radius)) return;
  const Eigen::Vector3f lift(0, 0, radius * random_->uniform(-0.5F, 0.3F));
  world_->spheres.push_back({world_->project_to_ground(position) + lift, radius, 1, false});
}

void Site::add_parking_space(const Eigen::Vector2f& position, float yaw) {
  if (is_free({position, yaw, {3.5F, 0.2F}})) world_->parking.push_back({position, yaw});
}

void Site::add_car_park(const Lot& lot) {
  if (!is_free(lot)) return;
  constexpr float kBay = 2.7F;
  constexpr float kRow = 8.5F;
  for (int row = 0; row < static_cast<int>(lot.size.y() / kRow); ++row) {
    for (int bay = 0; bay < static_cast<int>(lot.size.x() / kBay); ++bay) {
      add_parking_space(lot.at((static_cast<float>(bay) + 0.5F) * kBay - lot.size.x() / 2,
                               (static_cast<float>(row) + 0.5F) * kRow - lot.size.y() / 2),
                        lot.yaw + kPi / 2);
    }
  }
  reserve(lot);
}

}  // namespace polarloc::sim
