find_package(CLI11 REQUIRED GLOBAL)
find_package(indicators REQUIRED GLOBAL)

polarloc_target(polarloc_front COLD FRONT_END
  SOURCES front.cpp html_report_writer.cpp outputs.cpp progress.cpp radar_options.cpp
  PUBLIC CLI11::CLI11 TBB::tbb
  PRIVATE $<LINK_ONLY:polarloc_grids> indicators::indicators)
target_include_directories(polarloc_front PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(polarloc_front PRIVATE POLARLOC_VERSION="${PROJECT_VERSION}")

if(POLARLOC_RUNTIME)
  # The Python package's command is this library too.
  polarloc_target(polarloc_commands COLD FRONT_END
    SOURCES command_line.cpp evaluate.cpp info.cpp input.cpp maps.cpp match_csv.cpp queries.cpp
            csv_fields.cpp mapping.cpp optimize_report.cpp reports.cpp scan_progress.cpp track.cpp
    PUBLIC polarloc_front polarloc_eval
    PRIVATE nlohmann_json::nlohmann_json)
  polarloc_target(polarloc_command EXECUTABLE COLD FRONT_END
    SOURCES command_main.cpp
    PRIVATE polarloc_commands)
  set_target_properties(polarloc_command PROPERTIES OUTPUT_NAME polarloc)
  install(TARGETS polarloc_command)
endif()

if(POLARLOC_SIMULATOR)
  polarloc_target(polarloc-simulate EXECUTABLE COLD
    SOURCES simulate_main.cpp
    PRIVATE polarloc_front polarloc_io polarloc_sim)
  install(TARGETS polarloc-simulate)
endif()

if(POLARLOC_TRAINER)
  polarloc_target(polarloc-train EXECUTABLE COLD
    SOURCES train_main.cpp
    PRIVATE polarloc_front polarloc_training)
  if(POLARLOC_RUNTIME)
    target_link_libraries(polarloc-train PRIVATE polarloc_score_training)
    target_compile_definitions(polarloc-train PRIVATE POLARLOC_HAS_RUNTIME)
  endif()
  polarloc_embed(train_main.cpp cli/stages.html models/default.onnx models/radar.onnx)
  install(TARGETS polarloc-train)
endif()
