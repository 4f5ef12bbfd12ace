# What the run-time commands, the bindings and eval compile against: the public headers, and of
# src/ only the general utilities in core/ and eval/ itself. An internal header is not found.
set(visible_sources ${PROJECT_BINARY_DIR}/front_end_include)
file(MAKE_DIRECTORY ${visible_sources})
foreach(directory core eval)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${directory} ${visible_sources}/${directory} SYMBOLIC)
endforeach()
add_library(polarloc_public_headers INTERFACE)
target_include_directories(polarloc_public_headers INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${visible_sources})
target_link_libraries(polarloc_public_headers INTERFACE Eigen3::Eigen fmt::fmt)
