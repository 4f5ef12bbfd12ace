#pragma once

#include "map/place_database.hpp"

namespace polarloc {

/// The direction opposite to gravity in the world frame, at a place. It is +z except in a tilted
/// cloud, whose viewpoints are level.
inline Eigen::Vector3d find_world_up(const PlaceDatabase& places, RowId row_id) {
  std::optional<Eigen::Vector3d> position;
  if (places.get_store().is_viewpoint(row_id)) {
    places.get_store().read_positions(std::array{row_id}, [&](std::size_t, const auto& stored) {
      position = stored;
      return false;
    });
  }
  if (position) {
    for (const PlaceDatabase::NearbyPlace& place : places.find_places_near(*position, 0.1)) {
      if (place.row_id == row_id) return place.T_world_sensor.linear().col(2);
    }
  }
  return Eigen::Vector3d::UnitZ();
}

}  // namespace polarloc
