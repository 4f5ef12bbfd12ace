#include "bindings.hpp"
#include "polarloc/error.hpp"

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace polarloc::python;
  module.attr("version") = POLARLOC_VERSION;
  const nb::exception<polarloc::Error> error(module, "Error", PyExc_RuntimeError);
  error.attr("__doc__") = "Bad input or a failed file operation. Finding no match is not an error.";
  // A type must be bound before it is used as a default argument.
  bind_frames(module);
  bind_descriptions(module);
  bind_radar(module);
  bind_reading(module);
  bind_matches(module);
  bind_tracking(module);
  bind_pipeline(module);
  bind_maps(module);
  bind_map_builder(module);
  bind_mapping(module);
  bind_command(module);
}
