#include "map/place_database.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "descriptor/runner.hpp"
#include "map/radar_ranker.hpp"
#include "map/redescribed_places.hpp"
#include "map/world_up.hpp"
#include "registration/yaw.hpp"

namespace polarloc {
namespace {

/// Up to this size, exact search is about as fast as the graph.
constexpr std::size_t kMaxExactSearchCount = 8192;
/// Nearest descriptors that are re-ranked by azimuth features, for each place that is aligned.
constexpr std::size_t kRerankCountPerCandidate = 8;
constexpr std::size_t kRadarRerankCountPerCandidate = 4;
/// Nearest descriptors whose radar signatures are compared. Each takes about a microsecond.
constexpr std::size_t kRadarShortlistCount = 16'384;
/// Places further apart than this are competing hypotheses for one query.
constexpr double kMinCompetitorDistanceMetres = 12;
/// A stationary vehicle fills the top-k with one place. k then grows up to this value.
constexpr std::size_t kMaxRerankCount = 10'000;

std::vector<RowId> list_row_ids(const std::vector<PlaceDatabase::RankedPlace>& places) {
  std::vector<RowId> row_ids(places.size());
  std::ranges::transform(places, row_ids.begin(), &PlaceDatabase::RankedPlace::row_id);
  return row_ids;
}

void validate_scale(float map_scale, const Description& description) {
  if (map_scale != description.data().geometry.scale) {
    throw_error("the map's places were described {} the indoor option; do the same for every scan",
                map_scale > 1 ? "with" : "without");
  }
}

}  // namespace

PlaceDatabase::PlaceDatabase(std::unique_ptr<Store> store, Model model)
    : store_(std::move(store)),
      model_(std::move(model)),
      index_(model_.runner().get_descriptor_size()),
      redescribed_(std::make_unique<RedescribedPlaces>(*this)),
      radar_ranker_(std::make_unique<RadarRanker>(*store_)) {
  // Read first, so that another process cannot make it larger than the index.
  const Store::SearchGraph graph = store_->read_search_graph();
  synchronise_index();
  if (graph.node_count > 0 && graph.node_count <= std::ssize(row_ids_) &&
      row_ids_[graph.node_count - 1] == graph.last_row_id)
    index_.get_graph().deserialise(graph.bytes);
  saved_graph_size_ = index_.get_graph().size();
}

PlaceDatabase::~PlaceDatabase() = default;

std::size_t PlaceDatabase::size() const {
  const std::shared_lock lock(mutex_);
  return row_ids_.size() - removed_count_;
}

bool PlaceDatabase::is_indoor() const {
  const std::shared_lock lock(mutex_);
  return scale_ > 1;
}

std::vector<Place> PlaceDatabase::list_places() const {
  std::vector<Place> places;
  store_->read_places(0,
                      [&](RowId /*row_id*/, Place place) { places.push_back(std::move(place)); });
  return places;
}

std::optional<RowId> PlaceDatabase::find_row_id(std::int64_t id) const {
  return store_->find_row_id(id);
}

Map::Entry PlaceDatabase::load_entry(std::int64_t id, const Model& model) const {
  const std::optional<RowId> row_id = find_row_id(id);
  if (!row_id) throw_error("has no place with id {}", id);
  const Model::Runner& runner = model.runner();
  std::optional<Store::StoredPlace> stored = store_->load_places(std::array{*row_id})[0];
  std::optional<Features> features;
  if (model.is_compatible_with(model_)) {
    features =
        store_->read_features(*row_id, runner.get_descriptor_size(), runner.get_azimuth_size());
  } else if (runner.get_grid().kind == GridKind::kDhi) {
    throw_error(
        "stores no density or intensity, which that model reads; map the original scans instead");
  } else if (stored) {
    features = runner.run(create_geometry_grid(runner.get_grid(), stored->geometry));
  }
  if (!stored || !features) throw_error("has no place with id {}", id);
  features->sector_count = runner.get_grid().sectors;
  auto data = std::make_shared<Description::Data>(
      runner.get_fingerprint(), std::move(stored->geometry), std::move(*features));
  data->content_hash = store_->read_content_hash(*row_id);
  data->viewpoint = std::move(stored->viewpoint);
  return {std::move(stored->place), Description(std::move(data))};
}

void PlaceDatabase::validate_description(const Description& description) const {
  if (description.is_radar() && is_indoor())
    throw_error("is an indoor map, and radar works at the outdoor scale only");
  if (!description.is_radar() && description.data().model != model_.runner().get_fingerprint())
    throw_error("the scan was described by another model; use model().describe");
  const std::shared_lock lock(mutex_);
  if (scale_) validate_scale(*scale_, description);
}

void PlaceDatabase::synchronise_index() {
  store_->read_descriptors(row_ids_.empty() ? 0 : row_ids_.back(),
                           model_.runner().get_descriptor_size(),
                           [&](RowId row_id, std::span<const float> descriptor, bool is_removed) {
                             index_.add(descriptor);
                             row_ids_.push_back(row_id);
                             if (!is_removed) return;
                             index_.remove(row_ids_.size() - 1);
                             ++removed_count_;
                           });
  for (std::size_t i = 0; !scale_ && i < row_ids_.size(); ++i) {
    if (index_.is_removed(i)) continue;
    if (const auto stored = store_->load_places(std::array{row_ids_[i]})[0])
      scale_ = stored->geometry.scale;
  }
}

std::optional<std::size_t> PlaceDatabase::find_index(RowId row_id) const {
  const auto row = std::ranges::lower_bound(row_ids_, row_id);
  if (row == row_ids_.end() || *row != row_id) return std::nullopt;
  return row - row_ids_.begin();
}

const PoseIndex& PlaceDatabase::synchronise_poses() const {
  const std::scoped_lock lock(poses_mutex_);
  const std::size_t old_size = poses_.size();
  if (old_size == row_ids_.size()) return poses_;
  std::deque<std::pair<std::size_t, std::optional<Eigen::Isometry3d>>> new_poses;
  store_->read_places(old_size == 0 ? 0 : row_ids_[old_size - 1],
                      [&](RowId row_id, const Place& place) {
                        if (const auto index = find_index(row_id))
                          new_poses.emplace_back(*index, place.T_world_sensor);
                      });
  // Only now, so that a failed read is repeated by the next query.
  poses_.grow_to(row_ids_.size());
  for (const auto& [index, pose] : new_poses) poses_.set_pose(index, pose);
  return poses_;
}

void PlaceDatabase::add(std::span<const Map::Entry> entries) {
  if (!entries.empty()) {
    const Description& first = entries[0].description;
    for (const auto& [place, description] : entries) {
      validate_description(description);
      if (description.is_radar())
        throw_error("a place must be a LiDAR scan; radar scans can only be located");
      if (description.data().geometry.scale != first.data().geometry.scale)
        throw_error("only some of the scans were described with the indoor option");
    }
    // Another thread or process may be adding the first place too.
    std::function<void(const Geometry&)> validate_first;
    if (const std::shared_lock lock(mutex_); scale_ != first.data().geometry.scale)
      validate_first = [&](const Geometry& stored) { validate_scale(stored.scale, first); };
    store_->add(entries, validate_first);
  }
  const std::scoped_lock lock(mutex_);
  synchronise_index();
}

void PlaceDatabase::set_poses(std::span<const Place> places) {
  const auto invalidation = redescribed_->invalidate();
  const std::scoped_lock lock(mutex_);
  const std::vector<RowId> row_ids = store_->set_poses(places);
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (const auto index = find_index(row_ids[i]); index && *index < poses_.size())
      poses_.set_pose(*index, places[i].T_world_sensor);
  }
}

void PlaceDatabase::remove(std::span<const std::int64_t> ids) {
  const auto invalidation = redescribed_->invalidate();
  const std::scoped_lock lock(mutex_);
  for (const RowId row_id : store_->remove(ids)) {
    const std::optional<std::size_t> index = find_index(row_id);
    if (!index) continue;
    index_.remove(*index);
    ++removed_count_;
    if (*index < poses_.size()) poses_.set_pose(*index, std::nullopt);
  }
  if (removed_count_ == row_ids_.size()) scale_.reset();
  synchronise_index();
}

void PlaceDatabase::grow_search_graph(std::size_t limit, std::size_t max_insert_count) {
  const std::scoped_lock lock(mutex_);
  if (index_.size() <= kMaxExactSearchCount) return;
  HnswGraph& graph = index_.get_graph();
  graph.grow_to(std::min({limit, index_.size(), graph.size() + max_insert_count}));
}

void PlaceDatabase::save_search_graph(double growth_factor) {
  const std::scoped_lock lock(mutex_);
  const HnswGraph& graph = index_.get_graph();
  if (static_cast<double>(graph.size()) <= growth_factor * static_cast<double>(saved_graph_size_))
    return;
  store_->write_search_graph({row_ids_[graph.size() - 1], std::ssize(graph), graph.serialise()});
  saved_graph_size_ = graph.size();
}

std::vector<PlaceDatabase::NearbyPlace> PlaceDatabase::find_places_near(
    const Eigen::Vector3d& position, double radius, std::size_t limit) const {
  const std::shared_lock lock(mutex_);
  const PoseIndex& poses = synchronise_poses();
  std::vector<std::pair<double, std::size_t>> distances;
  for (const std::size_t index : poses.search_radius(position.head<2>(), radius, limit)) {
    const double distance = (poses.get_pose(index).translation() - position).norm();
    if (distance <= radius) distances.emplace_back(distance, index);
  }
  std::ranges::sort(distances);
  std::vector<NearbyPlace> places;
  places.reserve(distances.size());
  for (const auto& [distance, index] : distances)
    places.push_back({row_ids_[index], poses.get_pose(index)});
  return places;
}

std::vector<PlaceDatabase::RankedPlace> PlaceDatabase::to_ranked_places(
    std::span<const Index::Hit> hits) const {
  std::vector<RankedPlace> places;
  for (const Index::Hit& hit : hits) places.push_back({hit.similarity, row_ids_[hit.index]});
  return places;
}

std::vector<PlaceDatabase::RankedPlace> PlaceDatabase::search_descriptors(
    const Features& query, std::size_t count, const QueryOptions& options,
    std::size_t limit) const {
  const std::shared_lock lock(mutex_);
  if (!options.near) return to_ranked_places(index_.search(query.descriptor, count, limit));
  const PoseIndex& poses = synchronise_poses();
  if (removed_count_ < row_ids_.size() && !poses.has_any_pose())
    throw_error("has no poses, so a rough position cannot be used");
  return to_ranked_places(index_.search_subset(
      query.descriptor, count, poses.search_radius(*options.near, options.radius, limit)));
}

std::vector<PlaceDatabase::RankedPlace> PlaceDatabase::rerank(
    const Features& query, std::vector<RankedPlace> places) const {
  const YawMatcher matcher(query.azimuth, model_.runner().get_grid().sectors);
  const auto azimuths = store_->read_azimuths(list_row_ids(places), query.azimuth.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (azimuths[i].empty()) continue;
    YawEstimate estimate = matcher.match(azimuths[i]);
    places[i].similarity += estimate.similarity;
    places[i].yaws = std::move(estimate.yaws);
  }
  std::erase_if(places, [](const RankedPlace& place) { return place.yaws.empty(); });
  std::ranges::stable_sort(places, std::greater(), &RankedPlace::similarity);
  return places;
}

std::vector<PlaceDatabase::RankedPlace> PlaceDatabase::rank_best_places(
    const Description::Data& query, std::size_t count, const QueryOptions& options,
    std::size_t limit) const {
  const Features& features = query.features;
  if (!query.radar) return rerank(features, search_descriptors(features, count, options, limit));
  const std::vector<RankedPlace> shortlist =
      search_descriptors(features, std::max(count, kRadarShortlistCount), options, limit);
  return radar_ranker_->rerank(
      query, rerank(features, radar_ranker_->select_places(query, shortlist, count)));
}

std::vector<PlaceDatabase::RankedPlace> PlaceDatabase::rank_places(
    const Description& query, std::span<const RowId> row_ids) const {
  const Features& features = query.data().features;
  std::shared_lock lock(mutex_);
  std::vector<std::size_t> indices;
  for (const RowId row_id : row_ids) {
    if (const auto index = find_index(row_id)) indices.push_back(*index);
  }
  std::vector<RankedPlace> places =
      to_ranked_places(index_.search_subset(features.descriptor, indices.size(), indices));
  lock.unlock();
  return rerank(features, std::move(places));
}

std::vector<PlaceDatabase::RankedPlace> PlaceDatabase::retrieve_candidates(
    const Description& query, const QueryOptions& options, std::size_t limit) const {
  if (query.data().model != model_.runner().get_fingerprint())
    return redescribed_->retrieve_candidates(query, options);
  const double min_distance = kMinCompetitorDistanceMetres / query.data().geometry.scale;
  std::vector<RankedPlace> places;
  auto competitor = places.end();
  // The best place's neighbours can fill the top-k and hide perceptual aliasing, so the best
  // distant place is returned too.
  for (std::size_t count = options.candidates * (query.is_radar() ? kRadarRerankCountPerCandidate
                                                                  : kRerankCountPerCandidate);
       ; count *= 4) {
    places = rank_best_places(query.data(), count, options, limit);
    competitor = places.end();
    if (places.empty()) break;
    const Eigen::Vector3d up = find_world_up(*this, places[0].row_id);
    std::optional<Eigen::Vector3d> best;
    store_->read_positions(list_row_ids(places),
                           [&](std::size_t i, const std::optional<Eigen::Vector3d>& position) {
                             if (i == 0) best = position;
                             if (best && position &&
                                 ((*position - *best).norm() > min_distance ||
                                  std::abs(up.dot(*position - *best)) > kMinFloorSeparationMetres))
                               competitor = places.begin() + static_cast<std::ptrdiff_t>(i);
                             return best && competitor == places.end();
                           });
    if (places.size() < count || count > kMaxRerankCount || !best || competitor != places.end())
      break;
  }
  auto end = places.begin() + std::min<std::ptrdiff_t>(std::ssize(places), options.candidates);
  if (competitor != places.end() && competitor >= end) std::iter_swap(end++, competitor);
  places.erase(end, places.end());
  return places;
}

std::vector<RetrievedCandidate> PlaceDatabase::load_candidates(
    const std::vector<RankedPlace>& ranked_places) const {
  std::vector<RetrievedCandidate> candidates;
  auto places = store_->load_places(list_row_ids(ranked_places));
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (std::optional<Store::StoredPlace>& stored = places[i]) {
      candidates.push_back({std::move(stored->place), std::move(stored->geometry),
                            ranked_places[i].yaws, ranked_places[i].similarity});
    }
  }
  return candidates;
}

}  // namespace polarloc
