#include "polarloc/map.hpp"

#include "core/errors.hpp"
#include "core/files.hpp"
#include "map/map_state.hpp"

namespace polarloc {
namespace {

namespace fs = std::filesystem;

/// Saving rewrites the entire search graph, so it waits for this growth factor, or for closing.
constexpr double kGraphSaveGrowthFactor = 1.25;
/// Above 1, so that a lagging search graph catches up, with the cost amortised over additions.
constexpr std::size_t kGraphInsertionsPerPlace = 4;

}  // namespace

Map::Map(std::unique_ptr<State> state) : state_(std::move(state)) {}
Map::Map(Map&&) noexcept = default;
Map& Map::operator=(Map&&) noexcept = default;
Map::~Map() = default;

Map Map::create(const fs::path& file, const Model& model) {
  return with_path_context(file, [&] {
    create_new_file(file);
    return Map(std::make_unique<State>(file, std::make_unique<Store>(file, model.onnx()), model));
  });
}

Map Map::open(const fs::path& file, Access access) {
  return with_path_context(file, [&] {
    auto store = std::make_unique<Store>(file, access);
    Model model = Model::from_onnx(store->read_model());
    return Map(std::make_unique<State>(file, std::move(store), std::move(model)));
  });
}

Map Map::in_memory(const Model& model) {
  return Map(std::make_unique<State>("the map", std::make_unique<Store>(std::nullopt, model.onnx()),
                                     model));
}

const Model& Map::model() const { return state_->places.get_model(); }

std::size_t Map::size() const { return state_->places.size(); }

bool Map::indoor() const { return state_->places.is_indoor(); }

int Map::get_format_version() const {
  return with_path_context(state_->file,
                           [&] { return state_->places.get_store().read_format_version(); });
}

std::vector<Session> Map::list_sessions() const {
  return with_path_context(state_->file,
                           [&] { return state_->places.get_store().list_sessions(); });
}

void Map::add(std::span<const Entry> entries) {
  with_path_context(state_->file, [&] {
    state_->places.add(entries);
    state_->places.grow_search_graph(PlaceDatabase::kNoLimit,
                                     kGraphInsertionsPerPlace * entries.size());
    state_->places.save_search_graph(kGraphSaveGrowthFactor);
  });
}

void Map::add(const Place& place, const Description& description) {
  add(std::array{Entry{place, description}});
}

std::vector<Place> Map::places() const {
  return with_path_context(state_->file, [&] { return state_->places.list_places(); });
}

Map::Entry Map::entry(std::int64_t id, const Model& model) const {
  return with_path_context(state_->file, [&] { return state_->places.load_entry(id, model); });
}

Map Map::described_with(const Model& model) const {
  Map copy = in_memory(model);
  for (const Place& place : places()) copy.add(std::array{entry(place.id, model)});
  return copy;
}

void Map::set_poses(std::span<const Place> places) {
  with_path_context(state_->file, [&] { state_->places.set_poses(places); });
}

void Map::remove(std::span<const std::int64_t> ids) {
  with_path_context(state_->file, [&] { state_->places.remove(ids); });
}

std::int64_t Map::reserve_ids(const std::string& key, std::size_t count) {
  return with_path_context(
      state_->file, [&] { return state_->places.get_store().reserve_ids({.key = key}, count); });
}

}  // namespace polarloc
