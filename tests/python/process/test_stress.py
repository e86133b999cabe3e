"""Hostile files and hostile surroundings."""

import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tenfold
from command import run, run_in_little_memory

DATA = Path(__file__).parents[2] / "data"


def overlapping_tflite(count):
    """Its `count` subgraphs are one table, whose `count` tensors are one table too."""
    vtable = struct.pack("<6H", 10, 12, 4, 0, 8, 0)
    model = struct.pack("<iII", 12, 3, 4)
    subgraphs = struct.pack(f"<{count + 1}I", count, *(4 * (count - i) + 8 for i in range(count)))
    subgraph = struct.pack("<4HiI", 6, 8, 4, 0, 8, 4)
    tensors = struct.pack(f"<{count + 1}I", count, *(4 * (count - i) + 4 for i in range(count)))
    return b"".join(
        [
            struct.pack("<I4s", 20, b"TFL3"),
            vtable,
            model,
            subgraphs,
            subgraph,
            tensors,
            struct.pack("<2Hi", 4, 4, 4),
            bytes(4),
        ]
    )


def ir_with(layer):
    return f'<net version="11"><layers>{layer}</layers></net>'.encode()


def nested_loops(depth):
    """Each feeds its graph's result, since a layer that nothing uses is not read."""
    start = '<layers><layer id="0" type="Loop"><output><port id="0"/></output><body>'
    end = (
        '</body></layer><layer id="1" type="Result"><input><port id="0"/></input></layer></layers>'
        '<edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/></edges>'
    )
    return f'<net version="11">{start * depth}{end * depth}</net>'.encode()


PARAMETER = (
    '<layer id="0" type="Parameter"><data shape="{}"/><output><port id="0"/></output></layer>'
)
HOSTILE = {
    "overlap.tflite": (overlapping_tflite(100_000), "overlap"),
    "deep.xml": (nested_loops(10**5), "nested"),
    "rank.xml": (ir_with(PARAMETER.format("1," * 10**6)), "the limit is 32"),
    "size.xml": (ir_with(PARAMETER.format("4000000000," * 3)), "over 2^63"),
    "deep.prototxt": (b"layer {" * 10**6, "nested"),
    "size.prototxt": (b"input: 'x' input_shape {" + b" dim: 2000000000" * 3 + b"}", "over 2^63"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_sizes_and_nesting_are_refused_in_little_memory(tmp_path, name):
    content, cause = HOSTILE[name]
    (tmp_path / name).write_bytes(content)
    code = "try: tenfold.load(path)\nexcept ValueError as error: print(error)"
    assert cause in run_in_little_memory(code, tmp_path / name, 500)


def test_a_thread_that_cannot_start_leaves_the_work_to_the_others():
    # A thread's stack counts as data, and needs more than this.
    code = """x = np.broadcast_to(np.arange(1000.0), (100_000, 1000))
tenfold.set_num_threads(8)
print(tenfold.sum(x), len(os.listdir("/proc/self/task")) - before)"""
    count = 'import os; before = len(os.listdir("/proc/self/task"))\n'
    assert run_in_little_memory(count + code, "", 2).split() == ["49950000000.0", "0"]


def test_a_closed_pipe_or_a_full_disk_leaves_whole_files(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((1, 1000), np.float32))
    arguments = (
        "run",
        DATA / "models/softmax_manual_opset18.onnx",
        "--input",
        tmp_path / "x.npy",
        "-o",
        tmp_path / "out",
    )
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as closed, Path("/dev/full").open("w") as full:
        assert run(*arguments, stdout=closed).returncode != 0
        assert "No space left" in run(*arguments, stdout=full).stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["y0.npy"]
    assert np.load(tmp_path / "out/y0.npy").shape == (1, 1000)


def test_results_do_not_depend_on_the_locale(tmp_path):
    """Turkish has a decimal comma, and its own cases of the letter i."""
    subprocess.run(["localedef", "-i", "tr_TR", "-f", "UTF-8", tmp_path / "tr"], check=True)
    xml, weights = (DATA / "openvino/reductions.seed").read_bytes().split(b"\0", 1)
    (tmp_path / "m.XML").write_bytes(xml)
    (tmp_path / "m.bin").write_bytes(weights)
    paths = [tmp_path / "m.XML", shutil.copy(DATA / "caffe/weightless.prototxt", tmp_path)]
    code = """import locale, sys, tenfold
locale.setlocale(locale.LC_ALL, "tr")
print(locale.str(0.5))
for model in map(tenfold.load, sys.argv[1:]): print(model.inspect("json"), model.to_bytes())"""
    environment = os.environ | {"LOCPATH": str(tmp_path)}
    printed = subprocess.check_output(
        [sys.executable, "-c", code, *paths], env=environment, text=True
    )
    assert printed == "0,5\n" + "".join(
        f"{model.inspect('json')} {model.to_bytes()}\n" for model in map(tenfold.load, paths)
    )
