# Everything that builds and checks Headwater. `make` creates it on first use.
name: headwater
channels:
  - conda-forge
dependencies:
  # Compiler and build
  - gxx_linux-64=14.4
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - mold=2.40
  # Libraries
  - libarrow=25.0
  - libarrow-compute=25.0
  - libparquet=25.0
  - libduckdb=1.5.1
  - libpq=18
  - mariadb-connector-c=3.4
  - librdkafka=2.14
  - libhiredis=1.3
  - croaring=4.7
  - xxhash=0.8
  - nlohmann_json=3.12
  - simdjson=4.6
  - aws-sdk-cpp=1.11
  - aws-checksums=0.2
  - libcurl=8
  - openssl=3.6
  - zlib=1.3
  - zstd=1.5
  - cli11=2.7
  - yaml-cpp=0.8
  - spdlog=1.17
  # Checks
  - gtest=1.18
  - clang-tools=22.1
  - clang-22=22.1
  - python=3.13
  - ruff=0.16
  - mypy=1.20
