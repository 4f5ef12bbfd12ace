#pragma once

#include <memory>

#include "polarloc/match.hpp"
#include "polarloc/model.hpp"

namespace polarloc {

class Map;

/// Accumulates evidence along one sequence of queries, which finds revisits where a single scan is
/// inconclusive. It needs a map with poses. `LoopDetector` does the same internally.
///
/// One track serves one sequence, on one thread at a time. A copy continues independently.
class Track {
 public:
  /// Without the map, a track can only confirm the candidate that `Map::locate` returned.
  Track();
  /// `map` must outlive the track.
  explicit Track(const Map& map);

  /// Takes the result of `Map::locate` for each scan, in order, and returns it revised by the
  /// earlier scans. The higher of `match.threshold` and `options.threshold` applies.
  [[nodiscard]] Match follow(const Description& scan, Match match,
                             const QueryOptions& options = {});
  /// The same, with the scan's odometry pose if `stamp` has one.
  [[nodiscard]] Match follow(const Stamp& stamp, const Description& scan, Match match,
                             const QueryOptions& options = {});

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace polarloc
