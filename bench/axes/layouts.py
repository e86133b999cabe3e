"""Times awkward calls beside the easy ones that they should stay close to."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import tenfold
from harness import report
from harness.cases import Case
from harness.timing import best_seconds

Call = Callable[[], Any]
SIDE = 2048


def pairs() -> Iterator[tuple[str, str, int, Call, Call]]:
    """What is timed, what it is set against, the threads, and the two calls."""
    rows = Case("", "sum", "float32", (SIDE, SIDE), (1,)).stored()
    for function in (tenfold.softmax, tenfold.layer_norm):
        name = f"`{function.__name__}` of `[N, 2, 2]` over axis 1"
        yield (
            name,
            "long rows",
            1,
            partial(function, rows.reshape(-1, 2, 2), 1),
            partial(function, rows),
        )
    for which, part in (("row", rows[:1]), ("column", rows[:, :1])):
        spread = np.broadcast_to(part, rows.shape)
        calls = (partial(tenfold.softmax, each) for each in (spread, spread.copy()))
        yield f"`softmax` of a broadcast {which}", "its dense copy", 1, next(calls), next(calls)
    mask = rows > 0.6
    for axis in (1, 0):
        calls = (
            partial(tenfold.sum, rows, axis, where=each) for each in (np.asfortranarray(mask), mask)
        )
        name = f"`sum` over axis {axis} with a column-major mask"
        yield name, "a row-major mask", 1, next(calls), next(calls)
    large = Case("", "sum", "float32", (16384, 4096), (1,)).stored()
    for threads in (1, 2):
        for axis in (1, 0):
            summary = partial(tenfold.summarize, large, ["mean", "std", "min", "max"], axis)
            name = f"`summarize` of mean, std, min and max, 256 MB, over axis {axis}"
            yield name, "`mean`", threads, summary, partial(tenfold.mean, large, axis)


def main() -> None:
    publishes = report.should_publish(__doc__)
    rows = []
    for name, beside, threads, awkward, easy in pairs():
        tenfold.set_num_threads(threads)
        slow, fast = best_seconds((awkward, easy), 7, 0.06)
        rows.append(
            report.shown([name, threads, f"{slow * 1e3:.1f}", beside, f"{slow / fast:.2f}"])
        )
    if publishes:
        table = report.table(["Call", "Threads", "Milliseconds", "Beside", "Times as long"], rows)
        report.publish("layouts", f"{report.setting(['numpy'])}\n\n{table}", "statistics.md")


if __name__ == "__main__":
    main()
