#pragma once

#include <span>

#include "map/schema.hpp"

/// What the sources of `Store` share.
namespace polarloc {

template <typename Range>
auto as_blob(const Range& values) {
  return std::as_bytes(std::span(values.data(), values.size()));
}

template <typename Range>
auto as_writable_blob(Range& values) {
  return std::as_writable_bytes(std::span(values.data(), values.size()));
}

/// Runs one statement in its own transaction.
template <typename... Values>
void write_row(const Database& database, const char* sql, const Values&... values) {
  const WriteTransaction transaction(database);
  Statement(database, sql).bind(values...).step();
  transaction.commit();
}

}  // namespace polarloc
