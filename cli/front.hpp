#pragma once

#include <functional>
#include <stdexcept>
#include <string>

namespace CLI {
class App;
}

/// Code that all of the executables share.
namespace polarloc::cli {

/// The output was written, but some of the input was left out of it.
struct PartlyDone : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The library's messages name an option between backquotes. This replaces each by its flag.
std::string translate_option_names(std::string message);

/// Postpones a fatal signal such as SIGINT until the end of the scope, so that a database commit
/// can finish. A second signal takes effect at once.
class SignalDeferral {
 public:
  SignalDeferral();
  SignalDeferral(const SignalDeferral&) = delete;
  SignalDeferral& operator=(const SignalDeferral&) = delete;
  ~SignalDeferral();

  [[nodiscard]] static bool is_signal_pending();
};

/// Lets `define` add commands to the app, then parses and runs. Returns the exit code: 0 on
/// success, 1 for an error in the input or the run, 2 for a wrong command line, 3 for `PartlyDone`.
/// A fatal signal deletes the temporary files of uncommitted outputs.
int run(int argc, char** argv, const std::function<void(CLI::App&)>& define);

/// Adds a command with `--threads`. `body` receives the thread count, which also limits TBB.
CLI::App& add_command(CLI::App& app, const char* name, const char* summary, const char* example,
                      std::function<void(int threads)> body);

}  // namespace polarloc::cli
