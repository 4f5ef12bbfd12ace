#pragma once

#include <map>
#include <span>

#include "eval/protocols.hpp"
#include "polarloc/descriptor_index.hpp"

namespace polarloc::eval {

/// The horizontal path length from the first pose to each.
std::vector<double> compute_path_lengths(std::span<const Eigen::Isometry3d> poses);

/// Compares each query's descriptor and match with the reference poses. It is for one thread at a
/// time.
class GroundTruth {
 public:
  /// The arguments must outlive it. `map` and `queries` may be the same sequence.
  GroundTruth(const ReferenceSequence& map, const ReferenceSequence& queries,
              const Protocol& protocol);

  /// Indices must ascend.
  void add_place(std::size_t place_index, std::span<const float> descriptor);
  /// Has an effect only if the protocol searches with HNSW.
  void build_search_graph();

  /// The query may match the places below `place_limit`.
  [[nodiscard]] Outcome evaluate_query(const FrameResult& query, std::span<const float> descriptor,
                                       std::size_t place_limit);

 private:
  using Neighbour = DescriptorIndex::Neighbour;

  [[nodiscard]] std::vector<Neighbour> search(std::span<const float> query,
                                              std::size_t eligible_count) const;
  [[nodiscard]] double compute_heading_degrees(std::size_t place, std::size_t query) const;
  [[nodiscard]] double compute_lateral_offset(std::size_t place, std::size_t query) const;
  [[nodiscard]] bool has_ceiling(const ReferenceSequence& sequence, std::size_t index);
  /// Reads no scan unless a ceiling decides whether `height_metres` is within the result.
  [[nodiscard]] double get_height_tolerance(std::size_t place, std::size_t query,
                                            double height_metres);
  [[nodiscard]] bool is_close(std::size_t place, std::size_t query);
  void add_match(const FrameResult& query, std::size_t place_limit, Outcome& outcome);

  const ReferenceSequence* map_;
  const ReferenceSequence* queries_;
  const Protocol* protocol_;
  Eigen::Vector3d map_forward_;  ///< The direction of travel, in the sensor's frame.
  Eigen::Vector3d query_forward_;
  std::vector<double> map_path_metres_;
  std::vector<double> query_path_metres_;
  std::vector<std::size_t> place_indices_;  ///< Of each descriptor.
  std::optional<DescriptorIndex> index_;    ///< For inner products.
  std::vector<float> descriptors_;          ///< For the other searches.
  std::map<std::pair<const ReferenceSequence*, std::size_t>, bool> ceiling_cache_;
};

}  // namespace polarloc::eval
