"""Checks that time grows with size as a plain read's does, and that a second thread never hurts."""

from __future__ import annotations

import argparse
import dataclasses
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import tenfold
from axes.engines import tenfold_calls
from harness import report
from harness.cases import Case, workloads
from harness.timing import median_seconds, started

FORMS = (("sum", 64, 1), ("sum", 64, 0), ("l2", 3, 1), ("max", 3, 0), ("logsumexp", 64, 1))


def growth() -> str:
    def grown(case: Case, times: int) -> Case:
        axis = -1 if case.layout == "F" else 0
        shape = list(case.shape)
        shape[axis] *= times
        return dataclasses.replace(case, shape=tuple(shape))

    ours: dict[str, float] = {}
    read: dict[str, float] = {}
    with started(2, ["tenfold", "ceiling"]) as harness:
        for case in workloads():
            small, large = (harness.run(grown(case, n), 3, 0.02, checked=n == 1) for n in (1, 10))
            for growths, engine in ((ours, "tenfold"), (read, "ceiling")):
                growths[case.name] = large.seconds[engine] / small.seconds[engine]
            print(f"{case.name:22} Tenfold x{ours[case.name]:.1f}, read x{read[case.name]:.1f}")
    worst = max(ours, key=lambda name: ours[name] / max(read[name], 10))
    return (
        f"At 10 times each row's size, on 2 threads, Tenfold takes up to {max(ours.values()):.1f} "
        f"times as long, and the plain read, which leaves the cache too, up to "
        f"{max(read.values()):.1f} times. The row that grows most beyond both 10 and its read is "
        f"{worst}: {ours[worst]:.1f} against {read[worst]:.1f}."
    )


def after_a_pause(call: Callable[[], Any]) -> float:
    """The pool's workers are asleep by then, so this includes waking them."""
    samples = []
    for _ in range(9):
        time.sleep(0.001)
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return sorted(samples)[len(samples) // 2]


def gain(case: Case, timer: Callable[[Callable[[], Any]], float]) -> float:
    call = next(tenfold_calls(case, case.stored(), 1))
    best = {1: math.inf, 2: math.inf}
    for threads in [1, 2] * 7:
        tenfold.set_num_threads(threads)
        best[threads] = min(best[threads], timer(call))
    return best[1] / best[2]


def second_thread() -> str:
    sizes = [1, 16, 128, 256, 512, 1024, 2048, 4096, 16384, 65536]
    rows = []
    for label, timer in (
        ("Back to back", partial(median_seconds, budget=0.004)),
        ("After 1 ms idle", after_a_pause),
    ):
        gains = [
            min(
                gain(Case(op, op, "float32", (kib * 256 // k, k), (axis,)), timer)
                for op, k, axis in FORMS
            )
            for kib in sizes
        ]
        rows.append([label, *(f"{value:.2f}" for value in gains)])
    return (
        "The least speed-up of 2 threads over 1, among rows, columns, short rows, narrow columns "
        "and logsumexp, by the input's size in KiB:\n\n"
        + report.table(["Calls", *map(str, sizes)], rows)
    )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    text = f"{growth()}\n\n{second_thread()}"
    print(text)
    report.publish("scaling", f"{report.setting(['numpy'])}\n\n{text}", "shapes.md")


if __name__ == "__main__":
    main()
