find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
  OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# STABLE_ABI takes effect from Python 3.12.
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE STABLE_ABI
  arrays.cpp bags.cpp command.cpp descriptions.cpp frames.cpp map_builder.cpp maps.cpp matches.cpp
  mapping.cpp module.cpp pipeline.cpp radar.cpp reading.cpp tracking.cpp)
polarloc_set_flags(_core)
polarloc_use_precompiled_header(_core)
polarloc_group_sources(_core)
target_compile_options(_core PRIVATE -O1)
target_compile_definitions(_core PRIVATE POLARLOC_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE polarloc_commands)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

# This build directory can go on PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/polarloc)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  polarloc/*.py polarloc/py.typed)
foreach(source ${sources})
  configure_file(${source} ${source} COPYONLY)
endforeach()
nanobind_add_stub(polarloc_python MODULE polarloc._core OUTPUT ${package}/_core.pyi
  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} DEPENDS _core)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION polarloc COMPONENT python)
  install(FILES ${package}/_core.pyi DESTINATION polarloc COMPONENT python)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/models/ DESTINATION ${SKBUILD_DATA_DIR}/share/polarloc
    COMPONENT python FILES_MATCHING PATTERN *.onnx)
endif()
