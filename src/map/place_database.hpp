#pragma once

#include <limits>
#include <shared_mutex>

#include "map/index.hpp"
#include "map/pose_index.hpp"
#include "map/retrieved_candidate.hpp"
#include "map/store.hpp"

namespace polarloc {

class RadarRanker;
class RedescribedPlaces;

/// A store, its model, and indices by descriptor and by position: the retrieval behind both `Map`
/// and `LoopDetector`. Every method is thread-safe. A `limit` restricts a method to that many of
/// the first places, removed ones included.
class PlaceDatabase {
 public:
  static constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();

  struct RankedPlace {
    float similarity;  ///< As in `RetrievedCandidate`.
    RowId row_id;
    std::vector<float> yaws = {};
  };

  struct NearbyPlace {
    RowId row_id;
    Eigen::Isometry3d T_world_sensor;
  };

  PlaceDatabase(std::unique_ptr<Store> store, Model model);
  ~PlaceDatabase();

  [[nodiscard]] const Model& get_model() const { return model_; }
  [[nodiscard]] Store& get_store() const { return *store_; }
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] bool is_indoor() const;
  [[nodiscard]] std::vector<Place> list_places() const;
  [[nodiscard]] Map::Entry load_entry(std::int64_t id, const Model& model) const;
  [[nodiscard]] std::optional<RowId> find_row_id(std::int64_t id) const;
  /// Throws if another model made a LiDAR description, or if only one of it and the map is indoor.
  void validate_description(const Description& description) const;

  void add(std::span<const Map::Entry> entries);
  void set_poses(std::span<const Place> places);
  void remove(std::span<const std::int64_t> ids);
  /// In a large map, inserts up to `max_insert_count` further places into the search graph.
  void grow_search_graph(std::size_t limit, std::size_t max_insert_count);
  /// Stores the search graph if it has grown by more than `growth_factor` since it was stored.
  void save_search_graph(double growth_factor);

  /// The places whose stored poses are within `radius` metres in 3-D, nearest first.
  [[nodiscard]] std::vector<NearbyPlace> find_places_near(const Eigen::Vector3d& position,
                                                          double radius,
                                                          std::size_t limit = kNoLimit) const;
  /// The top candidates by descriptor, best first, and one that competes with the best.
  [[nodiscard]] std::vector<RankedPlace> retrieve_candidates(const Description& query,
                                                             const QueryOptions& options,
                                                             std::size_t limit) const;
  /// Ranks the given places as retrieval would, without those that do not exist.
  [[nodiscard]] std::vector<RankedPlace> rank_places(const Description& query,
                                                     std::span<const RowId> row_ids) const;
  [[nodiscard]] std::vector<RetrievedCandidate> load_candidates(
      const std::vector<RankedPlace>& ranked_places) const;

 private:
  [[nodiscard]] std::vector<RankedPlace> search_descriptors(const Features& query,
                                                            std::size_t count,
                                                            const QueryOptions& options,
                                                            std::size_t limit) const;
  /// The best `count` places by every measure of similarity that suits the query's sensor.
  [[nodiscard]] std::vector<RankedPlace> rank_best_places(const Description::Data& query,
                                                          std::size_t count,
                                                          const QueryOptions& options,
                                                          std::size_t limit) const;
  /// Adds the similarity of the azimuth features, and sorts.
  [[nodiscard]] std::vector<RankedPlace> rerank(const Features& query,
                                                std::vector<RankedPlace> places) const;

  // These need `mutex_` held, and `synchronise_index` exclusively.
  void synchronise_index();
  [[nodiscard]] const PoseIndex& synchronise_poses() const;
  [[nodiscard]] std::optional<std::size_t> find_index(RowId row_id) const;
  [[nodiscard]] std::vector<RankedPlace> to_ranked_places(std::span<const Index::Hit> hits) const;

  std::unique_ptr<Store> store_;
  Model model_;
  mutable std::shared_mutex mutex_;  ///< Guards the members below.
  Index index_;
  std::vector<RowId> row_ids_;  ///< Of each descriptor in `index_`, ascending.
  std::size_t removed_count_ = 0;
  std::optional<float> scale_;  ///< Of every place.
  std::size_t saved_graph_size_ = 0;
  /// Parallel to `index_`, but extended only when a query needs it.
  mutable PoseIndex poses_;
  mutable std::mutex poses_mutex_;  ///< Guards that extension among readers of `mutex_`.
  // These two have their own locks.
  std::unique_ptr<RedescribedPlaces> redescribed_;
  std::unique_ptr<RadarRanker> radar_ranker_;
};

}  // namespace polarloc
