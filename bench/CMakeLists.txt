polarloc_target(polarloc-bench EXECUTABLE
  SOURCES cases.cpp main.cpp radar.cpp robustness.cpp scale.cpp speed.cpp tracking.cpp
  PRIVATE polarloc polarloc_front polarloc_eval polarloc_network polarloc_sim)
polarloc_embed(speed.cpp models/refe.onnx)
install(TARGETS polarloc-bench)
