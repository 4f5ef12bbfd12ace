#pragma once

#include <nanobind/nanobind.h>

#include <mutex>

/// Each `bind_` function adds one part of the API to the module. To add a part, write one, call it
/// in module.cpp, and list its names in polarloc/__init__.py.
namespace polarloc::python {

namespace nb = nanobind;
using nb::literals::operator""_a;  // NOLINT(misc-unused-using-decls): for the including files

/// For a function that touches no Python object.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

/// Makes a type that serves one thread at a time safe from many. Lock it only without the GIL.
template <typename T>
struct Synchronised {
  T value;
  std::mutex mutex = {};
};

void bind_frames(nb::module_& module);
void bind_reading(nb::module_& module);
void bind_descriptions(nb::module_& module);
void bind_matches(nb::module_& module);
void bind_maps(nb::module_& module);
void bind_map_builder(nb::module_& module);
void bind_mapping(nb::module_& module);
void bind_tracking(nb::module_& module);
void bind_radar(nb::module_& module);
void bind_pipeline(nb::module_& module);
void bind_command(nb::module_& module);

}  // namespace polarloc::python
