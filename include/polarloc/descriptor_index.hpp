#pragma once

#include <Eigen/Core>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

namespace polarloc {

/// Retrieval without verification: the nearest-neighbour search of a `Map`, over unit descriptors
/// by inner product. Searches may run concurrently, but not during a change.
class DescriptorIndex {
 public:
  struct Neighbour {
    float similarity;
    std::size_t index;  ///< In the order of `add`.
  };

  explicit DescriptorIndex(std::size_t dimension);
  DescriptorIndex(DescriptorIndex&&) noexcept;
  DescriptorIndex& operator=(DescriptorIndex&&) noexcept;
  ~DescriptorIndex();

  void add(std::span<const float> descriptor);
  /// Searches are exact until this puts the descriptors so far into an HNSW graph.
  void build_graph();

  /// The best `count` among the first `limit` descriptors, best first.
  [[nodiscard]] std::vector<Neighbour> search(std::span<const float> query, std::size_t count,
                                              std::size_t limit = SIZE_MAX) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Reads a two-dimensional `.npy` file of finite floats. Each of its rows becomes a column.
Eigen::MatrixXf read_descriptors(const std::filesystem::path& file);

}  // namespace polarloc
