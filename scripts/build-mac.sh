#!/usr/bin/env bash
# Cross-compiles and links the library, the command, the extension and the plugins for macOS on
# Apple silicon, with Zig. Nothing here can run them. The argument is a Python environment.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$PWD/$1/bin/python
tools=$PWD/build/mac-tools
libraries=$tools/libraries

if [ ! -e "$tools/ready" ]; then
  rm -rf "$tools"
  "$python" -m pip install --quiet --target "$tools" ziglang==0.17.1
  # Only these of the host's headers may be seen. Of a compiled library, the linker needs no more
  # than a list of its symbols, which is how Apple ships its own.
  mkdir -p "$libraries"/{include,lib,cmake}
  ln -s /usr/include/{CLI,flatbuffers,fmt,hwy,nlohmann,protozero,pugi*.hpp,zip*.h} "$libraries/include"
  # NumPy's headers for Linux ask for this one, which macOS keeps elsewhere.
  echo '#include <machine/endian.h>' >"$libraries/include/endian.h"
  for name in pugixml zip; do
    symbols=$(nm -D --defined-only -j "$(gcc -print-file-name=lib$name.so)" | sed 's/@.*//; s/^/_/' | paste -sd,)
    printf -- '--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\ninstall-name: %s\nexports:\n  - targets: [ arm64-macos ]\n    symbols: [ %s ]\n...\n' \
      "lib$name.dylib" "$symbols" >"$libraries/lib/lib$name.tbd"
  done
  for target in CLI11::CLI11 fmt::fmt-header-only hwy::hwy nlohmann_json::nlohmann_json pugixml::pugixml; do
    echo "set(${target%%:*}_VERSION 99)
      add_library($target INTERFACE IMPORTED)
      target_include_directories($target INTERFACE $libraries/include)" >"$libraries/cmake/${target%%:*}Config.cmake"
  done
  echo "target_link_libraries(pugixml::pugixml INTERFACE $libraries/lib/libpugixml.tbd)" >>"$libraries/cmake/pugixmlConfig.cmake"
  # Debian keeps Python's settings in a second folder.
  cp -r "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')" "$libraries/python"
  settings=/usr/include/$(gcc -print-multiarch)/python$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')/pyconfig.h
  if grep -q linux-gnu/python "$libraries/python/pyconfig.h"; then cp "$settings" "$libraries/python"; fi
  # Zig's linker makes no bundles, and reads no list of the symbols that Python will provide.
  for tool in cc c++; do
    cat >"$tools/$tool" <<WRAPPER
#!/usr/bin/env bash
set -- "\${@/#-bundle/-dynamiclib}"
exec "$tools/ziglang/zig" $tool -target aarch64-macos.13.3 "\${@/#-Wl,@*/-Wl,-undefined,dynamic_lookup}"
WRAPPER
    chmod +x "$tools/$tool"
  done
  touch "$tools/ready"
fi

# Defining SKBUILD gives the libraries of a wheel. The code is not optimised, since it is not run.
export ZIG_GLOBAL_CACHE_DIR=$tools/cache ZIG_LOCAL_CACHE_DIR=$tools/cache
cmake -S . -B build/mac -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
  -DCMAKE_SYSTEM_NAME=Darwin -DCMAKE_SYSTEM_PROCESSOR=arm64 \
  -D{CLI11,fmt,hwy,nlohmann_json,pugixml}_DIR="$libraries/cmake" \
  -D{flatbuffers,libzip,protozero}_INCLUDE_DIR="$libraries/include" -Dlibzip_LIBRARY="$libraries/lib/libzip.tbd" \
  -DCMAKE_C_COMPILER="$tools/cc" -DCMAKE_CXX_COMPILER="$tools/c++" \
  -DCMAKE_CXX_FLAGS='-g0 -fno-sanitize=all' -DCMAKE_INSTALL_NAME_TOOL="$(command -v llvm-install-name-tool-19)" \
  -DCMAKE_AR="$(command -v llvm-ar-19)" -DCMAKE_RANLIB="$(command -v llvm-ranlib-19)" \
  -DSKBUILD=2 -DSKBUILD_SCRIPTS_DIR=bin -DSKBUILD_METADATA_DIR=metadata -DTENFOLD_BUILD_PYTHON=ON \
  -DPython_EXECUTABLE="$python" -DPython_INCLUDE_DIR="$libraries/python" \
  -DTENFOLD_ONNXRUNTIME_HEADERS="$(dirname "$(find "$PWD/build/onnxruntime" -name onnxruntime_ep_c_api.h | head -1)")"
cmake --build build/mac --target libtenfold.dylib tenfold_wheel

for file in libtenfold.dylib tenfold python/_core*.so; do
  llvm-objdump-19 --macho --private-header build/mac/$file | grep ARM64
done
