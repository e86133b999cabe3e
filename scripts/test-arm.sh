#!/usr/bin/env bash
# Cross-compiles the kernel library for AArch64, and runs its tests under qemu-user.
#   test-arm.sh bits | all [GoogleTest's options]
# `bits` has only the stored hashes and the exact sums, and is quick enough for CI.
set -euo pipefail
cd "$(dirname "$0")/.."
build=build/arm
packages=/usr/lib/$(gcc -print-multiarch)/cmake
gtest=/usr/src/googletest/googletest

tests=(tests/cpu/stored_hashes_test.cpp tests/cpu/exact/rounding_test.cpp tests/cpu/select/*.cpp)
case ${1:-} in
  bits) ;;
  all) tests+=(tests/cpu/axes/{property,corner,same_bits,statistics}_test.cpp
    tests/cpu/normalize/*.cpp tests/stream/*.cpp) ;;
  *) echo "Usage: $0 bits | all [OPTIONS]" >&2; exit 2 ;;
esac
shift

# The dependencies are headers, so the host's serve. No bit depends on how hard the compiler tries.
cmake -S . -B $build -G Ninja --log-level=WARNING -DCMAKE_SYSTEM_NAME=Linux \
  -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_FLAGS_RELEASE="-O1 -DNDEBUG" \
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DTENFOLD_BUILD_MODELS=OFF \
  -Dhwy_DIR="$packages/hwy" -Dfmt_DIR="$packages/fmt"
cmake --build $build --target tenfold_engine
rm -f $build/*.o
for source in $gtest/src/gtest{-all,_main}.cc src/reference/*.cpp tests/support/*.cpp "${tests[@]}"; do
  echo "$source" -o "$build/$(basename "$source").o"
done | xargs -L 1 -P "$(nproc)" ccache aarch64-linux-gnu-g++ -std=c++20 -O1 -ffp-contract=off \
  -DFMT_HEADER_ONLY -Iinclude -Isrc -Itests -I$gtest -I$gtest/include -c
aarch64-linux-gnu-g++ $build/*.o $build/libtenfold_engine.a -pthread -o $build/tests
qemu-aarch64 -L /usr/aarch64-linux-gnu $build/tests "$@"
