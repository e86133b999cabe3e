#!/usr/bin/env bash
# Cross-compiles the kernel library for AArch64, and runs its tests under qemu-user.
set -euo pipefail
cd "$(dirname "$0")/.."
build=build/arm
packages=/usr/lib/$(gcc -print-multiarch)/cmake
gtest=/usr/src/googletest/googletest

# The dependencies are headers, so the host's serve.
cmake -S . -B $build -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DTENFOLD_BUILD_MODELS=OFF -Dhwy_DIR="$packages/hwy" -Dfmt_DIR="$packages/fmt"
cmake --build $build --target tenfold_engine
for source in $gtest/src/gtest{-all,_main}.cc src/reference/*.cpp tests/support/*.cpp \
  tests/cpu/axes/{property,corner,same_bits,statistics}_test.cpp tests/cpu/normalize/*.cpp \
  tests/stream/*.cpp; do
  ccache aarch64-linux-gnu-g++ -std=c++20 -O1 -ffp-contract=off -DFMT_HEADER_ONLY -Iinclude -Isrc -Itests \
    -I$gtest -I$gtest/include -c "$source" -o "$build/$(basename "$source").o"
done
aarch64-linux-gnu-g++ $build/*.o $build/libtenfold_engine.a -pthread -o $build/tests
qemu-aarch64 -L /usr/aarch64-linux-gnu $build/tests "$@"
