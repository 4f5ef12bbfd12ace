#pragma once

#include "polarloc/radar.hpp"
#include "polarloc/sequence.hpp"

namespace polarloc {

/// One radar's sweep, among those that make up a scan.
struct Sweep {
  std::filesystem::path file;
  Eigen::Isometry3f T_scan_sweep;
};

/// The radar scans of one sequence. Their frame has x forward, y left and z up.
struct RadarSequence {
  RadarKind kind = RadarKind::kScanning;
  RadarImageOptions image = {};
  Sequence frames = {};
  std::vector<std::vector<Sweep>> sweeps = {};  ///< Of each frame in nuScenes; otherwise empty.
  Poses known_poses = {};                       ///< Where reading the frames gave them too.

  /// Safe from many threads. An error names the file.
  [[nodiscard]] RadarScan read(std::size_t i) const;
  /// From the data set's own files. Empty if there are none.
  [[nodiscard]] Poses poses() const;
};

/// A plain directory, or the radar of a sequence in MulRan, Oxford, Boreas, Snail-Radar or
/// nuScenes.
RadarSequence read_radar_sequence(const std::filesystem::path& directory, RadarKind kind,
                                  const SequenceOptions& options = {},
                                  const RadarImageOptions& image = {});

}  // namespace polarloc
