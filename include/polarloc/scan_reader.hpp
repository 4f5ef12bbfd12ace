#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "polarloc/frame.hpp"
#include "polarloc/sequence.hpp"

namespace polarloc {

/// One cloud topic of a ROS bag. The library parses no bag itself: the Python package implements
/// this interface, and so can a C++ program. Methods are called from many threads.
class BagReader {
 public:
  virtual ~BagReader() = default;

  /// The time of each cloud, in ascending order.
  [[nodiscard]] virtual std::vector<Time> list_times() const = 0;
  /// `stamp` belongs to that cloud, and is for `decode_point_cloud2`.
  [[nodiscard]] virtual Frame read_frame(std::size_t index, const Stamp& stamp) const = 0;
  /// The same message as a radar scan. With several topics, each other topic's nearest message is
  /// joined to that of the first, in its frame.
  [[nodiscard]] virtual RadarScan read_radar_scan(std::size_t index, RadarKind kind,
                                                  const RadarImageOptions& options) const = 0;
  /// A pose for each cloud. `source` is a topic, "tf:" and a frame, or empty for the bag's default
  /// source, and the result is empty if it has none. With `of_body`, the poses are those of the
  /// odometry's child frame and not of the sensor.
  [[nodiscard]] virtual Poses read_poses(const std::string& source, bool of_body) const = 0;
};

/// `parts` are one bag, a directory of bags, or the files of a split bag. `topic` is empty if the
/// caller chose none, and separates several radars by commas.
using BagOpener = std::function<std::shared_ptr<const BagReader>(
    const std::vector<std::filesystem::path>& parts, const std::string& topic)>;

struct ReaderOptions {
  SequenceOptions sequence = {};
  /// The kind of radar. Without it, the scans are a LiDAR's.
  std::optional<RadarKind> radar = {};
  RadarImageOptions radar_image = {};
  RadarCalibration radar_calibration = {};
  /// Overrides the data set's `ScanOptions::up`.
  std::optional<Eigen::Vector3f> up = {};
  /// A pose file that covers every scan, or a bag's topic or "tf:FRAME". A bag's clouds before its
  /// first pose and after its last are skipped.
  std::filesystem::path odometry = {};
  /// A pose file, or a bag's topic or "tf:FRAME", to use in place of the input's own poses.
  std::filesystem::path poses = {};
  /// Whether the points are in the poses' world frame. By default a sample of scans decides.
  std::optional<bool> is_world_frame = {};
  /// The extrinsic, if odometry and poses are those of a body and not of the sensor.
  std::optional<Eigen::Isometry3d> T_body_sensor = {};
  std::string topic = {};  ///< As for `BagOpener`.
  BagOpener open_bag = {};
  /// Is told of input that is skipped, since the library never prints.
  std::function<void(const std::string& message)> on_warning = {};
};

/// Reads frames by index from a sequence directory, a data set, a bag, or a list of scan files and
/// directories. Scans in a world frame are transformed to the sensor's by the odometry or the
/// poses, and are an error without either. Copies share their state, and every method is safe from
/// many threads.
class ScanReader {
 public:
  explicit ScanReader(const std::filesystem::path& input, const ReaderOptions& options = {});
  /// Several bags are the parts of one. Other inputs are concatenated, and then have no times and
  /// no poses of their own.
  explicit ScanReader(std::span<const std::filesystem::path> inputs,
                      const ReaderOptions& options = {});

  [[nodiscard]] std::size_t size() const;
  /// Paths, times, layout, format and up direction. A bag's paths are only names.
  [[nodiscard]] const Sequence& get_sequence() const;
  /// Nothing for LiDAR.
  [[nodiscard]] std::optional<RadarKind> get_radar_kind() const;
  /// The file's name, or in a bag the time in nanoseconds.
  [[nodiscard]] std::string get_name(std::size_t index) const;
  /// One for each frame. Frames without times are taken to be 0.1 s apart.
  [[nodiscard]] const std::vector<Stamp>& get_stamps() const;

  /// Throws `Error`, with the scan's path, if that scan is unreadable.
  [[nodiscard]] Frame read_frame(std::size_t index) const;
  /// `T_world_sensor` for each frame, from a pose file or a bag's topic or "tf:FRAME". By default
  /// they are `ReaderOptions::poses` or the input's own, and the result is empty if there are none.
  [[nodiscard]] Poses read_poses(const std::filesystem::path& source = {}) const;
  /// Unless an up direction was given, tests on a sample of scans whether it is +z. It throws
  /// `Error` with the direction if it is conclusively not, and warns if it seems not to be.
  void check_up_direction() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// Whether `path` is a ROS 1 `.bag`, or a ROS 2 `.mcap`, `.db3` or bag directory, or a directory
/// that has bags and no scans.
bool is_bag(const std::filesystem::path& path);

/// The pose at each of `query_times`, if `poses` has one then or close by on both sides, as for a
/// timed pose file. `pose_times` must ascend.
Poses interpolate_poses(std::vector<Time> pose_times, std::vector<Eigen::Isometry3d> poses,
                        const std::vector<Time>& query_times);

/// Whether a sample of a sequence's scans is evidently in the sensor's frame and not in the world
/// frame of `poses`: for a `BagReader` to verify a frame's name. `read_points` may throw `Error`.
bool are_in_sensor_frame(const std::function<Scan(std::size_t index)>& read_points,
                         const Poses& poses);

/// Reads `ReaderOptions::T_body_sensor` from a file of 12 or 16 values.
Eigen::Isometry3d read_extrinsic(const std::filesystem::path& file);

}  // namespace polarloc
