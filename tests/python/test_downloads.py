"""A dependency that is not installed is downloaded, and used only if it has the pinned hash."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import pytest

DEPENDENCIES = Path(__file__).parents[2] / "cmake/dependencies.cmake"


@pytest.fixture
def archive(tmp_path):
    headers = tmp_path / "made/absent-1.0/include"
    headers.mkdir(parents=True)
    (headers / "absent.hpp").write_text("constexpr int kAnswer = 42;\n")
    return Path(shutil.make_archive(tmp_path / "mirror/absent", "gztar", tmp_path / "made"))


def build(folder, sha256):
    (folder / "use.cpp").write_text("#include <absent.hpp>\nstatic_assert(kAnswer == 42);\n")
    (folder / "CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.22)
project(user CXX)
include("{DEPENDENCIES}")
set(TENFOLD_DOWNLOAD_MIRROR "file://{folder}/mirror")
tenfold_require(absent VERSION 1 DEBIAN libabsent-dev INCLUDE include SHA256 {sha256})
add_library(use OBJECT use.cpp)
target_link_libraries(use PRIVATE tenfold_absent)
""")
    for arguments in (["-G", "Ninja", "-B", "build"], ["--build", "build"]):
        finished = subprocess.run(["cmake", *arguments], cwd=folder, capture_output=True, text=True)
        if finished.returncode != 0:
            return " ".join((finished.stdout + finished.stderr).split())
    return "built"


def test_only_the_pinned_archive_is_used(archive, tmp_path):
    assert f"but {'0' * 64} is pinned" in build(tmp_path, "0" * 64)
    assert not (tmp_path / "build/downloads/absent").exists()
    assert build(tmp_path, hashlib.sha256(archive.read_bytes()).hexdigest()) == "built"


def test_a_failed_download_names_the_package(tmp_path):
    assert "apt install libabsent-dev" in build(tmp_path, "0" * 64)
