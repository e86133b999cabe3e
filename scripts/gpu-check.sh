#!/usr/bin/env bash
# Builds and checks the CUDA back end, with no network. The arguments are the steps to run.
# DEPS names a folder of the dependencies, which the step "fetch" fills on a machine with apt.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$PWD/build/gpu
python=$(realpath --no-symlinks "$(command -v "${PYTHON:-python3}")")
deps=$(realpath -m "${DEPS:-build/deps}")
export PYTHONPATH=$build/package:$deps/python
# The Python build calls the compiler by this name, and ccache shares objects only under one name.
if [ -z "${CXX:-}" ] && command -v g++ >/dev/null; then export CXX=g++; fi

step_fetch() {
  mkdir -p "$deps/packages"
  (cd "$deps/packages" && apt-get download libhwy-dev libhwy1 libfmt-dev libfmt9 libcli11-dev \
    libprotozero-dev nlohmann-json3-dev libflatbuffers-dev libpugixml-dev libpugixml1v5 \
    libgtest-dev libgmock-dev libbenchmark-dev libbenchmark1debian)
  for package in "$deps"/packages/*.deb; do dpkg -x "$package" "$deps"; done
  rm -r "$deps/packages"
  "$python" -m pip install --quiet --upgrade --target "$deps/python" nanobind pytest
}

step_build() {
  cmake -S . -B "$build" -G Ninja -DTENFOLD_CUDA=ON -DTENFOLD_BUILD_TESTS=ON -DTENFOLD_BUILD_PYTHON=ON \
    -DTENFOLD_INSTRUCTION_SETS="$([ "$(uname -m)" = aarch64 ] && echo neon || echo avx2)" \
    -DPython_EXECUTABLE="$python" -DCMAKE_PREFIX_PATH="$deps/usr" \
    -DCMAKE_CUDA_FLAGS='-Werror all-warnings -Xptxas --warning-as-error'
  cmake --build "$build" --target cuda_runtime_tests gpu_tests gpu_ceiling tenfold_cli _core
  mkdir -p "$build/package/tenfold"
  cp -r python/tenfold/. "$build"/python/_core*.so "$build/package/tenfold"
}

step_test() {
  "$build/tests/gpu_tests"
  "$python" -m pytest -q tests/gpu
}

step_sanitize() {
  for tool in memcheck racecheck synccheck initcheck; do
    compute-sanitizer --tool $tool --error-exitcode 1 "$build/tests/gpu_tests" \
      --gtest_filter='*.TensorsOfSeveralBlocks:*.NarrowColumns:*.HardValues'
  done
}

step_bench() { PYTHONPATH=bench:$PYTHONPATH "$python" -m gpu.gpu_workloads "$build/bench/gpu_ceiling.so"; }

[ $# -gt 0 ] || set -- build test sanitize bench
for step in "$@"; do
  declare -F "step_$step" >/dev/null || { echo "The steps are fetch, build, test, sanitize and bench." >&2; exit 2; }
  "step_$step"
done
