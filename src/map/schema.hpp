#pragma once

#include "map/database.hpp"

/// The tables of a map file, which docs/formats.md describes, and its write protocol.
namespace polarloc {

inline constexpr int kMapFormatVersion = 2;

/// Creates the tables in an empty database. Call it inside a transaction.
void create_schema(const Database& database);

int read_format_version(const Database& database);

/// Throws unless the database is a map of a known format whose last commit is complete.
void validate_schema(const Database& database);

/// A transaction that changes a map. It first migrates a format 1 map, in a separate transaction.
///
/// A copy made after a kill may lack SQLite's journal. So that such a copy is detected, the flag in
/// `commit_state` reaches the file before every other change, and is cleared after them all.
class WriteTransaction {
 public:
  explicit WriteTransaction(const Database& database);

  /// No statement may be between its first and last step.
  void commit() const;

 private:
  const Database* database_;
  Transaction transaction_;
};

}  // namespace polarloc
