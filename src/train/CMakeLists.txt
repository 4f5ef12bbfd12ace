find_package(Protobuf CONFIG REQUIRED GLOBAL)
find_package(ONNX REQUIRED GLOBAL)
find_package(tomlplusplus REQUIRED GLOBAL)

# Recipes, networks and model files: all that needs no LibTorch.
polarloc_target(polarloc_network COLD
  SOURCES ../network/graph.cpp ../network/layers.cpp ../network/polar_network.cpp
          ../network/rlpr_network.cpp fuse.cpp int8.cpp onnx_backend.cpp recipe.cpp resnet_weights.cpp
  PUBLIC polarloc_grids
  PRIVATE nlohmann_json::nlohmann_json ONNX::onnx_proto protobuf::libprotobuf tomlplusplus::tomlplusplus)
# Under the thread sanitizer, protobuf's headers would add a field that its library's messages lack.
set_source_files_properties(fuse.cpp int8.cpp onnx_backend.cpp
  PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
polarloc_embed(recipe.cpp recipes/default.toml recipes/fine-tuning.toml recipes/radar.toml
  recipes/refe.toml recipes/rlpr-pretraining.toml recipes/rlpr.toml)

if(POLARLOC_TRAINER)
  find_package(Torch REQUIRED GLOBAL)
  polarloc_target(polarloc_training
    SOURCES branches.cpp checkpoint.cpp losses.cpp optimiser.cpp recorded_source.cpp simulated_source.cpp
            scan_function.cpp stages.cpp torch_backend.cpp trainer.cpp validation.cpp
    PUBLIC polarloc_io polarloc_network polarloc_sim torch
    PRIVATE hwy::hwy nlohmann_json::nlohmann_json TBB::tbb)
endif()

# The verification score is fitted to what the run-time library measures.
if(POLARLOC_RUNTIME)
  polarloc_target(polarloc_score_training
    SOURCES radar_score_samples.cpp score_fit.cpp score_queries.cpp score_samples.cpp score_training.cpp
    PUBLIC polarloc polarloc_sim
    PRIVATE TBB::tbb)
endif()
