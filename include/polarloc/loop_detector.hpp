#pragma once

#include <memory>

#include "polarloc/match.hpp"
#include "polarloc/model.hpp"

namespace polarloc {

struct LoopOptions {
  /// A scan closes a loop only with one that is both this old and this far back along the path.
  double gap_seconds = 30;
  double gap_metres = 10;
  /// The maximum error of the caller's odometry, as a fraction of a loop's length.
  double drift = 0.1;
};

/// Finds revisits within one sequence: call `update` for each scan. It needs no odometry, since it
/// registers each scan to the previous ones. It rejects loops that the motion rules out, and
/// accumulates evidence along the path as a `Track` does.
///
/// Every method is safe from many threads, and queries run concurrently.
class LoopDetector {
 public:
  explicit LoopDetector(const Model& model = Model::shipped(), const LoopOptions& options = {});
  /// Resumes from the file that `save` wrote, with the model that is stored in it.
  static LoopDetector restore(const std::filesystem::path& file, const LoopOptions& options = {});
  LoopDetector(LoopDetector&&) noexcept;
  LoopDetector& operator=(LoopDetector&&) noexcept;
  ~LoopDetector();

  /// Descriptions for `add` and `query` must come from this model.
  [[nodiscard]] const Model& model() const;
  /// The number of stored places.
  [[nodiscard]] std::size_t size() const;

  /// `query`, then `add`, as one atomic step.
  Match update(std::int64_t id, const Stamp& stamp, const Description& description,
               const QueryOptions& options = {});

  /// A stationary scan is not stored. Throws if `stamp` is earlier than the previous one.
  void add(std::int64_t id, const Stamp& stamp, const Description& description);

  /// Has no effect on any later result.
  [[nodiscard]] Match query(const Stamp& stamp, const Description& description,
                            const QueryOptions& options = {}) const;

  /// Replaces `file` atomically. It also opens as a `Map`, with the odometry for poses.
  void save(const std::filesystem::path& file) const;

 private:
  friend struct LoopDetectorAccess;
  struct State;
  explicit LoopDetector(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace polarloc
