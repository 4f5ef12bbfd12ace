# The conda package: the Python package with its command, and the C++ library. ./dev conda builds it.
package:
  name: polarloc
  version: ${{ env.get("POLARLOC_VERSION") }}

source:
  path: ..

build:
  script:
    - export CC=$BUILD_PREFIX/bin/cc CXX=$BUILD_PREFIX/bin/c++ CMAKE_PREFIX_PATH=$PREFIX CMAKE_GENERATOR=Ninja
    - mkdir third_party && cp -r "${{ env.get("USEARCH_DIRECTORY") }}" third_party/usearch
    - export CMAKE_INCLUDE_PATH=$PWD/third_party
    - >
      $PYTHON -m pip install . --no-deps --no-build-isolation -C build-dir=build
      -C build.targets=polarloc_python -C build.targets=polarloc_shared
    - cmake --install build --component library --prefix $PREFIX --strip

# The versions are those of environment.yml, so that ccache has the objects already.
requirements:
  build:
    - ccache
    - cmake >=4.4
    - gxx 16.2.0.*
    - ninja
  host:
    - cli11 2.7.2.*
    - eigen 5.0.1.*
    - fmt 12.1.0.*
    - indicators 2.3.*
    - laszip 3.4.3.*
    - libhwy 1.4.0.*
    - liblzf 3.6.*
    - libpng 1.6.59.*
    - nanobind 2.12.0.*  # conda-forge has no later one.
    - nlohmann_json 3.12.0.*
    - onnxruntime-cpp 1.24.2.* *cpu
    - pip
    - python 3.11.*
    - scikit-build-core >=1.1
    - sqlite 3.53.4.*
    - tbb-devel 2023.1.0.*
    - zlib 1.3.2.*
    - zstd 1.5.7.*
  run:
    - __glibc >=2.34
    - eigen
    - laszip 3.4.*
    - libgcc >=16
    - libstdcxx >=16
    - numpy >=1.24
    - python

about:
  license: MIT
  license_file:
    - LICENSE
    - third_party/usearch/
  summary: "Loop closure, mapping and localisation for LiDAR and radar"
