// Adds loop closure to an odometry loop: odometry_loop SEQUENCE
// The sequence's files replace a sensor's driver, and its poses, if it has any, the odometry.
#include <iostream>
#include <polarloc/polarloc.hpp>

int main(int argc, char** argv) try {
  const polarloc::ScanReader reader(argc > 1 ? argv[1] : ".");
  const polarloc::Poses odometry = reader.read_poses();
  const polarloc::ScanOptions options{.up = reader.get_sequence().up};
  polarloc::Preprocessor preprocessor;
  polarloc::LoopDetector detector;
  for (std::size_t i = 0; i < reader.size(); ++i) {
    polarloc::Frame frame = reader.read_frame(i);
    if (!odometry.empty()) frame.stamp.T_odometry_sensor = odometry[i];
    const auto keyframe_id = static_cast<std::int64_t>(1000 + i);  // Any ids of your own.

    frame = preprocessor.process(std::move(frame));
    const polarloc::Description description = detector.model().describe(frame.points, options);
    const polarloc::Match match = detector.update(keyframe_id, frame.stamp, description);
    if (match.accepted() && match.best) {
      // A pose graph's edge: from place.id to keyframe_id, weighted by match.best->information.
      std::cout << keyframe_id << " revisits " << match.best->place.id << " at "
                << match.best->T_match_query.translation().transpose() << '\n';
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
