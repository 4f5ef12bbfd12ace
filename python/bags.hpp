#pragma once

#include "bindings.hpp"
#include "polarloc/scan_reader.hpp"

namespace polarloc::python {

/// The functions that `polarloc.bags` calls.
void bind_bag_support(nb::module_& module);

/// A `BagOpener` over `polarloc.bags.Bag`. It takes the GIL itself, as the reader's methods do.
std::shared_ptr<const BagReader> open_bag(const std::vector<std::filesystem::path>& parts,
                                          const std::string& topic);

}  // namespace polarloc::python
