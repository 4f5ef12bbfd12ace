find_package(GTest REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
include(GoogleTest)
# clang-tidy looks for its settings above each unity source.
configure_file(.clang-tidy .clang-tidy COPYONLY)

polarloc_target(polarloc_test_support
  SOURCES support.cpp
  PUBLIC polarloc polarloc_sim GTest::gmock_main hwy::hwy ${RAPIDCHECK_LIBRARY})

polarloc_target(library_tests EXECUTABLE COLD
  SOURCES cloud_test.cpp eval_test.cpp gap_bridging_test.cpp geometry_test.cpp grid_test.cpp index_test.cpp
          landmarks_test.cpp localizer_test.cpp loop_detector_test.cpp map_test.cpp scan_file_test.cpp sequence_test.cpp sim_test.cpp
          pipeline_test.cpp radar_test.cpp neighbour_grid_test.cpp normal_equations_test.cpp table_test.cpp track_test.cpp
          transformer_kernels_test.cpp verification_test.cpp voxel_set_test.cpp
  PRIVATE polarloc_test_support polarloc_eval liblzf::liblzf SQLite3::SQLite3)
polarloc_embed(map_test.cpp)
polarloc_embed(radar_test.cpp)

set(programs library_tests)
if(POLARLOC_TRAINER)
  polarloc_target(training_tests EXECUTABLE COLD
    SOURCES network_test.cpp training_test.cpp
    PRIVATE polarloc_test_support polarloc_training)
  polarloc_embed(network_test.cpp)
  list(APPEND programs training_tests)
endif()

foreach(tests ${programs})
  gtest_discover_tests(${tests} DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)
endforeach()

# So that the checks and the compiler see it. ./dev fuzz builds it with libFuzzer.
polarloc_target(fuzz_target COLD SOURCES fuzz/parsers_fuzz.cpp PRIVATE polarloc)

set(python_test_environment
  POLARLOC_BUILD=${PROJECT_BINARY_DIR} PYTHONPATH=${PROJECT_BINARY_DIR}/python)
file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  add_test(NAME ${name} COMMAND Python::Interpreter -m pytest -q -rs -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${python_test_environment}"
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in")
endforeach()

if(POLARLOC_PYTHON)
  add_subdirectory(ros)
endif()
