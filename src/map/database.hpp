#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

/// A minimal SQLite wrapper, with errors as exceptions. Nothing here is thread-safe.
namespace polarloc {

class Database {
 public:
  /// Opens a file that exists, or ":memory:".
  explicit Database(const std::string& name);

  void execute(const char* sql) const;
  /// The first column of the first row, which must exist.
  [[nodiscard]] std::int64_t query_integer(const char* sql) const;
  /// Writes the open transaction's modified pages, except the header page, to the file.
  void flush_cache() const;
  /// Replaces everything in this database.
  void copy_from(const Database& other) const;
  [[nodiscard]] sqlite3* get_handle() const { return handle_.get(); }

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

class Statement {
 public:
  Statement(const Database& database, const char* sql);

  /// Resets the statement and binds these parameters, which must outlive the last `step`.
  template <typename... Values>
  Statement& bind(const Values&... values) {
    reset();
    int index = 0;
    (bind_value(++index, values), ...);
    return *this;
  }
  /// Returns whether there is another row.
  bool step();
  /// Steps, and throws if there is no further row.
  Statement& require_row();

  [[nodiscard]] bool is_null(int column) const;
  [[nodiscard]] std::int64_t get_integer(int column) const;
  /// Valid until the next step.
  [[nodiscard]] std::string_view get_bytes(int column) const;
  /// Throws unless the blob is exactly as long as `buffer`.
  void copy_blob(int column, std::span<std::byte> buffer) const;

 private:
  void reset();
  void bind_value(int index, std::optional<std::int64_t> value);
  void bind_value(int index, const std::string& text);
  /// An empty blob is NULL.
  void bind_value(int index, std::span<const std::byte> blob);
  void check_result(int result) const;

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

/// Rolls back unless committed.
class Transaction {
 public:
  enum class Mode : std::uint8_t { kRead, kWrite };

  Transaction(const Database& database, Mode mode);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit() const;

 private:
  const Database* database_;
};

}  // namespace polarloc
