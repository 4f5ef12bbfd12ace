#pragma once

#include "preprocess/geometry.hpp"

namespace polarloc {

/// A scan downsampled to the first point in each voxel, which unlike the centre lies on a surface.
/// The points are in the scan's frame.
class VoxelGrid {
 public:
  /// Only one instance can exist on a thread at a time, since they share their counters.
  explicit VoxelGrid(const ScanView& scan);
  VoxelGrid(const VoxelGrid&) = delete;
  VoxelGrid& operator=(const VoxelGrid&) = delete;
  ~VoxelGrid();

  /// Without the voxels that hold far fewer returns than a surface would, as snow and dust do.
  [[nodiscard]] const Cloud& get_points() const { return points_; }
  /// The first this many have enough returns to be ground. A reflection under a wet road has not.
  [[nodiscard]] std::size_t get_supported_count() const { return supported_count_; }

  /// The further points of a grid whose voxels are `subdivision` times smaller, out to a range that
  /// is as many times shorter.
  [[nodiscard]] Cloud extract_finer_points(int subdivision) const;

 private:
  ScanView scan_;
  Cloud points_;
  std::size_t supported_count_ = 0;
  std::vector<std::int32_t> occupied_voxels_;
};

}  // namespace polarloc
