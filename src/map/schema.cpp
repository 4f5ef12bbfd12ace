#include "map/schema.hpp"

#include "core/errors.hpp"

namespace polarloc {
namespace {

/// "PLOC".
constexpr std::int64_t kApplicationId = 0x504C4F43;

constexpr const char* kFormat1Schema = R"(
CREATE TABLE models (
  number INTEGER PRIMARY KEY, preprocessing INTEGER NOT NULL, onnx BLOB NOT NULL);
CREATE TABLE places (
  number INTEGER PRIMARY KEY AUTOINCREMENT, id INTEGER NOT NULL UNIQUE, name TEXT NOT NULL,
  time INTEGER, pose BLOB, geometry BLOB NOT NULL);
CREATE TABLE descriptors (
  model INTEGER NOT NULL REFERENCES models, place INTEGER NOT NULL,
  descriptor BLOB NOT NULL, azimuth BLOB NOT NULL, PRIMARY KEY (model, place));
CREATE TABLE search_graphs (
  model INTEGER PRIMARY KEY REFERENCES models, last_place INTEGER NOT NULL,
  places INTEGER NOT NULL, graph BLOB NOT NULL);
CREATE TABLE imports (key TEXT PRIMARY KEY, first_id INTEGER NOT NULL, last_id INTEGER NOT NULL);
CREATE TABLE loop_path (metres BLOB);
)";

/// It rewrites no row, so its cost does not depend on the map's size.
constexpr const char* kFormat2Migration = R"(
ALTER TABLE imports RENAME TO sessions;
ALTER TABLE sessions ADD COLUMN name TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN sensor TEXT NOT NULL DEFAULT '';
CREATE TABLE content_hashes (place INTEGER PRIMARY KEY REFERENCES places, hash INTEGER NOT NULL);
CREATE TABLE cloud_tiles (
  cloud TEXT NOT NULL, x INTEGER NOT NULL, y INTEGER NOT NULL, points BLOB NOT NULL,
  PRIMARY KEY (cloud, x, y));
CREATE TABLE viewpoints (
  place INTEGER PRIMARY KEY REFERENCES places, cloud TEXT NOT NULL, position BLOB NOT NULL);
CREATE TABLE loop_motion (state BLOB);
CREATE TABLE commit_state (in_progress INTEGER NOT NULL);
INSERT INTO commit_state VALUES (0);
PRAGMA user_version = 2;
)";

const Database* migrate(const Database& database) {
  if (read_format_version(database) == kMapFormatVersion) return &database;
  const Transaction transaction(database, Transaction::Mode::kWrite);
  // Another process may have migrated it before this one took the lock.
  if (read_format_version(database) == 1) database.execute(kFormat2Migration);
  transaction.commit();
  return &database;
}

}  // namespace

void create_schema(const Database& database) {
  database.execute(fmt::format("PRAGMA application_id = {}; {} {}", kApplicationId, kFormat1Schema,
                               kFormat2Migration)
                       .c_str());
}

int read_format_version(const Database& database) {
  return static_cast<int>(database.query_integer("PRAGMA user_version"));
}

void validate_schema(const Database& database) {
  if (database.query_integer("PRAGMA application_id") != kApplicationId)
    throw_error("is not a polarloc map");
  const int version = read_format_version(database);
  if (version < 1 || version > kMapFormatVersion) {
    throw_error("has map format {}, and this polarloc reads formats 1 to {}; upgrade it", version,
                kMapFormatVersion);
  }
  if (version > 1 && database.query_integer("SELECT in_progress FROM commit_state") != 0) {
    throw_error(
        "is an incomplete copy, made during a commit or without the map's -journal file; run "
        "polarloc info on the original, and copy it again");
  }
}

WriteTransaction::WriteTransaction(const Database& database)
    : database_(&database), transaction_(*migrate(database), Transaction::Mode::kWrite) {
  Statement(database, "UPDATE commit_state SET in_progress = 1").step();
  database.flush_cache();
}

void WriteTransaction::commit() const {
  database_->flush_cache();
  Statement(*database_, "UPDATE commit_state SET in_progress = 0").step();
  transaction_.commit();
}

}  // namespace polarloc
