#pragma once

#include "polarloc/scan_reader.hpp"

namespace polarloc::cli {

/// The whole `polarloc` command, for the native program and the Python package. Only the package
/// can open bags. Returns the exit code.
int run_command_line(int argc, char** argv, const BagOpener& open_bag = {});

}  // namespace polarloc::cli
