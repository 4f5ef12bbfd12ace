# ONNX Runtime's wheel has the aarch64 library, and no CMake package.
add_library(onnxruntime::onnxruntime SHARED IMPORTED GLOBAL)
set_target_properties(onnxruntime::onnxruntime PROPERTIES
  IMPORTED_LOCATION ${CMAKE_SYSROOT}/opt/lib/libonnxruntime.so.1)
