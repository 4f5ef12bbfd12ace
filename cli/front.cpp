#include "front.hpp"

#include <fmt/format.h>
#include <tbb/global_control.h>
#include <tbb/info.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <csignal>

#include "polarloc/output_file.hpp"

namespace polarloc::cli {
namespace {

std::atomic<bool> is_deferring = false;
std::atomic<int> pending_signal = 0;

void handle_fatal_signal(int signal_number) {
  if (is_deferring && pending_signal.exchange(signal_number) == 0) return;
  remove_temporary_files();
  std::signal(signal_number, SIG_DFL);
  std::raise(signal_number);
}

/// A signal that the parent process ignores, as nohup does SIGHUP, stays ignored.
void install_signal_handlers() {
  for (const int signal_number : {SIGHUP, SIGINT, SIGPIPE, SIGTERM}) {
    if (std::signal(signal_number, handle_fatal_signal) == SIG_IGN)
      std::signal(signal_number, SIG_IGN);
  }
  // A write past the file size limit then fails with EFBIG, as one to a full disk does with ENOSPC.
  std::signal(SIGXFSZ, SIG_IGN);
}

/// NaN passes every range check, and some options have no range.
void require_finite_numbers(CLI::App& app) {
  const auto check_finite = [](const std::string& text) {
    return std::isfinite(std::strtod(text.c_str(), nullptr)) ? "" : text + " is not finite";
  };
  for (CLI::App* command : app.get_subcommands({})) {
    for (CLI::Option* option : command->get_options()) {
      if (option->get_type_name().contains("FLOAT")) option->check(check_finite);
    }
  }
}

}  // namespace

std::string translate_option_names(std::string message) {
  constexpr auto kFlags = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"`append`", "--append"},
       {"`clockwise`", "--azimuth-direction"},
       {"`force`", "--force"},
       {"`format`", "--format"},
       {"`has_azimuth_rows`", "--azimuth-axis"},
       {"`is_world_frame`=false", "--scan-frame sensor"},
       {"`metres_per_bin`", "--range-resolution"},
       {"`odometry`", "--odometry"},
       {"`poses`", "--poses"},
       {"`radar`=4d or chip", "--sensor radar-4d or radar-chip"},
       {"`radar`=scanning", "--sensor radar-scanning"},
       {"`radar`", "--sensor"},
       {"`select`", "--select"},
       {"`up`", "--up"}});
  for (const auto& [name, flag] : kFlags) {
    while (message.contains(name)) message.replace(message.find(name), name.size(), flag);
  }
  return message;
}

SignalDeferral::SignalDeferral() { is_deferring = true; }

SignalDeferral::~SignalDeferral() {
  is_deferring = false;
  if (is_signal_pending()) std::raise(pending_signal);
}

bool SignalDeferral::is_signal_pending() { return pending_signal != 0; }

int run(int argc, char** argv, const std::function<void(CLI::App&)>& define) {
  install_signal_handlers();
  CLI::App app(
      "Finds where a LiDAR or radar scan was taken: a verified pose, or the reason for rejection.",
      "polarloc");
  try {
    app.set_version_flag("--version", POLARLOC_VERSION);
    app.require_subcommand(1);
    define(app);
    require_finite_numbers(app);
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::bad_alloc&) {
    std::fputs("polarloc: out of memory; use fewer --threads or a smaller input\n", stderr);
    return 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "polarloc: {}\n", translate_option_names(error.what()));
    return dynamic_cast<const PartlyDone*>(&error) != nullptr ? 3 : 1;
  }
}

CLI::App& add_command(CLI::App& app, const char* name, const char* summary, const char* example,
                      std::function<void(int threads)> body) {
  CLI::App& command = *app.add_subcommand(name, summary);
  const auto threads = std::make_shared<int>(tbb::info::default_concurrency());
  command.add_option("--threads", *threads, "Threads to use; by default all")
      ->check(CLI::Range(1, 1024));
  command.footer(fmt::format("Example: {}", example));
  command.callback([threads, body = std::move(body)] {
    const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, *threads);
    body(*threads);
  });
  return command;
}

}  // namespace polarloc::cli
