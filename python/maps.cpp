#include <nanobind/stl/pair.h>

#include "arrays.hpp"
#include "map_handle.hpp"

namespace polarloc::python {
namespace {

namespace fs = std::filesystem;
using Entry = std::pair<Place, Description>;

void bind_constructors(nb::class_<MapHandle>& type) {
  type.def_static(
          "create",
          [](const fs::path& file, const Model* model) {
            return Map::create(file, get_model_or_builtin(model));
          },
          "file"_a, "model"_a = nb::none(), WithoutGil(), "Raises Error if the file exists.")
      .def_static(
          "open",
          [](const fs::path& file, bool append) {
            return Map::open(file, append ? Map::Access::kAppend : Map::Access::kRead);
          },
          "file"_a, nb::kw_only(), "append"_a = false, WithoutGil(),
          "Without append, the map cannot be changed.")
      .def_static(
          "in_memory",
          [](const Model* model) { return Map::in_memory(get_model_or_builtin(model)); },
          "model"_a = nb::none(), WithoutGil())
      .def(
          "close", [](MapHandle& self) { self.map.reset(); },
          "Releases the file once running calls and the map's Tracks are done with it.")
      .def(
          "__enter__", [](MapHandle& self) -> MapHandle& { return self; }, nb::rv_policy::reference)
      .def("__exit__", [](MapHandle& self, const nb::args&) { self.map.reset(); });
}

void bind_mutators(nb::class_<MapHandle>& type) {
  type.def("add", wrap_method(nb::overload_cast<const Place&, const Description&>(&Map::add)),
           "place"_a, "description"_a, WithoutGil(), "The place is on disk when this returns.")
      .def(
          "add",
          [](Map& map, const std::vector<Entry>& pairs) {
            std::vector<Map::Entry> entries;
            entries.reserve(pairs.size());
            for (const auto& [place, description] : pairs) entries.push_back({place, description});
            map.add(entries);
          },
          "entries"_a, WithoutGil(), "Adds them in one transaction.")
      .def(
          "set_poses", [](Map& map, const std::vector<Place>& places) { map.set_poses(places); },
          "places"_a, WithoutGil(), "Gives each place with one of these ids the new pose.")
      .def(
          "remove", [](Map& map, const std::vector<std::int64_t>& ids) { map.remove(ids); },
          "ids"_a, WithoutGil())
      .def("reserve_ids", wrap_method(&Map::reserve_ids), "key"_a, "count"_a, WithoutGil(),
           "The first of count unused ids. The same key gets the same ids again.");
}

}  // namespace

void bind_maps(nb::module_& module) {
  nb::class_<Session>(module, "Session", "One input of a map. It owns ids first_id to last_id.")
      .def_ro("key", &Session::key)
      .def_ro("name", &Session::name)
      .def_ro("sensor", &Session::sensor)
      .def_ro("first_id", &Session::first_id)
      .def_ro("last_id", &Session::last_id);

  nb::class_<MapHandle> type(module, "Map",
                             "Places in one file, with the model that described them.");
  bind_constructors(type);
  bind_mutators(type);
  type.def_prop_ro("model", wrap_method(&Map::model), nb::rv_policy::copy,
                   "Descriptions must come from this model.")
      .def_prop_ro("indoor", wrap_method(&Map::indoor), "To pass to Model.describe.")
      .def("__len__", wrap_method(&Map::size), WithoutGil())
      .def("get_format_version", wrap_method(&Map::get_format_version), WithoutGil())
      .def("list_sessions", wrap_method(&Map::list_sessions), WithoutGil(), "In order of id.")
      .def("places", wrap_method(&Map::places), WithoutGil(), "In the order that they were added.")
      .def(
          "entry",
          [](const Map& map, std::int64_t id, const Model& model) {
            const auto [place, description] = map.entry(id, model);
            return Entry(place, description);
          },
          "id"_a, "model"_a, WithoutGil(),
          "A stored place as the model describes it, ready for another map.")
      .def("described_with", wrap_method(&Map::described_with), "model"_a, WithoutGil(),
           "A copy in memory, with every place as the model describes it.")
      .def("find_hypotheses", wrap_method(&Map::find_hypotheses), "query"_a,
           "options"_a.sig("QueryOptions()") = QueryOptions(), "count"_a = 1, WithoutGil(),
           "Up to count possible poses, best first. locate applies a threshold to the first.")
      .def("locate", wrap_method(&Map::locate), "query"_a,
           "options"_a.sig("QueryOptions()") = QueryOptions(), WithoutGil())
      .def("locate_top", wrap_method(&Map::locate_top), "query"_a, "count"_a,
           "options"_a.sig("QueryOptions()") = QueryOptions(), WithoutGil(),
           "Up to count places, best fit first, each with its own decision.");
}

}  // namespace polarloc::python
