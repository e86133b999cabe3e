"""Times each op on several kinds of data, beside the same call on uniform data."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

import tenfold
from harness import report
from harness.cases import Array
from harness.timing import best_seconds

COUNT = 1 << 23
#: Each is a shape and the axis that is reduced.
LAYOUTS = {
    "whole": ((1, COUNT), 1),
    "rows": ((2048, 4096), 1),
    "columns": ((4096, 2048), 0),
    "short rows": ((COUNT // 8, 8), 1),
}
OPS = ("sum", "max", "argmax", "l2", "var", "logsumexp", "softmax")
GENERATOR = np.random.default_rng(0)


def with_some(x: Array, value: float, share: float) -> Array:
    return np.where(GENERATOR.random(x.shape) < share, value, x)


KINDS: dict[str, Callable[[tuple[int, ...], int], Array]] = {
    "Zero mean": lambda shape, _: GENERATOR.normal(size=shape),
    "Log-normal": lambda shape, _: GENERATOR.lognormal(sigma=3, size=shape),
    "Near 1e-21": lambda shape, _: GENERATOR.normal(size=shape) * 1e-21,
    "1% NaN": lambda shape, _: with_some(GENERATOR.normal(size=shape), np.nan, 0.01),
    "Half -inf": lambda shape, _: with_some(GENERATOR.normal(size=shape), -np.inf, 0.5),
    "Sorted": lambda shape, _: np.sort(GENERATOR.normal(size=COUNT)).reshape(shape),
    "All 0": lambda shape, _: np.full(shape, 0.0),
    "All 0.1": lambda shape, _: np.full(shape, 0.1),
}


def uniform(shape: tuple[int, ...], dtype: str) -> Array:
    return (GENERATOR.random(shape, np.float32) + np.float32(0.5)).astype(dtype)


def times_as_long(op: str, x: Array, usual: Array, axis: int) -> float:
    options = {"out": np.empty_like(x)} if op == "softmax" else {}
    calls = [partial(getattr(tenfold, op), each, axis, **options) for each in (x, usual)]
    own, other = best_seconds(calls, 4, 0.01)
    return own / other


def ordinary_rows() -> list[list[str]]:
    rows = []
    usual = uniform((COUNT,), "float32")
    for kind, make in KINDS.items():
        x = make((COUNT,), 0).astype(np.float32)
        worst = [
            max(
                times_as_long(op, x.reshape(shape), usual.reshape(shape), axis)
                for shape, axis in LAYOUTS.values()
            )
            for op in OPS
        ]
        rows.append(report.shown([kind, *(f"{ratio:.1f}" for ratio in worst)]))
    usual = uniform(LAYOUTS["rows"][0], "float64")
    ratios = (times_as_long(op, usual * 1e-310, usual, 1) for op in OPS)
    rows.append(
        report.shown(["Float64 subnormals, in rows", *(f"{ratio:.1f}" for ratio in ratios)])
    )
    return rows


def main() -> None:
    publishes = report.should_publish(__doc__)
    tenfold.set_num_threads(1)
    table = report.table(["Data", *(f"`{op}`" for op in OPS)], ordinary_rows())
    if publishes:
        report.publish("kinds", "\n\n".join([report.setting(["numpy"]), table]), "statistics.md")


if __name__ == "__main__":
    main()
