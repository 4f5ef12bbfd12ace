#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "polarloc/pipeline.hpp"
#include "radar_options.hpp"

/// The commands of the main executable, each with its options. command_line.cpp fills them in.
namespace polarloc::cli {

/// How scans and their poses are read.
struct InputOptions {
  SequenceOptions sequence;
  RadarOptions radar;
  std::string topic;
  std::string scan_frame;
  BagOpener open_bag;
  std::vector<float> up;
  std::filesystem::path odometry;
  std::filesystem::path poses;
  std::filesystem::path extrinsic;
  std::filesystem::path radar_extrinsic;
  RadarCalibration radar_calibration;  ///< Without the extrinsic, which is in that file.
};

/// How scans are described.
struct DescribeOptions {
  std::filesystem::path model;
  std::string provider = "cpu";
  bool indoor = false;
  bool deskewed = false;
};

/// What `loops` and `locate` write.
struct MatchOutputOptions {
  std::filesystem::path csv;
  std::filesystem::path report;
  std::filesystem::path g2o;
  std::array<double, 2> odometry_sigma{0.5, 0.5};
  bool statistics = false;
  bool force = false;
};

struct LoopsOptions {
  std::filesystem::path sequence;
  InputOptions input;
  DescribeOptions describe;
  QueryOptions query;
  LoopOptions loop;
  MatchOutputOptions output;
};
void run_loops(const LoopsOptions& options);

struct LocateOptions {
  std::filesystem::path map;
  std::vector<std::filesystem::path> scans;
  InputOptions input;
  DescribeOptions describe;
  QueryOptions query;
  std::vector<double> near;
  std::size_t match_count = 1;
  MatchOutputOptions output;
};
void run_locate(const LocateOptions& options);

struct EvalOptions {
  std::filesystem::path sequence;
  std::filesystem::path map_sequence;
  std::string protocol;
  InputOptions input;
  DescribeOptions describe;
  QueryOptions query;
  LoopOptions loop;
  std::optional<double> revisit_metres;
  std::vector<std::filesystem::path> descriptors;
  bool scan_context = false;
  bool descriptor_only = false;
  std::filesystem::path report;
  bool force = false;
  bool json = false;
};
void run_eval(const EvalOptions& options);

struct MapOptions {
  std::filesystem::path source;
  std::filesystem::path out;
  InputOptions input;
  DescribeOptions describe;
  bool tiles = false;
  bool append = false;
  bool force = false;
};
void run_map(const MapOptions& options);

struct EditOptions {
  std::filesystem::path map;
  std::filesystem::path poses;
  std::filesystem::path extrinsic;
  std::vector<std::string> remove;
  std::string remove_session;
};
void run_edit(const EditOptions& options);

struct InfoOptions {
  std::filesystem::path path;
  InputOptions input;
  bool json = false;
};
void run_info(const InfoOptions& options);

}  // namespace polarloc::cli
