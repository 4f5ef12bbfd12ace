name: polarloc
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - ccache=4.14
  - gxx=16.2.0
  - cmake=4.4.4
  - ninja=1.13.2
  # The library. ./dev adds USearch, with packaging/install-usearch.
  - eigen=5.0.1
  - fmt=12.1.0  # LibTorch is built against this one.
  - laszip=3.4.3
  - libhwy=1.4.0
  - liblzf=3.6
  - libpng=1.6.59
  - nlohmann_json=3.12.0
  - onnxruntime-cpp=1.24.2=*cpu
  - sqlite=3.53.4
  - zstd=1.5.7
  # The commands, simulation and training
  - cli11=2.7.2
  - embree=4.4.1
  - indicators=2.3
  - libtorch=2.13.0=cpu_generic*
  - onnx=1.22.0
  - tbb-devel=2023.1.0
  - tomlplusplus=3.3.0
  - zlib=1.3.2
  # Tests and checks
  - clang-format=22.1.0
  - clang-tools=22.1.0
  - clangxx=22.1.0
  - compiler-rt=22.1.0
  - gtest=1.17.0  # RapidCheck is built against this one.
  - mypy=2.3.0
  - numpy=2.4.6
  - pillow=12.3.0
  - pip
  - pytest=9.1.1
  - python=3.11
  - rapidcheck=2023.4.13
  - ruff=0.16.9
  - pip:
      - distributed==2027.1.0
      - evo==1.38.1
      - gtsam==4.3.0
      - laspy==2.7.0
      - lazrs==0.9.0
      - nanobind==3.1.0
      - pypcd4==1.5.1
      - rosbags==0.11.11
