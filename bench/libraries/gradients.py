"""Times forward plus backward beside PyTorch's own ops, on the rows that have a gradient.

Both run in one process, as they do in training.
"""

from __future__ import annotations

import argparse
import functools
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

import tenfold
from harness import report
from harness.cases import Case, workloads
from harness.timing import median_seconds

THREADS = 2
FUSED = [
    Case(f"{op}, {name}", op, "float32", (4096, 2048), (axis,))
    for op in ("var", "softmax", "log_softmax", "layer_norm", "rms_norm", "l2_normalize")
    for name, axis in (("last axis", 1), ("outer axis", 0))
    if axis == 1 or not op.endswith("_norm")
]

Function = Callable[[Any], Any]


def pytorchs(case: Case) -> list[Function]:
    axes, norm, functional = case.axes, torch.linalg.vector_norm, torch.nn.functional
    ways: dict[str, list[Function]] = {
        "sum": [lambda x: x.sum(axes)],
        "mean": [lambda x: x.mean(axes)],
        "prod": [lambda x: x.prod(axes[0])],
        "min": [lambda x: x.amin(axes)],
        "max": [lambda x: x.amax(axes)],
        "l1": [lambda x: norm(x, 1, axes), lambda x: x.abs().sum(axes)],
        "l2": [lambda x: norm(x, 2, axes), lambda x: x.square().sum(axes).sqrt()],
        "sum_square": [lambda x: x.square().sum(axes), lambda x: norm(x, 2, axes).square()],
        "log_sum": [lambda x: x.sum(axes).log()],
        "logsumexp": [lambda x: x.logsumexp(axes)],
        "var": [lambda x: x.var(axes, correction=0)],
        "softmax": [lambda x: x.softmax(axes[0])],
        "log_softmax": [lambda x: x.log_softmax(axes[0])],
        "layer_norm": [lambda x: functional.layer_norm(x, x.shape[1:])],
        "rms_norm": [lambda x: functional.rms_norm(x, x.shape[1:], eps=1e-5)],
        "l2_normalize": [lambda x: functional.normalize(x, dim=axes[0])],
    }
    return ways[case.op]


def leaf_of(case: Case) -> Any:
    stored = torch.from_numpy(case.stored().astype(np.float64)).to(getattr(torch, case.dtype))
    return case.view(stored).detach().requires_grad_()


def best_seconds(calls: Sequence[Sequence[Callable[[], Any]]], rounds: int) -> Iterator[float]:
    """For each engine, the best median of its ways. The engines take turns."""
    times = [
        [min(median_seconds(way, 0.05) for way in own) for own in calls] for _ in range(rounds)
    ]
    return map(min, zip(*times, strict=True))


def measure(case: Case, rounds: int) -> tuple[float, float, float]:
    """The speed-up forward, the seconds forward plus backward, and the speed-up of that."""
    x = leaf_of(case)
    engines: list[list[Function]] = [
        [functools.partial(getattr(tenfold, case.op), axis=case.axes)],
        pytorchs(case),
    ]
    seed = torch.rand_like(engines[0][0](x))

    def both(function: Function) -> Any:
        x.grad = None
        function(x).backward(seed)

    plain = x.detach()
    forward = [[functools.partial(each, plain) for each in own] for own in engines]
    ours, theirs = best_seconds(forward, rounds)
    trained = [[functools.partial(both, each) for each in own] for own in engines]
    seconds, their_seconds = best_seconds(trained, rounds)
    return theirs / ours, seconds, their_seconds / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these rows; the manual is then left alone")
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    torch.set_num_threads(THREADS)
    tenfold.set_num_threads(THREADS)
    rows, speedups = [], {}
    for case in [*workloads(), *FUSED]:
        has_gradient = "float" in case.dtype and "arg" not in case.op
        if not has_gradient or case.name not in (arguments.names or [case.name]):
            continue
        forward, seconds, speedup = measure(case, arguments.rounds)
        row = [case.name, f"{forward:.2f}", f"{seconds * 1e3:.2f}", f"**{speedup:.2f}**"]
        print(report.table_row(row), flush=True)
        if forward > 1:
            rows.append(row)
            speedups[case.name] = speedup
    lost = [f"{name} ({each:.2f})" for name, each in speedups.items() if round(each, 2) < 1]
    summary = (
        f"On the {len(rows)} rows that Tenfold wins forward, forward plus backward is "
        f"**{statistics.geometric_mean(speedups.values()):.2f} times** as fast (geometric mean). "
        f"PyTorch is faster on: {'; '.join(lost) or 'none'}."
    )
    print(summary)
    if not arguments.names:
        header = ["Row", "Speed-up forward", "Forward plus backward, ms", "Speed-up"]
        parts = [report.setting(["torch"]), summary, report.table(header, rows)]
        report.publish("gradients", "\n\n".join(parts), "libraries.md")


if __name__ == "__main__":
    main()
