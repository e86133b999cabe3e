"""Compares Tenfold's optimizer with onnxsim and onnxslim, and times loading and optimizing."""

from __future__ import annotations

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxsim
import onnxslim
from huggingface_hub import hf_hub_download

import tenfold
from harness import report
from models.sessions import EXPORTS, open_session, random_inputs, time_in_turns

EXTENTS = {"batch": 16, "seq": 128, "batch_size": 1, "sequence_length": 128}
OPTIMIZERS: dict[str, Callable[[Path], Any]] = {
    "Tenfold": lambda path: onnx.load_from_string(tenfold.load(path).optimize().to_bytes()),
    "onnxsim": lambda path: onnxsim.simplify(onnx.load(path))[0],
    "onnxslim": lambda path: onnxslim.slim(onnx.load(path)),
}


def count_ops(model: Any) -> int:
    return sum(node.op_type != "Constant" for node in model.graph.node)


def compare(name: str, path: Path) -> tuple[list[object], list[float]]:
    """A row, and the speed-ups of those that ONNX Runtime loads."""
    models = {"original": onnx.load(path)} | {key: run(path) for key, run in OPTIMIZERS.items()}
    sessions = {}
    for key, model in models.items():
        try:
            sessions[key] = open_session(model.SerializeToString(), threads=2)
        except Exception:  # The runtime's errors have no base class of their own.
            if key in ("original", "Tenfold"):
                raise
    inputs = random_inputs(tenfold.load(path), EXTENTS)
    seconds = dict(zip(sessions, time_in_turns([*sessions.values()], inputs, 15), strict=True))
    original = seconds.pop("original")
    cells = [
        f"{count_ops(models[key])}; {original / seconds[key]:.2f}"
        if key in seconds
        else "does not load"
        for key in OPTIMIZERS
    ]
    first = f"{count_ops(models['original'])}; {original * 1e6:.0f} us"
    return [name, first, *cells], [original / own for own in seconds.values()]


def best_seconds(*calls: Callable[[], object]) -> list[float]:
    def seconds(call: Callable[[], object]) -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return [
        min(own) for own in zip(*([seconds(call) for call in calls] for _ in range(7)), strict=True)
    ]


def save_chain(path: Path, nodes: int, weights: int = 0) -> None:
    """Sums of sums, each plus one of `weights` tensors of 16 MB while those last."""
    chain, tensors = [], []
    for i in range(nodes):
        if i < weights:
            tensors.append(
                onnx.numpy_helper.from_array(np.full((2048, 2048), i, np.float32), f"w{i}")
            )
            chain.append(onnx.helper.make_node("Add", [f"v{i}", f"w{i}"], [f"v{i + 1}"]))
        else:
            chain.append(onnx.helper.make_node("ReduceSum", [f"v{i}"], [f"v{i + 1}"], axes=[-1]))
    ends = [[onnx.helper.make_tensor_value_info(f"v{i}", 1, ["n", "m"])] for i in (0, nodes)]
    graph = onnx.helper.make_graph(chain, "chain", *ends, tensors)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 11)]), path)


def sizes(minilm: Path, folder: Path) -> str:
    small, large, heavy = (folder / f"{name}.onnx" for name in ("small", "large", "heavy"))
    save_chain(small, 10_000)
    save_chain(large, 100_000)
    save_chain(heavy, 100, weights=64)
    ours, theirs = best_seconds(lambda: tenfold.load(minilm), lambda: onnx.load(minilm))
    program = shutil.which("tenfold", path=Path(sys.executable).parent)
    few, many = best_seconds(lambda: tenfold.load(small), lambda: tenfold.load(large))

    def write(*command: object) -> None:
        subprocess.run([*map(str, command), folder / "out.onnx"], check=True, capture_output=True)
        (folder / "out.onnx").unlink()

    optimizing, copying = best_seconds(
        lambda: write("prlimit", f"--data={32 << 20}", program, "optimize", heavy, "-o"),
        lambda: write("cp", "--reflink=never", heavy),
    )
    rows = [
        ["Loading all-MiniLM-L6-v2", f"{ours * 1e3:.1f} ms", f"`onnx.load`: {theirs * 1e3:.0f} ms"],
        ["Loading 100,000 nodes", f"{many * 1e3:.0f} ms", f"10,000 nodes: {few * 1e3:.1f} ms"],
        [
            "Optimizing 1 GB into a new file, with the heap limited to 32 MB",
            f"{optimizing:.2f} s",
            f"`cp`: {copying:.2f} s",
        ],
    ]
    return report.table(["Job", "Best of 7", "Beside"], rows)


def main() -> None:
    minilm = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    models = {path.stem: path for path in EXPORTS} | {"all-MiniLM-L6-v2": minilm}
    rows, ratios = zip(*(compare(name, path) for name, path in models.items()), strict=True)
    whole = (row for row in ratios if len(row) == len(OPTIMIZERS))
    means = [f"**{statistics.geometric_mean(own):.2f}**" for own in zip(*whole, strict=True)]
    table = report.table(
        ["Model", "As exported", *OPTIMIZERS], [*rows, ["Geometric mean", "", *means]]
    )
    setting = report.setting(["onnxruntime", "onnxsim", "onnxslim"])
    report.publish("optimizers", f"{setting}\n\n{table}", "models.md")
    with tempfile.TemporaryDirectory() as folder:
        report.publish("models", sizes(minilm, Path(folder)), "models.md")


if __name__ == "__main__":
    main()
