#include "map/store.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "core/errors.hpp"
#include "descriptor/grid_spec.hpp"
#include "map/cloud_tables.hpp"
#include "map/geometry_codec.hpp"
#include "map/row_io.hpp"
#include "map/schema.hpp"

namespace polarloc {
namespace {

using PoseRows = Eigen::Matrix<double, 3, 4, Eigen::RowMajor>;

/// The features have unit length, so their scale need not be stored.
std::vector<std::int8_t> quantise_features(const std::vector<float>& features) {
  const Eigen::Map<const Eigen::ArrayXf> values(features.data(), std::ssize(features));
  const Eigen::ArrayX<std::int8_t> rounded =
      (values * (127 / std::max(values.abs().maxCoeff(), 1e-9F))).round().cast<std::int8_t>();
  return {rounded.begin(), rounded.end()};
}

std::vector<float> read_azimuth(const Statement& row, int column, std::size_t size) {
  std::vector<std::int8_t> bytes(size);
  row.copy_blob(column, as_writable_blob(bytes));
  std::vector<float> features(bytes.begin(), bytes.end());
  auto values = Eigen::VectorXf::Map(features.data(), std::ssize(features));
  values *= 1 / std::max(values.norm(), 1.F);
  return features;
}

/// It does not open the file: closing it would release every POSIX lock that SQLite holds on it.
std::string validate_path(const std::filesystem::path& file) {
  std::error_code error;
  if (file_size(file, error) == 0) throw_error("is empty");
  if (error) throw_error("cannot be read: {}", error.message());
  return absolute(file);
}

/// Empty, which is stored as NULL, if the place has no pose.
std::vector<double> encode_pose(const Place& place) {
  if (!place.T_world_sensor) return {};
  const PoseRows pose = place.T_world_sensor->affine();
  if (!pose.allFinite()) throw_error("the pose of place {} is not finite", place.id);
  return {pose.data(), pose.data() + pose.size()};
}

std::optional<Eigen::Isometry3d> read_pose(const Statement& row, int column) {
  if (row.is_null(column)) return std::nullopt;
  PoseRows values;
  row.copy_blob(column, as_writable_blob(values));
  Eigen::Isometry3d pose = Eigen::Isometry3d::Identity();
  pose.affine() = values;
  return pose;
}

/// From the columns id, name, time and pose.
Place read_place(const Statement& row) {
  Place place{.id = row.get_integer(0), .name = std::string(row.get_bytes(1))};
  if (!row.is_null(2)) place.time = Time(row.get_integer(2));
  place.T_world_sensor = read_pose(row, 3);
  return place;
}

std::optional<RowId> select_row_id(const Database& database, std::int64_t id) {
  Statement rows(database, "SELECT number FROM places WHERE id = ?");
  return rows.bind(id).step() ? std::optional(rows.get_integer(0)) : std::nullopt;
}

RowId require_row_id(const Database& database, std::int64_t id) {
  if (const std::optional<RowId> row_id = select_row_id(database, id)) return *row_id;
  throw_error("has no place with id {}", id);
}

void insert_session(const Database& database, const Session& session) {
  Statement(database, "INSERT INTO sessions VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING")
      .bind(session.key, session.first_id, session.last_id, session.name, session.sensor)
      .step();
}

}  // namespace

Store::Store(const std::optional<std::filesystem::path>& file, const std::string& onnx)
    : connection_(std::make_shared<SharedDatabase>(file ? absolute(*file).string() : ":memory:")),
      renderer_(create_stored_cloud_renderer(connection_)) {
  const Transaction transaction(database_, Transaction::Mode::kWrite);
  create_schema(database_);
  Statement(database_, "INSERT INTO models VALUES (?, ?, ?)")
      .bind(model_number_, kPreprocessingVersion, as_blob(onnx))
      .step();
  transaction.commit();
}

Store::Store(const std::filesystem::path& file, Map::Access access)
    : connection_(std::make_shared<SharedDatabase>(validate_path(file))),
      renderer_(create_stored_cloud_renderer(connection_)) {
  if (access == Map::Access::kRead) database_.execute("PRAGMA query_only = ON");
  validate_schema(database_);
  model_number_ = database_.query_integer("SELECT number FROM models ORDER BY number");
}

void Store::copy_from(const Store& other) {
  const std::scoped_lock lock(mutex_, other.mutex_);
  database_.copy_from(other.database_);
  model_number_ = other.model_number_;
}

int Store::read_format_version() const {
  const std::scoped_lock lock(mutex_);
  return polarloc::read_format_version(database_);
}

std::string Store::read_model() const {
  const std::scoped_lock lock(mutex_);
  Statement rows(database_, "SELECT onnx FROM models WHERE number = ?");
  return std::string(rows.bind(model_number_).require_row().get_bytes(0));
}

void Store::add(std::span<const Map::Entry> entries,
                const std::function<void(const Geometry&)>& validate_first) {
  std::vector<std::string> geometries;
  geometries.reserve(entries.size());
  TileBatch tiles;
  // A viewpoint's geometry is empty.
  for (const Map::Entry& entry : entries) {
    const Description::Data& data = entry.description.data();
    geometries.push_back(
        data.viewpoint && tiles.add_tiles(*data.viewpoint) ? "" : encode_geometry(data.geometry));
  }
  const std::scoped_lock lock(mutex_);
  const WriteTransaction transaction(database_);
  if (validate_first) {
    Statement rows(database_, "SELECT number, geometry FROM places ORDER BY number");
    if (rows.step()) {
      const std::optional<Viewpoint> viewpoint = select_viewpoint(database_, rows.get_integer(0));
      validate_first(viewpoint ? Geometry{.non_ground = {}, .ground = {}, .scale = viewpoint->scale}
                               : decode_geometry(rows.get_bytes(1)));
    }
  }
  tiles.write(database_);
  Statement insert_place(database_,
                         "INSERT INTO places VALUES (NULL, ?, ?, ?, ?, ifnull(?, x'')) "
                         "ON CONFLICT DO NOTHING RETURNING number");
  Statement insert_descriptor(database_, "INSERT INTO descriptors VALUES (?, ?, ?, ?)");
  Statement insert_hash(database_, "INSERT INTO content_hashes VALUES (?, ?)");
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Place& place = entries[i].place;
    const std::vector<double> pose = encode_pose(place);
    insert_place.bind(place.id, place.name,
                      place.time ? std::optional(place.time->count()) : std::nullopt, as_blob(pose),
                      as_blob(geometries[i]));
    if (!insert_place.step()) throw_error("already has a place with id {}", place.id);
    const RowId row_id = insert_place.get_integer(0);
    insert_place.step();
    const Description::Data& data = entries[i].description.data();
    insert_descriptor
        .bind(model_number_, row_id, as_blob(data.features.descriptor),
              as_blob(quantise_features(data.features.azimuth)))
        .step();
    if (geometries[i].empty()) insert_viewpoint(database_, row_id, *data.viewpoint);
    if (data.content_hash != 0)
      insert_hash.bind(row_id, std::bit_cast<std::int64_t>(data.content_hash)).step();
  }
  transaction.commit();
}

std::optional<RowId> Store::find_row_id(std::int64_t id) const {
  const std::scoped_lock lock(mutex_);
  return select_row_id(database_, id);
}

bool Store::is_viewpoint(RowId row_id) const {
  const std::scoped_lock lock(mutex_);
  Statement rows(database_, "SELECT 1 FROM places WHERE number = ? AND length(geometry) = 0");
  return rows.bind(row_id).step();
}

std::vector<RowId> Store::set_poses(std::span<const Place> places) {
  const std::scoped_lock lock(mutex_);
  const WriteTransaction transaction(database_);
  Statement update(database_, "UPDATE places SET pose = ? WHERE number = ?");
  std::vector<RowId> row_ids;
  for (const Place& place : places) {
    row_ids.push_back(require_row_id(database_, place.id));
    update.bind(as_blob(encode_pose(place)), row_ids.back()).step();
  }
  transaction.commit();
  return row_ids;
}

std::vector<RowId> Store::remove(std::span<const std::int64_t> ids) {
  const std::scoped_lock lock(mutex_);
  const WriteTransaction transaction(database_);
  std::vector<RowId> row_ids;
  for (const std::int64_t id : std::set(ids.begin(), ids.end()))
    row_ids.push_back(require_row_id(database_, id));
  delete_viewpoints(database_, row_ids);
  for (const char* sql :
       {"UPDATE descriptors SET azimuth = x'' "
        "WHERE model IN (SELECT number FROM models) AND place = ?",
        "DELETE FROM content_hashes WHERE place = ?", "DELETE FROM places WHERE number = ?"}) {
    Statement statement(database_, sql);
    for (const RowId row_id : row_ids) statement.bind(row_id).step();
  }
  transaction.commit();
  return row_ids;
}

std::vector<Session> Store::list_sessions() const {
  const std::scoped_lock lock(mutex_);
  const Transaction transaction(database_, Transaction::Mode::kRead);
  Statement rows(database_, polarloc::read_format_version(database_) == 1
                                ? "SELECT *, '', '' FROM imports ORDER BY first_id"
                                : "SELECT * FROM sessions ORDER BY first_id");
  std::vector<Session> sessions;
  while (rows.step()) {
    sessions.push_back({.key = std::string(rows.get_bytes(0)),
                        .name = std::string(rows.get_bytes(3)),
                        .sensor = std::string(rows.get_bytes(4)),
                        .first_id = rows.get_integer(1),
                        .last_id = rows.get_integer(2)});
  }
  return sessions;
}

void Store::add_session(const Session& session) {
  const std::scoped_lock lock(mutex_);
  const WriteTransaction transaction(database_);
  insert_session(database_, session);
  transaction.commit();
}

void Store::remove_session(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  write_row(database_, "DELETE FROM sessions WHERE key = ?", key);
}

std::int64_t Store::reserve_ids(Session session, std::size_t count) {
  const std::scoped_lock lock(mutex_);
  const WriteTransaction transaction(database_);
  if (Statement rows(database_,
                     "SELECT first_id, last_id - first_id + 1 FROM sessions WHERE key = ?");
      rows.bind(session.key).step()) {
    if (std::cmp_greater(count, rows.get_integer(1))) {
      throw_error("key {:?} has {} ids reserved, and count is {}; use another key", session.key,
                  rows.get_integer(1), count);
    }
    return rows.get_integer(0);
  }
  const std::int64_t last_id = database_.query_integer(
      "SELECT max(-1, ifnull((SELECT max(id) FROM places), -1), "
      "ifnull((SELECT max(last_id) FROM sessions), -1))");
  if (std::cmp_greater_equal(count, INT64_MAX - std::max<std::int64_t>(last_id, 0)))
    throw_error("has no ids left above {}", last_id);
  session.first_id = last_id + 1;
  session.last_id = last_id + static_cast<std::int64_t>(count);
  insert_session(database_, session);
  transaction.commit();
  return session.first_id;
}

void Store::read_places(RowId last_row_id, const std::function<void(RowId, Place)>& visit) const {
  const std::scoped_lock lock(mutex_);
  Statement rows(
      database_,
      "SELECT id, name, time, pose, number FROM places WHERE number > ? ORDER BY number");
  for (rows.bind(last_row_id); rows.step();) visit(rows.get_integer(4), read_place(rows));
}

void Store::read_descriptors(RowId last_row_id, std::size_t size,
                             const DescriptorVisitor& visit) const {
  const std::scoped_lock lock(mutex_);
  Statement rows(database_,
                 "SELECT place, descriptor, length(azimuth) FROM descriptors "
                 "WHERE model = ? AND place > ? ORDER BY place");
  Eigen::VectorXf descriptor(size);
  for (rows.bind(model_number_, last_row_id); rows.step();) {
    rows.copy_blob(1, as_writable_blob(descriptor));
    if (!(descriptor.squaredNorm() < 2))
      throw_error("is corrupt: a descriptor is not of unit length");
    visit(rows.get_integer(0), {descriptor.data(), size}, rows.get_integer(2) == 0);
  }
}

void Store::read_positions(std::span<const RowId> row_ids, const PositionVisitor& visit) const {
  const std::scoped_lock lock(mutex_);
  const Transaction transaction(database_, Transaction::Mode::kRead);
  Statement rows(database_, "SELECT pose FROM places WHERE number = ?");
  for (std::size_t i = 0; i < row_ids.size(); ++i) {
    const auto pose = rows.bind(row_ids[i]).step() ? read_pose(rows, 0) : std::nullopt;
    if (!visit(i, pose ? std::optional<Eigen::Vector3d>(pose->translation()) : std::nullopt)) break;
  }
}

std::uint64_t Store::read_content_hash(RowId row_id) const {
  const std::scoped_lock lock(mutex_);
  if (polarloc::read_format_version(database_) == 1) return 0;
  Statement rows(database_, "SELECT hash FROM content_hashes WHERE place = ?");
  return rows.bind(row_id).step() ? rows.get_integer(0) : 0;
}

std::unordered_map<std::int64_t, std::uint64_t> Store::read_content_hashes() const {
  const std::scoped_lock lock(mutex_);
  if (polarloc::read_format_version(database_) == 1) return {};
  std::unordered_map<std::int64_t, std::uint64_t> hashes;
  Statement rows(database_, "SELECT id, hash FROM places JOIN content_hashes ON place = number");
  while (rows.step()) hashes.emplace(rows.get_integer(0), rows.get_integer(1));
  return hashes;
}

std::optional<Features> Store::read_features(RowId row_id, std::size_t descriptor_size,
                                             std::size_t azimuth_size) const {
  const std::scoped_lock lock(mutex_);
  Statement rows(database_,
                 "SELECT descriptor, azimuth FROM descriptors WHERE model = ? AND place = ?");
  if (!rows.bind(model_number_, row_id).step() || rows.get_bytes(1).empty()) return std::nullopt;
  std::vector<float> descriptor(descriptor_size);
  rows.copy_blob(0, as_writable_blob(descriptor));
  return Features{std::move(descriptor), read_azimuth(rows, 1, azimuth_size)};
}

std::vector<std::vector<float>> Store::read_azimuths(std::span<const RowId> row_ids,
                                                     std::size_t size) const {
  std::vector<std::vector<float>> azimuths(row_ids.size());
  const std::scoped_lock lock(mutex_);
  const Transaction transaction(database_, Transaction::Mode::kRead);
  Statement rows(database_, "SELECT azimuth FROM descriptors WHERE model = ? AND place = ?");
  for (std::size_t i = 0; i < row_ids.size(); ++i) {
    if (rows.bind(model_number_, row_ids[i]).step() && !rows.get_bytes(0).empty())
      azimuths[i] = read_azimuth(rows, 0, size);
  }
  return azimuths;
}

std::vector<std::optional<Store::StoredPlace>> Store::load_places(
    std::span<const RowId> row_ids) const {
  std::vector<std::optional<StoredPlace>> places(row_ids.size());
  std::vector<std::string> geometries(row_ids.size());
  {
    const std::scoped_lock lock(mutex_);
    const Transaction transaction(database_, Transaction::Mode::kRead);
    Statement rows(database_, "SELECT id, name, time, pose, geometry FROM places WHERE number = ?");
    for (std::size_t i = 0; i < row_ids.size(); ++i) {
      if (!rows.bind(row_ids[i]).step()) continue;
      StoredPlace& stored = places[i].emplace(read_place(rows));
      geometries[i] = rows.get_bytes(4);
      if (!geometries[i].empty()) continue;
      if (std::optional<Viewpoint> viewpoint = select_viewpoint(database_, row_ids[i])) {
        viewpoint->renderer = renderer_;
        stored.viewpoint = std::make_shared<Viewpoint>(*std::move(viewpoint));
      }
    }
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (std::optional<StoredPlace>& stored = places[i]) {
      stored->geometry = stored->viewpoint ? renderer_->render_geometry(*stored->viewpoint)
                                           : decode_geometry(geometries[i]);
    }
  }
  return places;
}

}  // namespace polarloc
