# The message type of /tf, which has no wheel. ROS's own generators build it.
cmake_minimum_required(VERSION 4.4)
project(tf2_msgs C CXX)
find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
# The wheels export include directories of the machine that built them.
foreach(package builtin_interfaces geometry_msgs std_msgs)
  set_property(TARGET ${package}::${package}__rosidl_generator_py PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
endforeach()
rosidl_generate_interfaces(tf2_msgs msg/TFMessage.msg DEPENDENCIES geometry_msgs)
ament_package()
