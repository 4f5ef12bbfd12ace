#pragma once

#include "map/place_database.hpp"

namespace polarloc {

struct Map::State {
  State(std::filesystem::path name, std::unique_ptr<Store> store, Model model)
      : file(std::move(name)), places(std::move(store), std::move(model)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    try {
      places.save_search_graph(1);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the graph is only a cache
    }
  }

  std::filesystem::path file;
  PlaceDatabase places;
};

/// Gives the library's own classes a map's state. Its address survives a move of the map.
struct MapAccess {
  using State = Map::State;

  static State& get_state(Map& map) { return *map.state_; }
  static const State& get_state(const Map& map) { return *map.state_; }
};

}  // namespace polarloc
