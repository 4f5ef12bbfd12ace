set(prefix ${PROJECT_BINARY_DIR}/ros)
add_custom_command(OUTPUT ${prefix}/complete
  COMMAND ${CMAKE_COMMAND} -E env CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER}
          ${CMAKE_CURRENT_SOURCE_DIR}/create-environment ${Python_EXECUTABLE} ${prefix}
  COMMAND ${CMAKE_COMMAND} -E touch ${prefix}/complete
  DEPENDS create-environment requirements.txt tf2_msgs/CMakeLists.txt
  COMMENT "Installing ROS 2 for the tests" VERBATIM)
add_custom_target(ros_environment ALL DEPENDS ${prefix}/complete)

add_test(NAME test_ros
  COMMAND ${prefix}/bin/python -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(test_ros PROPERTIES ENVIRONMENT "${python_test_environment}")
