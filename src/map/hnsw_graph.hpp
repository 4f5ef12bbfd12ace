#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "map/descriptor_table.hpp"

namespace polarloc {

/// A hierarchical navigable small world (HNSW) graph over the first `size()` rows of a table, built
/// and searched by USearch. Searches may run concurrently, but not during a change.
class HnswGraph {
 public:
  /// `descriptors` must outlive the graph.
  explicit HnswGraph(const DescriptorTable& descriptors);
  HnswGraph(const HnswGraph&) = delete;
  HnswGraph& operator=(const HnswGraph&) = delete;
  ~HnswGraph();

  [[nodiscard]] std::size_t size() const;
  /// Inserts rows until the graph has `node_count` nodes.
  void grow_to(std::size_t node_count);
  /// The indices of about the `count` nearest rows that pass `filter`.
  [[nodiscard]] std::vector<std::size_t> search(
      DescriptorTable::Row query, std::size_t count,
      const std::function<bool(std::size_t)>& filter) const;

  /// In the library-independent layout of docs/formats.md.
  [[nodiscard]] std::string serialise() const;
  /// Replaces the graph. Returns false, and changes nothing, if `bytes` are malformed.
  bool deserialise(std::string_view bytes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace polarloc
