"""What a loaded model needs of its files, and what a replaced file keeps."""

import ctypes
import os
import resource
import stat
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import tenfold
from command import output_of, refusal_of, run
from onnx_tools import build, random_inputs

DATA = Path(__file__).parents[2] / "data"
WEIGHTS = np.arange(3000, dtype=np.float32)
IR = """<net version="11"><layers>
  <layer id="0" name="w" type="Const" version="opset1">
    <data element_type="f32" shape="3000" offset="0" size="12000"/><output><port id="0"/></output>
  </layer>
  <layer id="1" name="y" type="Result" version="opset1"><input><port id="0"/></input></layer>
</layers><edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/></edges></net>"""
CAFFE = 'input: "x" input_shape { dim: 2 } layer { type: "Reduction" bottom: "x" top: "y" }'

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", WEIGHTS)


def write_onnx(**options):
    model = build([helper.make_node("Neg", ["w"], ["y"])], {}, constants={"w": WEIGHTS})
    onnx.save(model, "m.onnx", **options)
    return "m.onnx"


def write_files(files):
    for name, content in files.items():
        Path(name).write_bytes(content)
    return next(iter(files))


MODELS = {
    "onnx": write_onnx,
    "external data": lambda: write_onnx(save_as_external_data=True, location="m.bin"),
    "tflite": lambda: write_files({"m.tflite": (DATA / "tflite/reductions.tflite").read_bytes()}),
    "openvino": lambda: write_files({"m.xml": IR.encode(), "m.bin": WEIGHTS.tobytes()}),
    "caffe": lambda: write_files({"m.prototxt": CAFFE.encode()}),
}


def mapped_files():
    return set(Path("/proc/self/maps").read_text().split())


@pytest.mark.parametrize("kind", MODELS)
def test_a_model_outlives_the_rewriting_of_its_files(kind):
    model = tenfold.load(MODELS[kind]())
    inputs, files = random_inputs(model), list(Path.cwd().glob("m.*"))

    def observed():
        outputs = {name: y.tobytes() for name, y in model.run(inputs).items()}
        return outputs, model.inspect(), model.to_bytes()

    before = observed()
    # This comes first, so that a mapping fails the test before SIGBUS can end the process.
    assert not mapped_files() & set(map(str, files))
    for path in files:
        path.write_bytes(b"")
    assert observed() == before


def test_saving_notices_weights_that_were_rewritten():
    model = tenfold.load(MODELS["external data"]())
    Path("m.bin").write_bytes((WEIGHTS + 1).tobytes())
    with pytest.raises(OSError, match="a different file has that name; remove it"):
        model.save("copy.onnx")
    Path("m.bin").unlink()
    model.save("copy.onnx")
    np.testing.assert_array_equal(tenfold.load("copy.onnx").run()["y"], -WEIGHTS)


def test_saving_does_not_replace_the_weights_through_a_link():
    model = tenfold.load(MODELS["external data"]())
    Path("link.onnx").symlink_to("m.bin")
    with pytest.raises(OSError, match="external data has that name"):
        model.save("link.onnx")


def test_weights_beyond_the_limit_stay_mapped():
    """The second file alone is within 1 GiB, but not together with the first."""
    model = build([helper.make_node("Add", ["small", "large"], ["y"])], {})
    for name, size in (("small", 4096), ("large", 2**30)):
        with Path(name).open("wb") as file:
            file.truncate(size)
        tensor = model.graph.initializer.add(name=name, data_type=TensorProto.FLOAT, dims=[1])
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=name)
    Path("m.onnx").write_bytes(model.SerializeToString())
    loaded = tenfold.load("m.onnx")
    assert [str(Path.cwd() / name) in mapped_files() for name in ("small", "large")] == [0, 1]
    assert loaded.run()["y"] == 0


# Replacing a file.

ACCESS_LIST = "system.posix_acl_access"


def access_list_for(user):
    """Linux's form of: the owner writes, this user reads, and no one else does either."""
    nobody = 2**32 - 1
    entries = [(1, 6, nobody), (2, 4, user), (4, 0, nobody), (16, 4, nobody), (32, 0, nobody)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


def old_file(name, mode, owner=(-1, -1)):
    Path(name).write_text("old")
    os.chown(name, *owner)
    Path(name).chmod(mode)


def metadata_of(name):
    status = Path(name).stat()
    attributes = {key: os.getxattr(name, key) for key in os.listxattr(name)}
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode), attributes


WRITERS = {
    "y.npy": lambda: output_of("reduce", "sum", "x.npy", "-o", "y.npy"),
    "out.onnx": lambda: tenfold.load(write_onnx()).save("out.onnx"),
}


@as_root
@pytest.mark.parametrize("name", WRITERS)
def test_a_replaced_file_keeps_its_owner_group_and_mode(name):
    old_file(name, 0o2750, (1234, 5678))
    WRITERS[name]()
    assert metadata_of(name)[:3] == (1234, 5678, 0o2750)
    assert Path(name).read_bytes() != b"old"


@pytest.mark.parametrize("name", WRITERS)
def test_a_replaced_file_keeps_its_access_list_and_attributes(name):
    old_file(name, 0o600)
    os.setxattr(name, ACCESS_LIST, access_list_for(1234))
    os.setxattr(name, "user.origin", b"run 7")
    before = metadata_of(name)
    WRITERS[name]()
    assert metadata_of(name) == before


def test_a_replaced_file_does_not_gain_its_folders_access_list():
    old_file("y.npy", 0o640)
    before = metadata_of("y.npy")
    os.setxattr(".", "system.posix_acl_default", access_list_for(1234))
    WRITERS["y.npy"]()
    assert metadata_of("y.npy") == before


@as_root
@pytest.mark.parametrize(("groups", "kept"), [([5678], (5678, 0o664)), ([], (0, 0o644))])
def test_without_the_right_to_change_owners_access_never_widens(groups, kept):
    def give_up_that_right():
        drop_capability, change_owner = 24, 0
        assert ctypes.CDLL(None).prctl(drop_capability, change_owner, 0, 0, 0) == 0

    old_file("y.npy", 0o664, (1234, 5678))
    options = {"group": 0, "extra_groups": groups, "preexec_fn": give_up_that_right}
    assert run("reduce", "sum", "x.npy", "-o", "y.npy", **options).returncode == 0
    assert metadata_of("y.npy")[:3] == (0, *kept)


# File systems without shared mappings.

NO_SHARED_MAPPINGS = """
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void* mmap(void* at, size_t size, int protection, int flags, int file, off_t offset) {
  if (file < 0 || !(flags & MAP_SHARED))
    return (void*)syscall(SYS_mmap, at, size, protection, flags, file, offset);
  errno = ENODEV;
  return MAP_FAILED;
}
void* mmap64(void*, size_t, int, int, int, off_t) __attribute__((alias("mmap")));
"""


def test_a_file_system_without_shared_mappings():
    """A preloaded `mmap` answers as Linux does for FUSE with direct I/O."""
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", "shim.so"]
    subprocess.run(compiler, input=NO_SHARED_MAPPINGS, text=True, check=True)
    environment = {**os.environ, "LD_PRELOAD": str(Path("shim.so").resolve())}
    probe = "import mmap, os; mmap.mmap(os.open('x.npy', os.O_RDWR), 0)"
    refused = subprocess.run([sys.executable, "-c", probe], env=environment, capture_output=True)
    assert b"No such device" in refused.stderr

    finished = run("reduce", "l1", "x.npy", "--no-axes", "-o", "y.npy", env=environment)
    assert (finished.returncode, finished.stderr) == (0, "")
    np.testing.assert_array_equal(np.load("y.npy"), WEIGHTS)

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (32 << 20, 32 << 20))

    np.save("empty.npy", np.zeros((0, 1 << 23)))
    arguments = ("reduce", "sum", "empty.npy", "--axis", "0", "-o", "y.npy")
    assert "do not fit in memory" in refusal_of(
        *arguments, env=environment, preexec_fn=limit_memory
    )
    np.testing.assert_array_equal(np.load("y.npy"), WEIGHTS)
