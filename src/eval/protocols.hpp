#pragma once

#include <functional>
#include <vector>

#include "eval/outcome.hpp"
#include "polarloc/pipeline.hpp"

namespace polarloc::eval {

/// A sequence with a reference pose for each frame, in a world frame whose z is vertical.
struct ReferenceSequence {
  ScanPipeline pipeline;
  std::vector<Eigen::Isometry3d> poses;
  /// Another method's descriptor of frame `result.index`, to score in place of the pipeline's. It
  /// is called from many threads, may throw `Error`, and may store its times in `result`.
  std::function<std::vector<float>(FrameResult& result)> compute_descriptor = {};
  /// Whether a frame is under a ceiling. Without it, the reference heights are taken to be exact.
  std::function<bool(std::size_t index)> has_ceiling = {};
};

/// Scans that are described already, such as a simulator's.
struct DescribedScans {
  std::vector<Description> descriptions = {};
  std::vector<Eigen::Isometry3d> poses = {};
};

/// The scans are stamped one second apart.
ReferenceSequence create_reference_sequence(const Model& model, DescribedScans scans);

/// How the descriptor alone finds places. The first two compare by inner product.
enum class Search : std::uint8_t { kExact, kHnsw, kEuclidean, kScanContext };

struct Protocol {
  std::string name = {};
  double radius = kRevisitMetres;
  double max_heading_degrees = 180;  ///< Between a revisit and its place.
  double min_height_tolerance_metres = kFloorHeightMetres;
  Search search = Search::kExact;
  bool is_verified = true;  ///< Whether queries are also located, which needs their descriptions.
  QueryOptions query = {};
  std::optional<LoopOptions> loop = {};  ///< For `evaluate_loops`.
};

/// Scores `locate_frames` in a map of the other sequence. Both must share a world frame.
/// `on_frame` sees every frame of both, and one that fails has no outcome.
std::vector<Outcome> evaluate_localisation(const ReferenceSequence& map,
                                           const ReferenceSequence& queries,
                                           const Protocol& protocol = {},
                                           const FrameCallback& on_frame = {});

/// Scores `detect_loops`. Only frames beyond the gaps, by the reference path, count as revisited.
std::vector<Outcome> evaluate_loops(const ReferenceSequence& sequence,
                                    const Protocol& protocol = {},
                                    const FrameCallback& on_frame = {});

}  // namespace polarloc::eval
