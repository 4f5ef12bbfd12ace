cmake_minimum_required(VERSION 4.4)
project(close_loops LANGUAGES CXX)

if(NOT TARGET polarloc::polarloc)
  add_subdirectory(.. polarloc)
endif()
# The public headers need no more than plain C++20.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
add_executable(close_loops close_loops.cpp)
target_link_libraries(close_loops PRIVATE polarloc::polarloc)
add_executable(odometry_loop odometry_loop.cpp)
target_link_libraries(odometry_loop PRIVATE polarloc::polarloc)
