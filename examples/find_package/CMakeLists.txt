cmake_minimum_required(VERSION 4.4)
project(odometry_loop LANGUAGES CXX)

find_package(polarloc 0.2 REQUIRED)

add_executable(odometry_loop ../odometry_loop.cpp)
target_link_libraries(odometry_loop PRIVATE polarloc::polarloc)
