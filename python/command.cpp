#include <nanobind/stl/vector.h>

#include "bags.hpp"
#include "bindings.hpp"
#include "command_line.hpp"

namespace polarloc::python {
namespace {

int run_command(const std::vector<nb::bytes>& arguments) {
  std::vector<char*> argv(arguments.size() + 1);
  // The command line only reads them.
  std::ranges::transform(arguments, argv.begin(),
                         [](const nb::bytes& text) { return const_cast<char*>(text.c_str()); });
  const nb::gil_scoped_release unlocked;
  return cli::run_command_line(static_cast<int>(arguments.size()), argv.data(), open_bag);
}

}  // namespace

void bind_command(nb::module_& module) {
  module.def("run_command", run_command, "argv"_a, "Returns the exit code.");
}

}  // namespace polarloc::python
