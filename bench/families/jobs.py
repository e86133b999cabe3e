"""The tables that the families of functions share: typical jobs, and a sweep over one size."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import geometric_mean

import numpy as np

from harness import report
from harness.cases import Case
from harness.timing import Harness, Result, started

THREADS = 2
HEADER = ("Job", "Input", "Tenfold", "Fastest peer", "Speed-up")


def cells_of(result: Result, detail: str = "") -> list[str]:
    case, name = result.case, result.fastest_peer
    own, peer = (result.seconds[each] * 1e3 for each in ("tenfold", name))
    return [
        case.name,
        f"`{case.dtype}{list(case.shape)}`, axis {case.axes[0]}{detail}",
        f"{own:.2f}",
        f"{peer:.1f} ({report.NAMES.get(name, name)})",
        f"**{result.speedup:.1f}**",
    ]


def time_jobs(harness: Harness, cases: Iterable[Case]) -> str:
    speedups, rows = [], []
    for case in cases:
        result = harness.run(case, rounds=5, budget=0.03)
        speedups.append(result.speedup)
        rows.append(report.shown([*cells_of(result), f"{result.share:.0%}"]))
    mean, least = geometric_mean(speedups), min(speedups)
    summary = f"Geometric mean: **{mean:.1f} times** the fastest peer. The least is {least:.1f}."
    print(summary)
    return f"{summary}\n\n{report.table([*HEADER, 'Share of read'], rows)}"


def publish_jobs(
    description: str | None, engines: Sequence[str], cases: Iterable[Case], page: str
) -> None:
    """The whole of a benchmark that has only jobs. The first two engines are not peers."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", help="only the rows that match this regular expression")
    only = parser.parse_args().only
    with started(THREADS, engines) as harness:
        table = time_jobs(harness, [case for case in cases if re.search(only or "", case.name)])
    if not only:
        report.publish("jobs", f"{report.setting(engines[2:])}\n\n{table}", page)


def table_of_sweep(title: str, lines: Iterable[tuple[int, list[Result]]]) -> str:
    """Each line has a size and its results. A cell is the time for an element, and the speed-up."""
    rows, nanoseconds, names = [], [], []
    for size, results in lines:
        times = [each.seconds["tenfold"] * 1e9 / np.prod(each.case.shape) for each in results]
        cells = (f"{own:.2f}; **{r.speedup:.1f}**" for own, r in zip(times, results, strict=True))
        rows.append(report.shown([str(size), *cells]))
        nanoseconds.append(np.array(times))
        names = [each.case.name for each in results]
    step = max((later / earlier).max() for earlier, later in pairwise(nanoseconds))
    summary = f"From one row to the next, the time for an element grows at most {step:.1f} times."
    print(summary)
    return f"{summary}\n\n{report.table([title, *names], rows)}"
