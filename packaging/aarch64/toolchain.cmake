# conda-forge's cross compiler, with the libraries that create-sysroot installs.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-conda-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
set(CMAKE_SYSROOT $ENV{QEMU_LD_PREFIX})

# The compiler does not search Debian's directories for an architecture.
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
set(debian_libraries ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu)
set(CMAKE_C_FLAGS_INIT
  "-idirafter ${CMAKE_SYSROOT}/usr/include/aarch64-linux-gnu -B${debian_libraries}")
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})
# opt has a newer libstdc++ than Debian's, so it comes first.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,-rpath-link,${CMAKE_SYSROOT}/opt/lib:${debian_libraries}")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})

set(onnxruntime_DIR ${CMAKE_CURRENT_LIST_DIR})
