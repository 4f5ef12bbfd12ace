// The single-row tables of a `Store`: the search graph, and a loop detector's state.
#include "core/errors.hpp"
#include "map/row_io.hpp"
#include "map/store.hpp"

namespace polarloc {

Store::SearchGraph Store::read_search_graph() const {
  const std::scoped_lock lock(mutex_);
  Statement rows(database_, "SELECT last_place, places, graph FROM search_graphs WHERE model = ?");
  if (!rows.bind(model_number_).step()) return {};
  return {rows.get_integer(0), rows.get_integer(1), std::string(rows.get_bytes(2))};
}

void Store::write_search_graph(const SearchGraph& graph) {
  const std::scoped_lock lock(mutex_);
  write_row(database_, "REPLACE INTO search_graphs VALUES (?, ?, ?, ?)", model_number_,
            graph.last_row_id, graph.node_count, as_blob(graph.bytes));
}

std::vector<double> Store::read_loop_path() const {
  const std::scoped_lock lock(mutex_);
  Statement rows(database_, "SELECT metres FROM loop_path");
  if (!rows.step()) throw_error("is a map, but not a saved loop detector");
  std::vector<double> metres(rows.get_bytes(0).size() / sizeof(double));
  rows.copy_blob(0, as_writable_blob(metres));
  return metres;
}

void Store::write_loop_path(const std::vector<double>& metres) {
  const std::scoped_lock lock(mutex_);
  write_row(database_, "REPLACE INTO loop_path (rowid, metres) VALUES (1, ?)", as_blob(metres));
}

std::string Store::read_loop_motion() const {
  const std::scoped_lock lock(mutex_);
  if (polarloc::read_format_version(database_) == 1) return {};
  Statement rows(database_, "SELECT state FROM loop_motion");
  return rows.step() ? std::string(rows.get_bytes(0)) : std::string();
}

void Store::write_loop_motion(std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  write_row(database_, "REPLACE INTO loop_motion (rowid, state) VALUES (1, ?)", as_blob(bytes));
}

}  // namespace polarloc
