# polarloc::polarloc, and what installs it. It is shared and exports only the public API, so a
# caller needs Eigen and no other library's headers.
include(${CMAKE_CURRENT_LIST_DIR}/ExportedSymbols.cmake)
set(version_script ${CMAKE_CURRENT_BINARY_DIR}/exported.map)
polarloc_write_version_script(${version_script})
add_library(polarloc_shared SHARED
  $<TARGET_OBJECTS:polarloc> $<TARGET_OBJECTS:polarloc_io> $<TARGET_OBJECTS:polarloc_grids>)
add_library(polarloc::polarloc ALIAS polarloc_shared)
set_target_properties(polarloc_shared PROPERTIES
  OUTPUT_NAME polarloc
  EXPORT_NAME polarloc
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${version_script})
# The public headers ask less of a caller than the sources do of their compiler.
target_compile_features(polarloc_shared INTERFACE cxx_std_20)
target_include_directories(polarloc_shared INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(polarloc_shared PUBLIC Eigen3::Eigen PRIVATE polarloc)
target_link_options(polarloc_shared PRIVATE
  LINKER:--version-script=${version_script} LINKER:--no-undefined)

# model.hpp checks this against the caller's. It is measured again whenever the flags change.
if(NOT "${POLARLOC_MEASURED_FLAGS}" STREQUAL "${CMAKE_CXX_FLAGS}")
  unset(HAVE_POLARLOC_POSE_ALIGNMENT CACHE)
  set(POLARLOC_MEASURED_FLAGS "${CMAKE_CXX_FLAGS}" CACHE INTERNAL "")
endif()
include(CheckTypeSize)
block()
  set(CMAKE_REQUIRED_LIBRARIES Eigen3::Eigen)
  set(CMAKE_EXTRA_INCLUDE_FILES Eigen/Core)
  check_type_size("char[alignof(Eigen::Matrix4d)]" POLARLOC_POSE_ALIGNMENT LANGUAGE CXX)
endblock()
target_compile_definitions(polarloc_shared INTERFACE
  POLARLOC_POSE_ALIGNMENT=${POLARLOC_POSE_ALIGNMENT})

include(CMakePackageConfigHelpers)
write_basic_package_version_file(polarloc-config-version.cmake COMPATIBILITY SameMajorVersion)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/polarloc)
install(TARGETS polarloc_shared EXPORT polarloc-targets LIBRARY COMPONENT library)
install(EXPORT polarloc-targets NAMESPACE polarloc:: DESTINATION ${package} COMPONENT library)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/polarloc-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/polarloc-config-version.cmake
  DESTINATION ${package} COMPONENT library)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/polarloc TYPE INCLUDE COMPONENT library)
# The default model is compiled in as well.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/models/ DESTINATION ${CMAKE_INSTALL_DATADIR}/polarloc
  COMPONENT library FILES_MATCHING PATTERN *.onnx)
