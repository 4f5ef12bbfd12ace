find_package(Eigen3 REQUIRED GLOBAL)
find_package(fmt REQUIRED GLOBAL)

# The flags of every target. A precompiled header is valid only under the flags that built it.
function(polarloc_set_flags name)
  target_compile_features(${name} PUBLIC cxx_std_23)
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wshadow -fno-math-errno -fPIC)
  # GCC reports an uninitialised value inside Eigen's Transform::inverse, where there is none.
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    # The kernels use neither AES nor bfloat16, and SVE has not been tested.
    set(disabled_targets "HWY_NEON|HWY_NEON_BF16|HWY_ALL_SVE")
    # Notes that GCC before 10.1 passed Eigen's types differently.
    target_compile_options(${name} PRIVATE -Wno-psabi)
  else()
    # The kernels gain nothing from these Highway targets over the next older one.
    set(disabled_targets "HWY_SSSE3|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2")
  endif()
  target_compile_definitions(${name} PRIVATE "HWY_DISABLED_TARGETS=(${disabled_targets})")
  target_link_libraries(${name} PRIVATE Eigen3::Eigen fmt::fmt)
endfunction()

# GCC finds precompiled.hpp.gch on the include path. With target_precompile_headers, ccache would
# hash that file and the build's paths, so no package could reuse an object, and clang-tidy would
# try to load it.
add_library(polarloc_precompiled_object OBJECT ${CMAKE_CURRENT_LIST_DIR}/precompiled.hpp)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/precompiled.hpp
  PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -xc++-header)
polarloc_set_flags(polarloc_precompiled_object)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/precompiled)
add_custom_target(polarloc_precompiled
  COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_OBJECTS:polarloc_precompiled_object>
          ${PROJECT_BINARY_DIR}/precompiled/precompiled.hpp.gch
  DEPENDS polarloc_precompiled_object)

function(polarloc_use_precompiled_header name)
  add_dependencies(${name} polarloc_precompiled)
  target_include_directories(${name} PRIVATE
    ${polarloc_BINARY_DIR}/precompiled ${polarloc_SOURCE_DIR}/cmake)
  target_compile_options(${name} PRIVATE --include=precompiled.hpp)
endfunction()

# The sources of one directory share their template instantiations, so names in their anonymous
# namespaces must differ. A Highway kernel includes its own file again, and is compiled alone.
function(polarloc_group_sources name)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${POLARLOC_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${name} SOURCES)
  foreach(source ${sources})
    file(STRINGS ${source} is_kernel REGEX "hwy/foreach_target.h")
    cmake_path(ABSOLUTE_PATH source NORMALIZE OUTPUT_VARIABLE path)
    cmake_path(GET path PARENT_PATH directory)
    cmake_path(GET directory FILENAME group)
    if(NOT is_kernel)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# An internal library, or with EXECUTABLE a program. COLD marks code outside every inner loop, which
# is optimised less and so compiles faster. FRONT_END code cannot include the library's internal
# headers, and so must name the library's targets in $<LINK_ONLY:...>.
function(polarloc_target name)
  cmake_parse_arguments(ARG "EXECUTABLE;COLD;FRONT_END" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  if(ARG_EXECUTABLE)
    add_executable(${name} ${ARG_SOURCES})
    # -fPIE would override -fPIC.
    set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  else()
    add_library(${name} STATIC ${ARG_SOURCES})
  endif()
  polarloc_set_flags(${name})
  polarloc_use_precompiled_header(${name})
  polarloc_group_sources(${name})
  if(ARG_COLD)
    target_compile_options(${name} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Og>)
  endif()
  if(ARG_FRONT_END)
    target_link_libraries(${name} PUBLIC polarloc_public_headers)
  else()
    target_include_directories(${name} PUBLIC ${polarloc_SOURCE_DIR}/include ${polarloc_SOURCE_DIR}/src)
  endif()
  target_link_libraries(${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# Lets `source` use POLARLOC_EMBED on the listed files, and rebuilds it when they change.
function(polarloc_embed source)
  list(TRANSFORM ARGN PREPEND ${polarloc_SOURCE_DIR}/)
  set_source_files_properties(${source} PROPERTIES
    OBJECT_DEPENDS "${ARGN}"
    COMPILE_DEFINITIONS POLARLOC_SOURCE_DIR="${polarloc_SOURCE_DIR}")
endfunction()
