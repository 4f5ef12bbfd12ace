#pragma once

#include <Eigen/Geometry>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "core/errors.hpp"

namespace polarloc::nuscenes {

using Json = nlohmann::json;
using Table = std::map<std::string, Json>;

/// The rows that satisfy `is_included`, by token. Full tables are gigabytes, so others are
/// discarded as they are parsed.
inline Table read_table(
    const std::filesystem::path& tables, const std::string& name,
    const std::function<bool(const Json&)>& is_included = [](const Json&) { return true; }) {
  const std::filesystem::path file = tables / (name + ".json");
  std::ifstream stream(file);
  if (!stream) throw_error("{}: cannot be read", file.string());
  Table table;
  try {
    std::ignore = Json::parse(stream, [&](int depth, Json::parse_event_t event, Json& row) {
      if (depth != 1 || event != Json::parse_event_t::object_end) return true;
      if (is_included(row)) table[row.at("token")] = row;
      return false;
    });
  } catch (const Json::exception& error) {
    throw_error("{}: is truncated or not a nuScenes table: {}", file.string(), error.what());
  }
  return table;
}

inline const Json& follow_token(const Table& table, const Json& row, const char* key) {
  const auto target = table.find(row.at(key));
  if (target == table.end())
    throw_error("the {} {} in the nuScenes tables refers to no row", key, row.at(key).dump());
  return target->second;
}

inline Eigen::Isometry3d parse_pose(const Json& row) {
  const std::array<double, 4> q = row.at("rotation");
  const std::array<double, 3> t = row.at("translation");
  Eigen::Isometry3d pose(Eigen::Quaterniond(q[0], q[1], q[2], q[3]).normalized());
  pose.translation() = Eigen::Vector3d(t.data());
  return pose;
}

}  // namespace polarloc::nuscenes
