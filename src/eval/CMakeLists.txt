polarloc_target(polarloc_eval FRONT_END
  SOURCES ground_truth.cpp map_image.cpp protocols.cpp report.cpp scan_context.cpp scores.cpp
          splits.cpp summary.cpp
  PRIVATE $<LINK_ONLY:polarloc> nlohmann_json::nlohmann_json TBB::tbb)
polarloc_embed(report.cpp src/eval/report.html)
