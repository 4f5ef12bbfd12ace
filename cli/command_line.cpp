#include "command_line.hpp"

#include <unistd.h>

#include <CLI/CLI.hpp>

#include "core/errors.hpp"
#include "eval/splits.hpp"
#include "front.hpp"
#include "mapping.hpp"
#include "options.hpp"
#include "polarloc/inspect.hpp"
#include "track.hpp"

namespace polarloc::cli {
namespace {

constexpr const char* kSequenceHelp = "A directory of scans, a public data set or a ROS bag";
constexpr const char* kMapHelp = "A file from polarloc map";

/// These commands link LibTorch, Embree or ONNX, which would slow every start, so each is in a
/// program of its own beside this one.
void add_external_subcommand(CLI::App& app, const char* name, const std::string& program_suffix,
                             const char* summary, char** argv) {
  CLI::App& command = *app.add_subcommand(name, summary);
  command.set_help_flag();
  command.prefix_command();
  command.callback([name, program_suffix, argv] {
    const auto program = std::filesystem::read_symlink("/proc/self/exe")
                             .replace_filename("polarloc-" + program_suffix);
    execv(program.c_str(), argv);
    if (errno == ENOENT)
      throw_error("this installation has no {} command; build polarloc from its source", name);
    throw_error("{}: cannot be run: {}", program.string(), std::generic_category().message(errno));
  });
}

/// The Python package's entry point runs the node, and never reaches this.
void add_ros_subcommand(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("ros", "Run a ROS 2 node; needs the Python package");
  command.footer("Example: polarloc ros site.map");
  command.prefix_command();
  command.callback([] {
    throw_error(
        "the ROS 2 node is in the Python package; install it, and run python -m polarloc ros");
  });
}

void add_format_options(CLI::App& command, InputOptions& options) {
  command
      .add_option(
          "--format", options.sequence.format,
          "Of .bin scans that are outside their data set's directories, such as nclt or float32x5")
      ->check([](const std::string& format) -> std::string {
        try {
          check_scan_format(format);
          return {};
        } catch (const Error& error) {
          return error.what();
        }
      });
  command.add_option("--scan-frame", options.scan_frame, "The points' frame; by default detected")
      ->check(CLI::IsMember({"sensor", "world"}));
  command.add_option("--select", options.sequence.select, "A nuScenes location or scene");
  command.add_option("--topic", options.topic,
                     "A bag's cloud topic if it has several, or radar topics with commas");
}

void add_poses_option(CLI::App& command, std::filesystem::path& poses) {
  command.add_option("--poses", poses,
                     "A pose file (KITTI, TUM or headed CSV), or a bag's topic or tf:FRAME");
}

void add_extrinsic_option(CLI::App& command, std::filesystem::path& extrinsic) {
  command.add_option("--extrinsic", extrinsic, "T_body_sensor, if the poses are of a body");
}

/// For every command that describes scans.
void add_scan_options(CLI::App& command, InputOptions& input, DescribeOptions& describe) {
  add_format_options(command, input);
  command.add_option("--up", input.up, "X,Y,Z against gravity in the scans' frame, if not +z")
      ->delimiter(',')
      ->expected(3)
      ->allow_extra_args(false);
  CLI::Option* const odometry =
      command.add_option("--odometry", input.odometry, "A pose file, or a bag's topic or tf:FRAME");
  add_extrinsic_option(command, input.extrinsic);
  command.add_flag("--deskewed", describe.deskewed, "Leave points that have times where they are")
      ->needs(odometry);
  command
      .add_option("--provider", describe.provider,
                  "Where ONNX Runtime runs the model, such as cuda")
      ->capture_default_str();
}

void add_model_options(CLI::App& command, DescribeOptions& options) {
  command.add_option("--model", options.model, "An .onnx file; by default the built-in model");
  command.add_flag("--indoor", options.indoor, "Force the scale of rooms and aisles");
}

void add_query_options(CLI::App& command, QueryOptions& options) {
  command.add_option("--threshold", options.threshold, "Minimum score that is accepted")
      ->check(CLI::Range(0.001, 1.0))
      ->capture_default_str();
  command.add_option("--candidates", options.candidates, "Places to align for each scan")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
}

void add_near_options(CLI::App& command, std::vector<double>& position, QueryOptions& query) {
  CLI::Option* const near =
      command.add_option("--near", position, "X,Y of a rough position in the map")
          ->delimiter(',')
          ->expected(2)
          ->allow_extra_args(false);
  command.add_option("--radius", query.radius, "Metres around --near")
      ->check(CLI::PositiveNumber)
      ->capture_default_str()
      ->needs(near);
}

void add_loop_options(CLI::App& command, LoopOptions& options) {
  const auto add_option = [&](const char* name, double& value, const char* help) {
    command.add_option(name, value, help)->check(CLI::NonNegativeNumber)->capture_default_str();
  };
  add_option("--gap-seconds", options.gap_seconds, "Minimum age of a loop's first scan");
  add_option("--gap-metres", options.gap_metres, "Minimum path length around a loop");
  add_option("--drift", options.drift, "Maximum odometry error, as a fraction of a loop's length");
}

void add_force_flag(CLI::App& command, bool& force) {
  command.add_flag("--force", force, "Replace an output that exists");
}

void add_report_option(CLI::App& command, std::filesystem::path& report) {
  command.add_option("--report", report, "An .html report to write, or its data as .json");
}

CLI::Option* add_odometry_sigma_option(CLI::App& command, std::array<double, 2>& sigmas) {
  return command
      .add_option("--odometry-sigma", sigmas, "METRES,DEGREES of odometry drift in 100 m")
      ->delimiter(',')
      ->check(CLI::Range(1e-6, 1e6).description(""))
      ->capture_default_str();
}

void add_voxel_size_option(CLI::App& command, double& metres) {
  command.add_option("--voxel-size", metres, "The cloud has one point in each voxel, in metres")
      ->check(CLI::Range(0.001, 100.0))
      ->capture_default_str();
}

void add_radar_query_options(CLI::App& command, InputOptions& input, DescribeOptions& describe) {
  input.radar.add_to(command);
  command.add_option("--radar-extrinsic", input.radar_extrinsic,
                     "A file with the radar's pose in the frame of the map's LiDAR");
  command
      .add_option("--radar-height", input.radar_calibration.height_metres,
                  "Metres above the ground; by default the LiDAR's")
      ->check(CLI::Range(0.0, 20.0));
  command
      .add_option("--radar-fov", input.radar_calibration.fov_degrees,
                  "Degrees of horizontal field of view; by default estimated")
      ->check(CLI::Range(10.0, 360.0));
  command.add_option("--model", describe.model,
                     "A radar model's .onnx file; by default the built-in one");
}

void add_match_output_options(CLI::App& command, MatchOutputOptions& options) {
  command.add_option("--out", options.csv, "The CSV file; by default standard output");
  command.add_flag("--statistics", options.statistics,
                   "Add a CSV column for each statistic behind the score");
  add_report_option(command, options.report);
  CLI::Option* const graph =
      command.add_option("--g2o", options.g2o, "A pose graph to write, of odometry and matches")
          ->needs("--odometry");
  add_odometry_sigma_option(command, options.odometry_sigma)->needs(graph);
  add_force_flag(command, options.force);
}

void define_options(CLI::App& command, LoopsOptions& options) {
  command.add_option("SEQUENCE", options.sequence, kSequenceHelp)->required();
  add_scan_options(command, options.input, options.describe);
  add_model_options(command, options.describe);
  add_query_options(command, options.query);
  add_loop_options(command, options.loop);
  add_match_output_options(command, options.output);
}

void define_options(CLI::App& command, MapOptions& options) {
  command.add_option("INPUT", options.source, "A sequence, a ROS bag, a merged cloud or a map")
      ->required();
  command.add_option("--out", options.out, "The map file")->required();
  command.add_flag("--tiles", options.tiles,
                   "INPUT is a directory of the parts of one merged cloud");
  add_scan_options(command, options.input, options.describe);
  add_poses_option(command, options.input.poses);
  add_model_options(command, options.describe);
  add_force_flag(command, options.force);
  command
      .add_flag("--append", options.append,
                "Add to the map that --out names; with --force, even look-alike places")
      ->excludes("--model");
}

void define_options(CLI::App& command, LocateOptions& options) {
  command.add_option("MAP", options.map, kMapHelp)->required();
  command
      .add_option("SCANS", options.scans,
                  "Scan files, sequence directories, or the parts of one bag")
      ->required();
  add_scan_options(command, options.input, options.describe);
  add_radar_query_options(command, options.input, options.describe);
  add_query_options(command, options.query);
  command.add_option("--top", options.match_count, "Rows for each scan, best first")
      ->check(CLI::Range(1, 1000));
  add_near_options(command, options.near, options.query);
  add_match_output_options(command, options.output);
}

void define_options(CLI::App& command, TrackOptions& options) {
  command.add_option("MAP", options.map, kMapHelp)->required();
  command.add_option("SEQUENCE", options.sequence, kSequenceHelp)->required();
  add_scan_options(command, options.input, options.describe);
  add_radar_query_options(command, options.input, options.describe);
  add_query_options(command, options.query);
  add_near_options(command, options.near, options.query);
  command
      .add_option("--initial-pose", options.initial_pose,
                  "X,Y,YAW of the first scan, in metres and degrees, to within a few of each")
      ->delimiter(',')
      ->expected(3)
      ->allow_extra_args(false)
      ->excludes("--near");
  command.add_option("--out", options.csv, "The CSV file; by default standard output");
  command.add_option("--tum", options.tum, "A TUM trajectory to write, of the scans with a pose");
  add_report_option(command, options.report);
  add_force_flag(command, options.force);
}

void define_options(CLI::App& command, EditOptions& options) {
  command.add_option("MAP", options.map, kMapHelp)->required();
  add_poses_option(command, options.poses);
  add_extrinsic_option(command, options.extrinsic);
  command.add_option("--remove", options.remove, "Ids and ranges, such as 3,10-20")
      ->delimiter(',')
      ->excludes("--poses");
  command.add_option("--remove-session", options.remove_session, "A name or key, as info lists")
      ->excludes("--poses", "--remove");
}

void define_options(CLI::App& command, OptimizeCommandOptions& options) {
  command.add_option("SEQUENCE", options.sequences, kSequenceHelp)->required();
  command.add_option("--out", options.out, "The output directory")->required();
  add_scan_options(command, options.input, options.describe);
  for (const auto& [flag, values] :
       {std::pair("--odometry", &options.odometries), std::pair("--extrinsic", &options.extrinsics),
        std::pair("--topic", &options.topics), std::pair("--format", &options.formats)}) {
    CLI::Option* const option = command.get_option(flag);
    option->description(option->get_description() + "; once, or once for each sequence")
        ->take_last()
        ->each([values](const std::string& value) { values->push_back(value); });
  }
  add_odometry_sigma_option(command, options.odometry_sigma)->needs("--odometry");
  add_model_options(command, options.describe);
  add_query_options(command, options.optimize.query);
  add_loop_options(command, options.optimize.loop);
  add_voxel_size_option(command, options.optimize.voxel_size);
  command.add_option("--cloud-format", options.optimize.cloud_format, "Of the merged cloud")
      ->check(CLI::IsMember({"pcd", "laz", "las", "none"}))
      ->capture_default_str();
  add_report_option(command, options.report);
  add_force_flag(command, options.optimize.force);
}

void define_options(CLI::App& command, MergeCommandOptions& options) {
  command.add_option("MAP", options.maps, "Two or more maps; the first gives the frame")
      ->required()
      ->expected(2, -1);
  command.add_option("--out", options.out, "The merged map")->required();
  add_odometry_sigma_option(command, options.odometry_sigma);
  add_force_flag(command, options.force);
}

void define_options(CLI::App& command, ExportOptions& options) {
  command.add_option("MAP", options.map, kMapHelp)->required();
  command.add_option("--cloud", options.cloud, "A .pcd, .laz or .las file to write");
  command.add_option("--trajectory", options.trajectory,
                     "A pose file to write: TUM if it ends in .tum, or else 12 columns");
  add_voxel_size_option(command, options.voxel_size);
  add_force_flag(command, options.force);
}

void define_options(CLI::App& command, EvalOptions& options) {
  command.add_option("SEQUENCE", options.sequence, kSequenceHelp)->required();
  add_scan_options(command, options.input, options.describe);
  options.input.radar.add_to(command);
  add_poses_option(command, options.input.poses);
  add_model_options(command, options.describe);
  add_query_options(command, options.query);
  add_loop_options(command, options.loop);
  command
      .add_option("--map", options.map_sequence,
                  "Locate in this other sequence, instead of closing loops")
      ->excludes("--odometry", "--poses");
  std::vector<std::string> split_names;
  for (const eval::Split& split : eval::list_named_splits()) split_names.push_back(split.name);
  command
      .add_option("--protocol", options.protocol,
                  "A published split; SEQUENCE is the data set's root")
      ->check(CLI::IsMember(split_names))
      ->excludes("--map", "--odometry", "--poses");
  command
      .add_option("--revisit-metres", options.revisit_metres,
                  "Maximum distance of a revisited place; by default 5, or 9 for radar")
      ->check(CLI::PositiveNumber);
  command.add_flag("--descriptor-only", options.descriptor_only, "Skip verification");
  command.add_flag("--scan-context", options.scan_context, "Score Scan Context instead")
      ->excludes("--model");
  command
      .add_option("--descriptors", options.descriptors,
                  "Score these instead: an .npy file for each sequence, the map first")
      ->excludes("--model", "--scan-context");
  command.add_flag("--json", options.json, "Print JSON");
  add_report_option(command, options.report);
  add_force_flag(command, options.force);
}

void define_options(CLI::App& command, InfoOptions& options) {
  command.add_option("PATH", options.path, "A scan, sequence, ROS bag, map or model")->required();
  add_format_options(command, options.input);
  options.input.radar.add_to(command);
  add_poses_option(command, options.input.poses);
  command.add_flag("--json", options.json, "Print JSON");
}

void add_commands(CLI::App& app, char** argv, const BagOpener& open_bag) {
  const auto add = [&]<typename Options>(const char* name, void (*run_command)(const Options&),
                                         const char* summary, const char* example) {
    const auto options = std::make_shared<Options>();
    if constexpr (requires { options->input; }) options->input.open_bag = open_bag;
    define_options(add_command(app, name, summary, example, [=](int) { run_command(*options); }),
                   *options);
  };
  add("loops", run_loops, "Find which earlier scan each scan of a sequence revisits",
      "polarloc loops drive/ --out loops.csv");
  add("map", run_map, "Make a map from a sequence, a merged cloud or another map",
      "polarloc map drive/ --out site.map");
  add("locate", run_locate, "Find where scans were taken in a map",
      "polarloc locate site.map today/ --out matches.csv");
  add("track", run_track, "Give each scan of a sequence a pose in a map",
      "polarloc track site.map today/ --out poses.csv");
  add("optimize", run_optimize, "Make one consistent map, cloud and trajectory from sequences",
      "polarloc optimize monday/ tuesday/ --out site/");
  add("merge", run_merge, "Align maps in different frames, and join them",
      "polarloc merge north.map south.map --out site.map");
  add("export", run_export, "Write a map as a cloud and a trajectory",
      "polarloc export site.map --cloud site.laz --trajectory site.txt");
  add("edit", run_edit, "Change a map's poses, or remove places or a session",
      "polarloc edit site.map --poses optimised.txt");
  add("eval", run_eval, "Score polarloc against a sequence's poses",
      "polarloc eval today/ --map drive/");
  add("info", run_info, "Show how a scan, sequence, map or model is read", "polarloc info drive/");

  add_ros_subcommand(app);
  add_external_subcommand(app, "simulate", "simulate", "Write a simulated sequence", argv);
  add_external_subcommand(app, "train", "train",
                          "Train a model on your sequences, or in simulated worlds", argv);
  add_external_subcommand(app, "stages", "train", "Draw each stage of a network as a scan rotates",
                          argv);
  add_external_subcommand(app, "bench", "bench", "Measure speed, or robustness in simulated worlds",
                          argv);
  // Last, since a command inherits the footer that is there when it is added.
  app.footer(
      "Example: polarloc loops drive/ --out loops.csv\n"
      "Exit codes: 0 done, 1 error, 2 wrong command line, 3 done without some scans or sequences");
}

}  // namespace

int run_command_line(int argc, char** argv, const BagOpener& open_bag) {
  return run(argc, argv, [&](CLI::App& app) { add_commands(app, argv, open_bag); });
}

}  // namespace polarloc::cli
