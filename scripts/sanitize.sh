#!/usr/bin/env bash
# Builds with Clang and a sanitizer, and runs the C++ tests or the fuzzers.
#   sanitize.sh build | address | thread | fuzz [SECONDS]
set -euo pipefail
cd "$(dirname "$0")/.."
formats=(npy stored onnx tflite openvino caffe)

build() {
  local folder=$1 sanitizers=$2 fuzzers=$3
  shift 3
  cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 -DTENFOLD_BUILD_TESTS=ON \
    -DTENFOLD_BUILD_FUZZERS="$fuzzers" \
    -DTENFOLD_INSTRUCTION_SETS="$([ "$(uname -m)" = aarch64 ] && echo neon || echo avx2)" \
    -DCMAKE_CXX_FLAGS="-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -fsanitize=$sanitizers -fno-sanitize-recover=all"
  cmake --build "$folder" --target "$@"
}

build_address() {
  build build/address address,undefined ON "${formats[@]/#/fuzz_}" \
    {interface,accuracy,bits,order,domain,statistics,thread,cuda_walk}_tests
}

build_thread() { build build/thread thread OFF thread_tests; }

case ${1:-} in
  build)
    build_address
    build_thread
    ;;
  address)
    build_address
    # memory_tests has an allocator of its own, and the installed library is another build's.
    ctest --test-dir build/address --output-on-failure --parallel 2 -E 'memory_tests|installed_library'
    ;;
  thread)
    build_thread
    TSAN_OPTIONS='halt_on_error=1 die_after_fork=0' build/thread/tests/thread_tests --gtest_brief=1
    ;;
  fuzz)
    build build/address address,undefined ON "${formats[@]/#/fuzz_}"
    # A finding lands in the format's folder of tests/data, where CTest replays it from then on.
    for format in "${formats[@]}"; do echo "$format" "${format/onnx/models}"; done |
      SECONDS_EACH=${2:-600} xargs -L 1 -P "${JOBS:-$(nproc)}" sh -c 'mkdir -p build/corpus/$0 &&
        build/address/tests/fuzz/fuzz_$0 -max_total_time=$SECONDS_EACH -max_len=16000 -timeout=10 \
          -dict=tests/fuzz/words/$0.dict -malloc_limit_mb=1024 -artifact_prefix=tests/data/$1/ \
          build/corpus/$0 tests/data/$1 2>build/corpus/$0.log'
    ;;
  *) echo "Usage: $0 build | address | thread | fuzz [SECONDS]" >&2; exit 2 ;;
esac
