// Closes the loops of a recorded sequence on all threads: close_loops SEQUENCE [ODOMETRY]
#include <iostream>
#include <polarloc/polarloc.hpp>

int main(int argc, char** argv) try {
  const polarloc::ScanReader reader(argc > 1 ? argv[1] : ".",
                                    {.odometry = argc > 2 ? argv[2] : ""});
  const polarloc::ScanPipeline pipeline(reader, polarloc::Model::shipped());
  polarloc::detect_loops(pipeline, [](const polarloc::FrameResult& result) {
    if (!result.error.empty()) std::cerr << result.error << '\n';
    for (const polarloc::Match& match : result.matches) {
      // A pose graph takes match.best->T_match_query and match.best->information from here.
      if (match.accepted() && match.best)
        std::cout << result.index << " revisits " << match.best->place.id << '\n';
    }
  });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
