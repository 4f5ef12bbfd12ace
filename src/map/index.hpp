#pragma once

#include <span>
#include <vector>

#include "map/hnsw_graph.hpp"

namespace polarloc {

/// Nearest unit descriptors by inner product. Those in `get_graph()` are searched approximately,
/// and later ones exactly. Searches may run concurrently, but not during a change.
class Index {
 public:
  struct Hit {
    float similarity;
    std::size_t index;  ///< In the order of `add`.
  };

  explicit Index(std::size_t dimension_count) : descriptors_(dimension_count) {}

  /// Removed descriptors count too.
  [[nodiscard]] std::size_t size() const { return descriptors_.size(); }
  [[nodiscard]] HnswGraph& get_graph() { return graph_; }
  [[nodiscard]] const HnswGraph& get_graph() const { return graph_; }

  void add(std::span<const float> descriptor);
  /// Leaves a tombstone: no search returns the descriptor, but the graph still routes through it.
  void remove(std::size_t index) { is_removed_[index] = true; }
  [[nodiscard]] bool is_removed(std::size_t index) const { return is_removed_[index]; }

  /// The best `count` among the first `limit` descriptors, best first.
  [[nodiscard]] std::vector<Hit> search(std::span<const float> query, std::size_t count,
                                        std::size_t limit) const;
  /// The best `count` among `indices`, by exact search.
  [[nodiscard]] std::vector<Hit> search_subset(std::span<const float> query, std::size_t count,
                                               std::span<const std::size_t> indices) const;

 private:
  /// Appends a hit for every descriptor in [first, last).
  void scan_range(DescriptorTable::Row query, std::size_t first, std::size_t last,
                  std::vector<Hit>& hits) const;

  DescriptorTable descriptors_;
  HnswGraph graph_{descriptors_};
  std::vector<bool> is_removed_;
};

}  // namespace polarloc
