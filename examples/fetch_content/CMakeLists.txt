cmake_minimum_required(VERSION 4.4)
project(odometry_loop LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(polarloc GIT_REPOSITORY ${POLARLOC_URL} GIT_TAG main)
FetchContent_MakeAvailable(polarloc)

add_executable(odometry_loop ../odometry_loop.cpp)
target_link_libraries(odometry_loop PRIVATE polarloc::polarloc)
