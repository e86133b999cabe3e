#!/usr/bin/env bash
# Installs the library, then builds and runs the examples against it: both through the CMake
# package, and the C one through pkg-config too.
set -euo pipefail
build=$1
examples=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cmake --install "$build" --prefix "$work/prefix" --component library
if find "$work/prefix" -name libtenfold.so -exec nm -DC --defined-only --without-symbol-versions {} + | grep -Ev ' A TENFOLD$|^\S+ . ([a-z ]+ for )?tenfold(_[a-z_]+$|::([A-Z]|[a-z0-9_]+[[(]))'; then
  echo "The library exports those, which are not public." >&2
  exit 1
fi
cmake -S "$examples" -B "$work/build" -DCMAKE_PREFIX_PATH="$work/prefix"
cmake --build "$work/build"

PKG_CONFIG_PATH=$(dirname "$(find "$work/prefix" -name tenfold.pc)")
export PKG_CONFIG_PATH
read -ra flags <<<"$(pkg-config --cflags --libs tenfold)"
cc -std=c99 -pedantic -Wall -Werror "$examples/row_norms.c" "${flags[@]}" \
  -Wl,-rpath,"$(pkg-config --variable=libdir tenfold)" -o "$work/row_norms"

"$work/row_norms" | grep -x 'norms: 5 1.3e+31'
"$work/build/row_norms" | grep -x 'norms: 5 1.3e+31'
"$work/build/centroid" | grep -x 'centroid: 0.1 2 -3'
"$work/build/recipes"
"$work/build/run_model" "$examples/../tests/data/models/logsumexp_manual_opset13.onnx" |
  grep -x 'y0: 6.90776'
