#pragma once

#include <Eigen/Geometry>
#include <filesystem>
#include <memory>
#include <span>

#include "polarloc/scan.hpp"

namespace polarloc {

/// Whether the extension is .pcd, .las or .laz.
bool is_writable_cloud(const std::filesystem::path& file);

/// Throws unless `voxel_size` is from 0.001 to 100 metres.
void validate_voxel_size(double voxel_size);

/// Streams the first point in each voxel to a file, in bounded memory. Without `commit`, an
/// existing file is unchanged.
class CloudWriter {
 public:
  /// `bounds` holds the sensor's positions. It decides the offset of a LAS file, and whether a PCD
  /// file needs doubles.
  CloudWriter(const std::filesystem::path& file, double voxel_size,
              const Eigen::AlignedBox3d& bounds);
  CloudWriter(const CloudWriter&) = delete;
  CloudWriter& operator=(const CloudWriter&) = delete;
  ~CloudWriter();

  void add_points(std::span<const Point> points, const Eigen::Isometry3d& T_world_points);
  /// Returns the number of points written. It must be the last call.
  std::size_t commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace polarloc
