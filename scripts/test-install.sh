#!/usr/bin/env bash
# Builds the release files into dist/, and installs each way into a new environment outside the
# checkout. Arguments: a Python environment, and a folder with ONNX Runtime's headers.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
bin=$(realpath "$1")/bin
export SKBUILD_CMAKE_DEFINE=TENFOLD_ONNXRUNTIME_ROOT=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$bin/python" -m pip install --quiet auditwheel build
"$bin/python" -m build --sdist --no-isolation --outdir dist >"$work/log"
"$bin/python" -m pip wheel --quiet --no-deps --no-build-isolation -Cbuild-dir=build/main -w "$work" .
"$bin/auditwheel" repair --wheel-dir dist "$work"/tenfold-*.whl

for source in "$(ls -t "$root"/dist/*.whl | head -1)" "$(ls -t "$root"/dist/*.tar.gz | head -1)" "git+file://$root"; do
  rm -rf "$work/env" "$work/tmp" && mkdir "$work/tmp" && cd "$work"
  "$bin/python" -m venv env
  # With paths relative to the temporary folder, ccache serves each build from the one before.
  TMPDIR=$work/tmp CCACHE_BASEDIR=$work SKBUILD_BUILD_DIR=build/main env/bin/pip install --quiet "$source" onnxruntime
  env/bin/tenfold inspect "$root/tests/data/caffe/weightless.prototxt" | grep -q '^Caffe'
  ORT_DISABLE_TELEMETRY=1 env/bin/python - "$root/tests/data/models/softmax_manual_opset18.onnx" <<'PYTHON'
import sys, tenfold
assert tenfold.sum([1, 2]) == 3
assert tenfold.ort.placement(tenfold.ort.session(sys.argv[1]))
PYTHON
  if [[ $source == *.whl ]]; then
    # auditwheel moves the command, and leaves a script that starts it.
    ldd env/lib/*/site-packages/{tenfold/*.so,tenfold.scripts/tenfold} >libraries
    if grep '=> /\(usr/\)\?lib' libraries | grep -Ev 'lib(c|m|z|gcc_s|stdc\+\+)\.so'; then
      echo "The wheel needs these from a system package." >&2
      exit 1
    fi
  fi
  echo "Installed and ran $source"
done
