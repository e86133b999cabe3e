#!/usr/bin/env bash
# Checks the format and the lints of all code. Arguments: a Python environment and a build folder.
set -euo pipefail
venv=$1
build=$2

git ls-files -z '*.c' '*.cpp' '*.cu' '*.h' '*.hpp' | xargs -0 clang-format-19 --dry-run --Werror
"$venv/bin/ruff" format --check
"$venv/bin/ruff" check
"$venv/bin/mypy"

# The kernels are compiled once for each instruction set; one reading of them is enough. Clang does
# not know GCC's tuning flags. What only the CUDA build compiles comes from there, if it exists.
# A folder that is compiled as one is read source by source, with that folder's command.
mkdir -p "$build/lint"
"$venv/bin/python" - "$build" <<'PYTHON' |
import json, pathlib, re, subprocess, sys
build = pathlib.Path(sys.argv[1])
once = {}
for path in [*pathlib.Path("build").glob("gpu/compile_commands.json"), build / "compile_commands.json"]:
    for entry in json.loads(re.sub(r" -(fsched|mstringop|-param)\S+", "", path.read_text())):
        unit = pathlib.Path(entry["file"])
        if "TARGET=avx512" in entry["command"] or unit.suffix not in (".cpp", ".cxx"):
            continue
        sources = re.findall(r'#include "(.+)"', unit.read_text()) if unit.suffix == ".cxx" else [unit]
        for source in (str(pathlib.Path(each).resolve()) for each in sources):
            once[source] = entry | {"file": source, "command": entry["command"].replace(str(unit), source)}
# Only the demo's build compiles this stand-in.
real, stand_in = (str(pathlib.Path(f"python/extension/{name}.cpp").resolve()) for name in ("model", "without_models"))
once[stand_in] = once[real] | {"file": stand_in, "command": once[real]["command"].replace(real, stand_in)}
(build / "lint/compile_commands.json").write_text(json.dumps(list(once.values())))
ours = subprocess.check_output(["git", "ls-files", "*.cpp"], text=True).splitlines()
print(*(file for file in ours if str(pathlib.Path(file).resolve()) in once), sep="\0", end="")
PYTHON
  xargs -0 -n 1 -P "$(nproc)" clang-tidy-22 --quiet -p "$build/lint"
clang-tidy-22 --quiet examples/*.cpp tests/fuzz/*.cpp -- -std=c++20 -Iinclude -Isrc -DTENFOLD_FORMAT='"onnx"'
openvino=$("$venv/bin/python" -c 'import importlib.util as u; print(u.find_spec("openvino").submodule_search_locations[0])')
printf '%s\0' plugins/openvino/{example,extension}/*.cpp |
  xargs -0 -I{} -P "$(nproc)" clang-tidy-22 --quiet {} -- -std=c++17 \
    -isystem "$openvino/include" -Iplugins/openvino/extension
clang-tidy-22 --quiet examples/*.c -- -std=c99 -Iinclude
