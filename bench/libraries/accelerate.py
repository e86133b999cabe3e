"""Times `accelerate` beside plain NumPy and xarray, and complex numbers beside real ones."""

from __future__ import annotations

import functools
import inspect
import itertools
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import tenfold
from harness import report
from harness.timing import best_seconds, median_seconds

OPS = ("sum", "mean", "var", "max", "argmax", "any", "count_nonzero", "nanmean", "cumsum", "median")
DTYPES = ("float32", "float64", "int64", "uint8", "bool")
THRESHOLD = inspect.signature(tenfold.accelerate).parameters["threshold"].default


def with_and_without(call: Callable[[], Any], budget: float) -> tuple[float, float, bool]:
    """Also whether Tenfold took the call."""
    plain, hooked = [], []
    for _ in range(3):
        plain.append(median_seconds(call, budget))
        with tenfold.accelerate() as record:
            hooked.append(median_seconds(call, budget))
    return min(hooked), min(plain), bool(record.taken)


def cost_of_passing_on() -> str:
    x = np.ones(8)
    calls: dict[str, Callable[[], Any]] = {
        "x.sum()": x.sum,
        "np.sum(x)": lambda: np.sum(x),
        "np.var(x)": lambda: np.var(x),
    }
    costs = []
    for name, call in calls.items():
        hooked, plain, _ = with_and_without(call, 0.1)
        costs.append(f"{(hooked - plain) * 1e6:.2f} µs more for `{name}`")
    return f"A small array that is passed on takes {', '.join(costs)}."


def speedups_of_taken(size: int) -> str:
    rng, speedups = np.random.default_rng(0), {}
    for op, dtype, axis in itertools.product(OPS, DTYPES, (None, 0, 1)):
        x = (rng.random((size // 256, 256)) * 100 + 1).astype(dtype)
        x = rng.random(x.shape) < 0.001 if dtype == "bool" else x
        call = functools.partial(lambda name, *given: getattr(np, name)(*given), op, x, axis)
        hooked, plain, is_taken = with_and_without(call, 0.004)
        if is_taken:
            speedups[f"`{op}` of {dtype}, axis {axis}"] = plain / hooked
    lost = [f"{name} ({each:.2f})" for name, each in speedups.items() if each < 0.9]
    return (
        f"With {size:,} elements, the {len(speedups)} calls that are taken are "
        f"**{statistics.geometric_mean(speedups.values()):.1f} times** as fast (geometric mean). "
        f"Under 0.9: {'; '.join(lost) or 'none'}."
    )


def complex_rows() -> Iterator[list[str]]:
    real = np.random.default_rng(0).standard_normal((4096, 4096), np.float32)
    for op in ("sum", "var", "l2"):
        cells = []
        for axis in (None, 0, 1):
            calls = [
                functools.partial(getattr(tenfold, op), x, axis) for x in (real.view("c8"), real)
            ]
            of_complex, of_real = best_seconds(calls, 4, 0.05)
            cells.append(f"{of_complex / of_real:.2f}")
        yield [f"`{op}`", *cells]


def main() -> None:
    example = [sys.executable, str(report.ROOT / "examples/climate.py")]
    climate = subprocess.check_output(example, text=True).split("Taken")[0]
    setting = report.setting(["numpy", "xarray", "numbagg", "flox"])
    sections = {
        "climate": f"{setting}\n\n```\n{climate}```",
        "accelerate": "\n\n".join(
            [*(speedups_of_taken(THRESHOLD * n) for n in (1, 16, 128)), cost_of_passing_on()]
        ),
        "complex": report.table(["Op", "All axes", "Axis 0", "Axis 1"], complex_rows()),
    }
    for name, text in sections.items():
        print(text)
        report.publish(name, text, "libraries.md")


if __name__ == "__main__":
    main()
