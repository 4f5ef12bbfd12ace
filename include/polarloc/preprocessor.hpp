#pragma once

#include <memory>

#include "polarloc/frame.hpp"

namespace polarloc {

struct PreprocessorOptions {
  /// As `ScanOptions::indoor`: submaps cover a third of the path.
  bool indoor = false;
  /// Clear it if points that have times are deskewed already.
  bool deskew = true;
};

/// Deskews LiDAR frames, and accumulates sparse or narrow ones into submaps, by the odometry in
/// their stamps. It is causal: a result depends on no later frame. It holds the frames of the last
/// 8 m and 10 s. Sparse radar sweeps are accumulated too, by their Doppler velocity if there
/// is no odometry. Any other frame passes through unchanged.
///
/// One preprocessor serves one sequence, on one thread at a time.
class Preprocessor {
 public:
  explicit Preprocessor(const PreprocessorOptions& options = {});
  Preprocessor(Preprocessor&&) noexcept;
  Preprocessor& operator=(Preprocessor&&) noexcept;
  ~Preprocessor();

  /// Takes each frame in order. The result is in the sensor's frame at `frame.stamp.time`, and its
  /// `point_times` still say when each point was measured.
  [[nodiscard]] Frame process(Frame frame);
  /// Takes the stamp of a frame that was lost or unreadable, whose odometry still counts.
  void skip_frame(const Stamp& stamp);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace polarloc
