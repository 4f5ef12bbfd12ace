# What the library, the command and the Python package are built from: no LibTorch and no Embree.
# The versions are those of ../environment.yml.
name: polarloc-build
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - ccache=4.14
  - gxx=16.2.0
  - cmake=4.4.4
  - ninja=1.13.2
  # The library. ./install-usearch adds USearch.
  - eigen=5.0.1
  - fmt=12.1.0
  - laszip=3.4.3
  - libhwy=1.4.0
  - liblzf=3.6
  - libpng=1.6.59
  - nlohmann_json=3.12.0
  - onnxruntime-cpp=1.24.2=*cpu
  - sqlite=3.53.4
  - zstd=1.5.7
  # The command
  - cli11=2.7.2
  - indicators=2.3
  - tbb-devel=2023.1.0
  - zlib=1.3.2
  # Packages
  - auditwheel=6.6.0
  - patchelf
  - pip
  - python=3.11
  - rattler-build=0.63.0
  - pip:
      - nanobind==3.1.0
      - scikit-build-core==1.2.1
