#pragma once

#include <memory>

#include "bindings.hpp"
#include "polarloc/error.hpp"
#include "polarloc/map.hpp"

namespace polarloc::python {

/// Python's `Map`. Each call shares ownership of the map while it runs, so `close` is safe while
/// other threads are querying. `map` is read and written under the GIL.
struct MapHandle {
  std::shared_ptr<Map> map;

  [[nodiscard]] const std::shared_ptr<Map>& get_open_map() const {
    if (!map) throw Error("the map is closed");
    return map;
  }
};

/// nanobind would call a pointer to a method on the `MapHandle`, so it gets a function instead.
template <typename Result, typename... Arguments>
auto wrap_method(Result (Map::*method)(Arguments...) const) {
  return [method](const Map& map, Arguments... arguments) -> Result {
    return (map.*method)(arguments...);
  };
}

template <typename Result, typename... Arguments>
auto wrap_method(Result (Map::*method)(Arguments...)) {
  return [method](Map& map, Arguments... arguments) { return (map.*method)(arguments...); };
}

}  // namespace polarloc::python

/// Lets bindings take and return a `Map`, where Python holds a `MapHandle`.
template <>
struct nanobind::detail::type_caster<polarloc::Map> {
  using Value = polarloc::Map;
  using Handle = polarloc::python::MapHandle;
  // NOLINTBEGIN(readability-identifier-naming, google-explicit-constructor): nanobind's protocol
  static constexpr auto Name = const_name<Handle>();
  template <typename T>
  using Cast = precise_cast_t<T>;
  template <typename T>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (!isinstance<Handle>(source) || !inst_ready(source)) return false;
    owner = *inst_ptr<Handle>(source);
    return true;
  }

  static handle from_cpp(Value&& map, rv_policy /*policy*/, cleanup_list* cleanup) noexcept {
    return make_caster<Handle>::from_cpp(Handle{std::make_shared<Value>(std::move(map))},
                                         rv_policy::move, cleanup);
  }

  operator Value*() const { return owner.get_open_map().get(); }
  operator Value&() const { return *owner.get_open_map(); }
  // NOLINTEND(readability-identifier-naming, google-explicit-constructor)

  Handle owner;
};
