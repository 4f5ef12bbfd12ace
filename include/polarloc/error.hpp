#pragma once

#include <stdexcept>

namespace polarloc {

/// Bad input or a failed file operation. The text names the file, the cause and the remedy.
/// Finding no match is not an error: see `Match::reason`.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace polarloc
