#!/usr/bin/env bash
# Checks the format and the lints of all code. Arguments: a Python environment and a build folder.
set -euo pipefail
venv=$1
build=$2

git ls-files -z '*.c' '*.cpp' '*.h' '*.hpp' | xargs -0 clang-format-19 --dry-run --Werror
"$venv/bin/ruff" format --check
"$venv/bin/ruff" check
"$venv/bin/mypy"

# The kernels are compiled once for each instruction set; one reading of them is enough. Clang does
# not know GCC's scheduling flags.
mkdir -p "$build/lint"
"$venv/bin/python" - "$build" <<'PYTHON'
import json, pathlib, re, sys
build = pathlib.Path(sys.argv[1])
commands = json.loads(re.sub(r" -fsched\S+", "", (build / "compile_commands.json").read_text()))
once = {entry["file"]: entry for entry in commands if "TARGET=avx512" not in entry["command"]}
(build / "lint/compile_commands.json").write_text(json.dumps(list(once.values())))
PYTHON
# Without its headers the plugin is not built, and cannot be read.
unbuilt=()
grep -q plugins/onnxruntime "$build/compile_commands.json" || unbuilt=(':!plugins')
git ls-files -z '*.cpp' ':!examples' "${unbuilt[@]}" |
  xargs -0 -n 1 -P "$(nproc)" clang-tidy-19 --quiet -p "$build/lint" --extra-arg=-fno-caret-diagnostics
clang-tidy-19 --quiet examples/*.cpp -- -std=c++20 -Iinclude -fno-caret-diagnostics
clang-tidy-19 --quiet examples/*.c -- -std=c99 -Iinclude -fno-caret-diagnostics
