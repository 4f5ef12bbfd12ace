#pragma once

#include <Eigen/Geometry>
#include <functional>
#include <vector>

#include "polarloc/scan.hpp"
#include "polarloc/sequence.hpp"

/// Distinguishes scans in the sensor's frame from scans that were registered to a world frame.
namespace polarloc {

enum class PointFrame : std::uint8_t { kUnknown, kSensor, kWorld };

struct PosedScan {
  Scan points;  ///< Finite, and at least one.
  Eigen::Isometry3d T_world_sensor;
};

/// Up to nine evenly spaced indices into `scan_count` scans, including the first and the last.
std::vector<std::size_t> select_sample_indices(std::size_t scan_count);

/// A scan's points surround its sensor, so their centre follows the poses in the world frame and is
/// nearly constant in the sensor's. `kUnknown` if the poses stay too near the origin to tell.
PointFrame classify_point_frame(const std::vector<PosedScan>& samples);

/// Returns an empty scan for an unreadable one.
using PointReader = std::function<Scan(std::size_t index)>;

/// As above, for a sample of the scans that have a pose.
PointFrame classify_point_frame(const PointReader& read_points, const Poses& poses);

/// The test for a sequence without poses: the scans' centres leave the origin, while consecutive
/// scans coincide.
bool is_world_frame_sequence(std::size_t scan_count, const PointReader& read_points);

/// In place, and in double precision.
void transform_points(const Eigen::Isometry3d& transform, Scan& points);

}  // namespace polarloc
