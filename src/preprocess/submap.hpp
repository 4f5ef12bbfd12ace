#pragma once

#include <memory>
#include <span>
#include <vector>

#include "polarloc/preprocessor.hpp"

/// The steps of `Preprocessor`, which `ScanPipeline` runs on many threads. `stamps` are those of
/// the sequence so far: the last is the current frame's.
namespace polarloc {

/// Moves each point to where the sensor would have seen it at the frame's own time. The velocity
/// comes from the last three stamps. Without point times or recent odometry, nothing moves.
void deskew(Frame& frame, std::span<const Stamp> stamps);

/// Whether a frame has so few points, or so narrow a field of view, that it needs its predecessors.
bool needs_submap(const Frame& frame);

/// The indices in `stamps` of the earlier frames of the current frame's submap, in descending
/// order. No later submap reaches further back than the last of them.
std::vector<std::size_t> select_submap_frames(std::span<const Stamp> stamps,
                                              const PreprocessorOptions& options, bool is_radar);

/// `current` with the points of the `earlier` frames, newest first, moved into its frame.
Frame build_submap(const Frame& current, std::span<const Frame* const> earlier,
                   const PreprocessorOptions& options);

}  // namespace polarloc
