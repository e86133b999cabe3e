#!/usr/bin/env bash
# Builds the release files into dist/, and installs each way into a new environment outside the
# checkout. The argument is the Python to use. It downloads, from TENFOLD_DOWNLOAD_MIRROR if set.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
python=$(command -v "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A subproject with no build type, as a static library: first in place, and then installed.
cmake -S examples -B build/subproject -G Ninja --log-level=WARNING -DTENFOLD_SOURCE="$root" \
  -DTENFOLD_STATIC=ON -DTENFOLD_INSTRUCTION_SETS=native
cmake --build build/subproject
build/subproject/recipes
tests/api/installed_library.sh build/subproject examples

"$python" -m venv "$work/tools"
bin=$work/tools/bin
"$bin/pip" install --quiet auditwheel build nanobind numpy scikit-build-core
"$bin/python" -m build --sdist --no-isolation --outdir dist >"$work/log"
# Installed copies of these are shared libraries, or come without their licence.
"$bin/pip" wheel --quiet --no-deps --no-build-isolation -Cbuild-dir=build/wheel -w "$work" \
  -Ccmake.define.TENFOLD_DOWNLOAD='libzip;onnxruntime;pugixml' .
"$bin/auditwheel" repair --wheel-dir dist "$work"/tenfold-*.whl

wheel=$(ls -t "$root"/dist/*.whl | head -1)
"$python" -m zipfile --list "$wheel" >"$work/contents"
if grep 'tenfold\.libs/' "$work/contents"; then
  echo "The wheel holds these libraries of the system, whose licences it lacks." >&2
  exit 1
fi
for name in CLI11 flatbuffers fmt hwy libzip nanobind nlohmann_json numpy onnxruntime protozero pugixml robin_map; do
  grep -q "dist-info/licenses/$name/." "$work/contents" || { echo "The wheel lacks the licence of $name." >&2; exit 1; }
done

for source in "$wheel" "$(ls -t "$root"/dist/*.tar.gz | head -1)" "git+file://$root"; do
  rm -rf "$work/env" "$work/tmp" && mkdir "$work/tmp" && cd "$work"
  "$python" -m venv env
  # With paths relative to the temporary folder, ccache serves each build from the one before.
  TMPDIR=$work/tmp CCACHE_BASEDIR=$work SKBUILD_BUILD_DIR=build/main env/bin/pip install --quiet "$source" onnxruntime
  env/bin/tenfold info >info
  if grep 'left out' info; then exit 1; fi
  env/bin/tenfold inspect "$root/tests/data/caffe/weightless.prototxt" | grep -q '^Caffe'
  ORT_DISABLE_TELEMETRY=1 env/bin/python - "$root/tests/data/models/softmax_manual_opset18.onnx" <<'PYTHON'
import sys, numpy, tenfold
numpy.savez_compressed("x.npz", x=[1, 2])
assert tenfold.describe("x.npz")["tensors"][0]["mean"] == tenfold.mean([1, 2]) == 1.5
assert tenfold.ort.placement(tenfold.ort.session(sys.argv[1]))
PYTHON
  echo "Installed and ran $source"
done
