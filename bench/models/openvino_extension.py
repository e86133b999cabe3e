"""Times models in stock OpenVINO and with the extension, in float32."""

from __future__ import annotations

import argparse
import statistics
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

import tenfold
from harness import report
from harness.timing import median_seconds
from models import networks
from models.onnxruntime_plugin import HEADLINE, large_extents
from models.sessions import EXPORTS, random_inputs

CONFIG = {"INFERENCE_NUM_THREADS": 2, "INFERENCE_PRECISION_HINT": "f32"}
HEADER = ["Stock, ms", "Nodes taken", "Speed-up", 'Nodes taken with "all"', "Speed-up"]


def measure(model: bytes, extents: Mapping[str, int], rounds: int) -> tuple[list[str], float]:
    """The cells of a row, and the speed-up by default."""
    # With this module missing, OpenVINO uses a stub that sends no usage reports.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    inputs = random_inputs(tenfold.Model.from_bytes(model), extents)
    read = openvino.Core().read_model(model)
    samples: list[list[float]] = []
    # Where a request's buffers happen to lie moves its time by several percent.
    for _ in range(rounds):
        compiled: list[Any] = [
            openvino.compile_model(read, "CPU", CONFIG),
            tenfold.openvino.compile_model(read, "CPU", CONFIG),
            tenfold.openvino.compile_model(read, "CPU", CONFIG, take="all"),
        ]
        calls = [
            partial(each.create_infer_request().infer, inputs, True, True) for each in compiled
        ]
        for call in calls:
            call()
        samples += [[median_seconds(call, 0.02) for call in calls] for _ in range(3)]
    cells = [f"{statistics.median(each[0] for each in samples) * 1e3:.2f}"]
    gains = [statistics.median(each[0] / each[i] for each in samples) for i in (1, 2)]
    for own, gain in zip(compiled[1:], gains, strict=True):
        cells += [str(sum(map(len, tenfold.openvino.placement(own)))), f"{gain:.2f}"]
    return cells, gains[0] if tenfold.openvino.placement(compiled[1]) else 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these models; the manual is then left alone")
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    rows, starred = [], []
    for path in EXPORTS:
        name, opset = path.stem.split("_opset")
        if opset == "18" and name in (arguments.names or [name]):
            model = path.read_bytes()
            cells, gain = measure(model, large_extents(model), arguments.rounds)
            rows.append([f"`{name}`" + " *" * (name in HEADLINE), *cells])
            starred += [gain] * (name in HEADLINE)
            print(report.table_row(rows[-1]), flush=True)
    for name, make in networks.NETWORKS.items():
        if arguments.names and not name.startswith(tuple(arguments.names)):
            continue
        model = make()
        for batch in (1, 8):
            extents = {"batch_size": batch, "sequence_length": 128}
            rows.append([f"{name}, batch {batch}", *measure(model, extents, arguments.rounds)[0]])
            print(report.table_row(rows[-1]), flush=True)
    if not arguments.names:
        mean = statistics.geometric_mean(starred)
        summary = f"By default, the geometric mean of the starred models is **{mean:.2f}**."
        print(summary)
        parts = [report.setting(["openvino"]), summary, report.table(["Model", *HEADER], rows)]
        report.publish("extension", "\n\n".join(parts), "models.md")


if __name__ == "__main__":
    main()
