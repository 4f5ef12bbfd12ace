#include "map/database.hpp"

#include <sqlite3.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/errors.hpp"

namespace polarloc {
namespace {

/// The timeout for another process's lock.
constexpr int kBusyTimeoutMilliseconds = 30'000;

[[noreturn]] void throw_database_error(sqlite3* database) {
  if (sqlite3_errcode(database) == SQLITE_NOTADB) throw_error("is not a polarloc map");
  if (sqlite3_errcode(database) == SQLITE_CORRUPT) throw_error("is corrupt or truncated");
  if (sqlite3_errcode(database) == SQLITE_NOMEM) throw std::bad_alloc();
  if (sqlite3_errcode(database) == SQLITE_IOERR && sqlite3_system_errno(database) != 0) {
    throw_error("{}: {}", sqlite3_errmsg(database),
                std::generic_category().message(sqlite3_system_errno(database)));
  }
  throw_error("{}", sqlite3_errmsg(database));
}

/// A connection's prepared statements that are not in use. Preparing one takes longer than most
/// take to run.
using IdleStatements = std::vector<sqlite3_stmt*>;
constexpr const char* kIdleStatementsKey = "polarloc idle statements";
constexpr std::size_t kMaxIdleStatementCount = 64;

IdleStatements& get_idle_statements(sqlite3* database) {
  return *static_cast<IdleStatements*>(sqlite3_get_clientdata(database, kIdleStatementsKey));
}

int close_connection(sqlite3* database) {
  while (sqlite3_stmt* const statement = sqlite3_next_stmt(database, nullptr))
    sqlite3_finalize(statement);
  return sqlite3_close(database);
}

int release_statement(sqlite3_stmt* statement) {
  IdleStatements& idle = get_idle_statements(sqlite3_db_handle(statement));
  if (idle.size() == kMaxIdleStatementCount) return sqlite3_finalize(statement);
  sqlite3_reset(statement);
  idle.push_back(statement);
  return sqlite3_clear_bindings(statement);
}

}  // namespace

Database::Database(const std::string& name) : handle_(nullptr, close_connection) {
  sqlite3* handle = nullptr;
  // A reader needs write access too, to roll back the journal of a killed writer. SQLite opens
  // read-only where the file is write-protected.
  const int result =
      sqlite3_open_v2(name.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  if (result != SQLITE_OK) throw_database_error(handle);
  auto idle = std::make_unique<IdleStatements>();
  idle->reserve(kMaxIdleStatementCount);
  if (sqlite3_set_clientdata(handle, kIdleStatementsKey, idle.release(), [](void* data) {
        delete static_cast<IdleStatements*>(data);
      }) != SQLITE_OK)
    throw std::bad_alloc();
  sqlite3_busy_timeout(handle, kBusyTimeoutMilliseconds);
  // A map is untrusted input, so nothing in its schema is executed.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  for (const int feature : {SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_ENABLE_TRIGGER,
                            SQLITE_DBCONFIG_ENABLE_VIEW}) {
    sqlite3_db_config(handle, feature, 0, nullptr);
  }
}

void Database::execute(const char* sql) const {
  if (sqlite3_exec(get_handle(), sql, nullptr, nullptr, nullptr) != SQLITE_OK)
    throw_database_error(get_handle());
}

std::int64_t Database::query_integer(const char* sql) const {
  return Statement(*this, sql).require_row().get_integer(0);
}

void Database::flush_cache() const {
  const int result = sqlite3_db_cacheflush(get_handle());
  // This call sets neither the connection's error message nor its errno.
  if ((result & 0xff) == SQLITE_IOERR)
    throw_error("{}: {}", sqlite3_errstr(result), std::generic_category().message(errno));
  if (result != SQLITE_OK) throw_error("{}", sqlite3_errstr(result));
}

void Database::copy_from(const Database& other) const {
  sqlite3_backup* const backup =
      sqlite3_backup_init(get_handle(), "main", other.get_handle(), "main");
  if (backup == nullptr) throw_database_error(get_handle());
  const int result = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  if (result != SQLITE_DONE) throw_error("cannot be copied: {}", sqlite3_errstr(result));
}

Statement::Statement(const Database& database, const char* sql)
    : handle_(nullptr, release_statement) {
  IdleStatements& idle = get_idle_statements(database.get_handle());
  const auto cached = std::ranges::find_if(
      idle, [&](sqlite3_stmt* statement) { return std::strcmp(sqlite3_sql(statement), sql) == 0; });
  if (cached != idle.end()) {
    handle_.reset(*cached);
    idle.erase(cached);
    return;
  }
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(database.get_handle(), sql, -1, &prepared, nullptr) != SQLITE_OK) {
    throw_database_error(database.get_handle());
  }
  handle_.reset(prepared);
}

bool Statement::step() {
  const int result = sqlite3_step(handle_.get());
  if (result != SQLITE_ROW && result != SQLITE_DONE) check_result(result);
  return result == SQLITE_ROW;
}

Statement& Statement::require_row() {
  if (!step()) throw_error("is corrupt: a row is missing");
  return *this;
}

bool Statement::is_null(int column) const {
  return sqlite3_column_type(handle_.get(), column) == SQLITE_NULL;
}

std::int64_t Statement::get_integer(int column) const {
  return sqlite3_column_int64(handle_.get(), column);
}

std::string_view Statement::get_bytes(int column) const {
  const auto* first = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
  return {first, static_cast<std::size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

void Statement::copy_blob(int column, std::span<std::byte> buffer) const {
  const std::string_view blob = get_bytes(column);
  if (blob.size() != buffer.size()) {
    throw_error("is corrupt: a {} has {} bytes, not {}", sqlite3_column_name(handle_.get(), column),
                blob.size(), buffer.size());
  }
  std::ranges::copy(std::as_bytes(std::span(blob)), buffer.begin());
}

void Statement::reset() { sqlite3_reset(handle_.get()); }

void Statement::bind_value(int index, std::optional<std::int64_t> value) {
  check_result(value ? sqlite3_bind_int64(handle_.get(), index, *value)
                     : sqlite3_bind_null(handle_.get(), index));
}

void Statement::bind_value(int index, const std::string& text) {
  check_result(
      sqlite3_bind_text64(handle_.get(), index, text.data(), text.size(), nullptr, SQLITE_UTF8));
}

void Statement::bind_value(int index, std::span<const std::byte> blob) {
  check_result(sqlite3_bind_blob64(handle_.get(), index, blob.empty() ? nullptr : blob.data(),
                                   blob.size(), nullptr));
}

void Statement::check_result(int result) const {
  if (result != SQLITE_OK) throw_database_error(sqlite3_db_handle(handle_.get()));
}

Transaction::Transaction(const Database& database, Mode mode) : database_(&database) {
  Statement(database, mode == Mode::kWrite ? "BEGIN IMMEDIATE" : "BEGIN").step();
}

Transaction::~Transaction() {
  if (sqlite3_get_autocommit(database_->get_handle()) != 0) return;
  sqlite3_exec(database_->get_handle(), "ROLLBACK", nullptr, nullptr, nullptr);
}

void Transaction::commit() const { Statement(*database_, "COMMIT").step(); }

}  // namespace polarloc
