"""Times models in stock ONNX Runtime and with the plugin."""

from __future__ import annotations

import math
import statistics
import timeit
from collections.abc import Mapping
from functools import partial
from typing import Any

import onnx
import onnx.parser

import tenfold
from harness import report
from models import networks
from models.sessions import EXPORTS, open_session, random_inputs, session_options, time_in_turns

HEADLINE = (
    "convnext_grn",
    "convnext_ln",
    "instnorm_var",
    "logsumexp_manual",
    "meanpool_l2",
    "pairwise",
    "softmax_manual",
    "yolo_post",
)
LARGEST_BYTES = 16 << 20


def largest_bytes(model: bytes, extents: Mapping[str, int]) -> int:
    """Of any tensor in a run."""
    exposed = onnx.load_from_string(model)
    del exposed.graph.output[:]
    exposed.graph.output.extend(
        onnx.helper.make_empty_tensor_value_info(node.output[0]) for node in exposed.graph.node
    )
    inputs = random_inputs(tenfold.Model.from_bytes(model), extents)
    results = open_session(exposed.SerializeToString(), 2).run(None, inputs)
    return int(max(each.nbytes for each in (*results, *inputs.values())))


def large_extents(model: bytes) -> dict[str, int]:
    """The batch that brings the largest tensor nearest to `LARGEST_BYTES`."""
    small, twice = (largest_bytes(model, {"batch": n, "seq": 128}) for n in (32, 64))
    return {
        "batch": round(32 * (LARGEST_BYTES / small) ** (1 / math.log2(twice / small))),
        "seq": 128,
    }


def plugged(model: bytes) -> Any:
    return tenfold.ort.session(model, session_options(2))


def compare(model: bytes, extents: Mapping[str, int]) -> tuple[float, float, int]:
    """The stock runtime's seconds, the speed-up, and how many nodes Tenfold took."""
    inputs = random_inputs(tenfold.Model.from_bytes(model), extents)
    # Where a session's buffers happen to lie moves its time by several percent.
    samples = []
    for _ in range(7):
        plugin = plugged(model)
        samples.append(time_in_turns([open_session(model, 2), plugin], inputs, 3))
    stock, own = (statistics.median(each) for each in zip(*samples, strict=True))
    return stock, stock / own, sum(map(len, tenfold.ort.placement(plugin)))


def creation_times() -> str:
    """Of a chain of 2,000 reductions, each alone or with the Abs that makes it a pattern."""
    found = []
    for first, kind in (("Exp", "alone"), ("Abs", "in patterns")):
        steps = (
            f"a{i} = {first}(x{i})  s{i} = ReduceMean(a{i})  x{i + 1} = Sub(x{i}, s{i})"
            for i in range(2000)
        )
        head = '<ir_version: 10, opset_import: ["": 18]> g (float[n] x0) => (float[n] x2000)'
        model = onnx.parser.parse_model(f"{head} {{ {' '.join(steps)} }}").SerializeToString()
        makers = (partial(open_session, model, 2), partial(plugged, model))
        stock, own = (min(timeit.repeat(each, number=1, repeat=3)) for each in makers)
        found.append(f"{own:.2f} s against {stock:.2f} with them {kind}")
    return f"Creating a session of 2,000 reductions takes {', and '.join(found)}."


def main() -> None:
    rows: dict[str, list[object]] = {}
    headline = []
    for path in EXPORTS:
        name, model = path.stem.split("_opset")[0], path.read_bytes()
        seconds, gain, taken = compare(model, large_extents(model))
        rows.setdefault(name, [f"`{name}`" + " *" * (name in HEADLINE)]).extend(
            [taken, f"{seconds * 1e3:.2f}", f"{gain:.2f}"]
        )
        if name in HEADLINE:
            headline.append(gain if taken else 1)
    header = [
        "Model",
        "Nodes taken, opset 13",
        "Stock, ms",
        "Speed-up",
        "Nodes taken, opset 18",
        "Stock, ms",
        "Speed-up",
    ]
    mean, wholes = statistics.geometric_mean(headline), []
    for name, make in networks.NETWORKS.items():
        model = make()
        for batch in (1, 8):
            seconds, gain, taken = compare(model, {"batch_size": batch, "sequence_length": 128})
            wholes.append([name, batch, taken, f"{seconds * 1e3:.1f}", f"{gain:.2f}"])
    report.publish(
        "plugin",
        "\n\n".join(
            [
                report.setting(["onnxruntime"]),
                report.table(header, [*rows.values()]),
                f"The geometric mean of the starred models is **{mean:.2f}**.",
                report.table(["Network", "Batch", "Nodes taken", "Stock, ms", "Speed-up"], wholes),
                creation_times(),
            ]
        ),
        "models.md",
    )


if __name__ == "__main__":
    main()
