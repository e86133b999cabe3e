"""A dependency that is not installed is downloaded, and used only if it has the pinned hash."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import pytest

CMAKE = Path(__file__).parents[3] / "cmake"
NO_HASH = "0" * 64


@pytest.fixture
def sha256(tmp_path):
    """Puts the release of a library that is not installed on the mirror, and gives its hash."""
    release = tmp_path / "made/absent-1.0"
    (release / "include").mkdir(parents=True)
    (release / "include/absent.hpp").write_text("constexpr int kAnswer = 42;\n")
    (release / "LICENSE.md").write_text("Its terms")
    archive = shutil.make_archive(tmp_path / "mirror/absent", "gztar", tmp_path / "made")
    return hashlib.sha256(Path(archive).read_bytes()).hexdigest()


def build(folder, commands):
    """Builds and installs as pip would. Gives whether that worked, and the messages."""
    (folder / "CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.22)
project(user C CXX)
set(SKBUILD 2)
set(TENFOLD_BUILD_PLUGINS ON)
set(SKBUILD_METADATA_DIR "{folder}/metadata")
set(TENFOLD_DOWNLOAD all)
set(TENFOLD_DOWNLOAD_MIRROR "file://{folder}/mirror")
include("{CMAKE}/downloads.cmake")
{commands}
""")
    text = ""
    for step in ("-G Ninja -B build", "--build build", "--install build --component wheel"):
        ended = subprocess.run(["cmake", *step.split()], cwd=folder, capture_output=True, text=True)
        text += " ".join((ended.stdout + ended.stderr).split())
        if ended.returncode != 0:
            return False, text
    return True, text


def build_with_absent(folder, pinned):
    (folder / "use.cpp").write_text("#include <absent.hpp>\nstatic_assert(kAnswer == 42);\n")
    commands = f"""
tenfold_require(absent VERSION 1 DEBIAN libabsent-dev INCLUDE include
  URL 1.0.tar.gz SHA256 {pinned})
add_library(use OBJECT use.cpp)
target_link_libraries(use PRIVATE tenfold_absent)
"""
    return build(folder, commands)


def test_the_pinned_archive_is_used_and_its_licence_carried(sha256, tmp_path):
    assert build_with_absent(tmp_path, sha256)[0]
    assert (tmp_path / "metadata/licenses/absent/LICENSE.md").read_text() == "Its terms"


def test_another_archive_is_refused_even_after_a_good_build(sha256, tmp_path):
    assert build_with_absent(tmp_path, sha256)[0]
    is_built, text = build_with_absent(tmp_path, NO_HASH)
    assert not is_built
    assert f"but {NO_HASH} is pinned" in text


def test_a_failed_download_names_the_package(tmp_path):
    is_built, text = build_with_absent(tmp_path, NO_HASH)
    assert not is_built
    assert "apt install libabsent-dev" in text


def test_an_optional_part_is_left_out_with_a_warning(tmp_path):
    is_built, text = build(tmp_path, f'include("{CMAKE}/optional_parts.cmake")')
    assert is_built
    assert "will read no .npz files" in text
    assert "will have no ONNX Runtime plugin" in text
