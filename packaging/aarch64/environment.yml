# The x86-64 side of the cross build: the tools, and the libraries of which only headers are used.
name: polarloc-aarch64
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - ccache=4.14
  - gxx_impl_linux-aarch64=15.2.0
  - cmake=4.4.4
  - ninja=1.13.2
  # Headers, in the versions of ../../environment.yml
  - cli11=2.7.2
  - eigen=5.0.1
  - indicators=2.3
  - nlohmann_json=3.12.0
  - onnxruntime-cpp=1.24.2=*cpu
  # The test on real data
  - numpy=2.4.6
  - pip
  - pytest=9.1.1
  - python=3.11
