"""A mapped file that changes while it is read is an error, and other bus errors stay the host's."""

import json
import os
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

from child import PRELUDE, check_script
from command import PROGRAM
from onnx_tools import build

# The files are mostly holes, which take no room, but long enough to read to be caught at it.
COUNT = 2**26
CHANGED = "it changed while it was being read"
DESCRIBE = [sys.executable, "-c", "import sys, tenfold; tenfold.describe(sys.argv[1])"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENFOLD_NUM_THREADS", "4")
    np.lib.format.open_memmap("x.npy", "w+", np.float32, (COUNT,))[-1] = 1


def shorten(path):
    os.truncate(path, 200)


def overwrite(path):
    with Path(path).open("r+b") as file:
        file.seek(4096)
        file.write(b"new!")


def rename_and_overwrite(path):
    overwrite(Path(path).rename("moved"))


def replace(path):
    np.save("new.npy", np.full(COUNT, 2, np.uint8))
    Path("new.npy").replace(path)


def run_and_meanwhile(change, path, command):
    """Lets the process go on in short steps, and makes the change once it has mapped the file."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        while True:
            os.kill(process.pid, signal.SIGSTOP)
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            if str(Path.cwd() / path) in Path(f"/proc/{process.pid}/maps").read_text():
                break
            os.kill(process.pid, signal.SIGCONT)
            time.sleep(0.001)
        try:
            change(path)
        finally:
            os.kill(process.pid, signal.SIGCONT)
        output, errors = process.communicate()
    return process.returncode, output, errors


@pytest.mark.parametrize("change", [shorten, overwrite])
@pytest.mark.parametrize(
    "command",
    [
        "describe x.npy",
        "reduce sum x.npy",
        "reduce median x.npy -o out.npy",
        "reduce top_k x.npy --k 2",
        "reduce var x.npy x.npy -o out.npy",
        "reduce average x.npy --weights x.npy",
        "run m.onnx --input x.npy -o .",
    ],
)
def test_the_command(command, change):
    model = build(
        [helper.make_node("ReduceL2", ["x"], ["out"])], {"x": (np.float32, [COUNT])}, ["out"]
    )
    Path("m.onnx").write_bytes(model.SerializeToString())
    Path("out.npy").write_text("earlier")
    status, output, errors = run_and_meanwhile(change, "x.npy", [PROGRAM, *command.split()])
    assert (status, output) == (1, "")
    assert f"x.npy: {CHANGED}" in errors
    assert Path("out.npy").read_text() == "earlier"
    assert len(list(Path.cwd().iterdir())) == 3


@pytest.mark.parametrize("change", [shorten, overwrite, rename_and_overwrite])
def test_python(change):
    header = {"x": {"dtype": "F32", "shape": [COUNT], "data_offsets": [0, 4 * COUNT]}}
    text = json.dumps(header).encode()
    Path("a.safetensors").write_bytes(struct.pack("<Q", len(text)) + text)
    os.truncate("a.safetensors", 8 + len(text) + 4 * COUNT)
    status, _, errors = run_and_meanwhile(change, "a.safetensors", [*DESCRIBE, "a.safetensors"])
    assert status == 1
    assert f"OSError: a.safetensors: {CHANGED}" in errors


@pytest.mark.parametrize("change", [replace, os.remove])
def test_a_file_may_be_replaced_or_removed(change):
    status, output, _ = run_and_meanwhile(change, "x.npy", [PROGRAM, "describe", "--json", "x.npy"])
    assert (status, json.loads(output)["tensors"][0]["max"]) == (0, 1)


def test_a_shard_that_is_replaced_between_two_passes():
    def replace_by_its_like(path):
        np.lib.format.open_memmap("new.npy", "w+", np.float32, (COUNT,))
        Path("new.npy").replace(path)

    command = [PROGRAM, "reduce", "median", "x.npy", "x.npy"]
    status, _, errors = run_and_meanwhile(replace_by_its_like, "x.npy", command)
    assert status == 1
    assert CHANGED in errors


@pytest.mark.parametrize("change", ["os.truncate('w', 0)", "os.pwrite(os.open('w', 1), b'1', 0)"])
def test_the_mapped_weights_of_a_model(change):
    Path("w").touch()
    os.truncate("w", 2**30 + 1)
    model = build([helper.make_node("ReduceSum", ["w"], ["y"])], {})
    weight = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[2**22])
    weight.data_location = TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="w")
    Path("m.onnx").write_bytes(model.SerializeToString())
    Path("copy").mkdir()
    script = f"""
        import faulthandler, pytest
        model = tenfold.load("m.onnx")
        assert model.run()["y"] == 0
        faulthandler.enable()
        {change}
        for use in (model.run, model.optimize, lambda: model.save("copy/m.onnx")):
            with pytest.raises(OSError, match={CHANGED!r}):
                use()
    """
    check_script(script)
    assert not list(Path("copy").iterdir())


@pytest.mark.parametrize("has_handler", [False, True])
@pytest.mark.parametrize("is_during", [False, True], ids=["after", "during"])
def test_a_bus_error_in_the_hosts_own_mapping_stays_the_hosts(has_handler, is_during):
    script = f"""
import faulthandler, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
np.save("own.npy", np.ones(10000))
tenfold.describe("own.npy")
if {has_handler}:
    faulthandler.enable()
tenfold.describe("own.npy")
own = np.load("own.npy", mmap_mode="r")
os.truncate("own.npy", 0)
def describe_forever():
    while True:
        tenfold.describe("x.npy")
if {is_during}:
    threading.Thread(target=describe_forever, daemon=True).start()
    while "x.npy" not in open("/proc/self/maps").read():
        pass
print(own[-1])
"""
    command = [sys.executable, "-c", PRELUDE + script]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert finished.returncode == -signal.SIGBUS
    assert finished.stderr.count("Fatal Python error: Bus error") == has_handler
