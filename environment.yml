# The build environment. ./bazelw creates it in the user's cache folder.
name: graphc
channels:
  - conda-forge
dependencies:
  - bazel=7.7.1
  - llvmdev=21.1.8
  - clangxx=21.1.8
  - clang-tools=21.1.8
  - lld=21.1.8
  - compiler-rt=21.1.8
  - libprotobuf=6.33.5
  - libabseil=20260107.1
  - catch2=3.16.0
  - flatbuffers=25.12.19
  - nlohmann_json=3.12.0
  - xxhash=0.8.3
  - buildifier=8.5.1
  - pkg-config=0.29.2
  - zlib=1.3.2
