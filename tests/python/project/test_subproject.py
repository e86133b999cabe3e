"""What CMake would compile for a project that includes Tenfold. `make test-install` builds one."""

import json
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize(("build_type", "level"), [("", "-O3"), ("Debug", "-O2")])
def test_the_kernels_are_optimised_and_the_host_is_left_alone(build_type, level, tmp_path):
    (tmp_path / "app.cpp").write_text("int main() {}\n")
    (tmp_path / "CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.22)
project(app CXX)
add_subdirectory("{ROOT}" tenfold)
add_executable(app app.cpp)
target_link_libraries(app PRIVATE tenfold::tenfold)
""")
    options = [f"-DCMAKE_BUILD_TYPE={build_type}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    subprocess.run(["cmake", "-G", "Ninja", "-B", "build", *options], cwd=tmp_path, check=True)
    entries = json.loads((tmp_path / "build/compile_commands.json").read_text())

    def levels_of(target):
        commands = [
            each["command"] for each in entries if f"CMakeFiles/{target}" in each["command"]
        ]
        return {(re.findall(r" (-O\w)", each) or [None])[-1] for each in commands}

    assert (levels_of("tenfold_kernels"), levels_of("app")) == ({level}, {None})
    assert levels_of("tenfold_cli") == levels_of("tenfold_plugin") == set()
