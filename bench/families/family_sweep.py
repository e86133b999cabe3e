"""Looks for cliffs in the other statistics and the domains, as `axis_sweep.py` does over axes.

A line of cells changes one thing about a call: an extent, the dtype, the layout or the data.
"""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from axes.axis_sweep import is_lost, verdict
from families import domain_engines, order_engines, statistic_engines, window_engines
from families.domain_engines import DomainCase
from families.order_engines import KINDS, OrderCase
from families.statistic_engines import StatisticCase
from families.window_engines import WindowCase
from harness import report
from harness.timing import Harness, Result, started

THREADS = 2
N = 1 << 20
CLIFF = 3
WIDTHS = (2, 3, 4, 8, 17, 64, 1024)
VARIANTS: dict[str, dict[str, Any]] = {
    **{dtype: {"dtype": dtype} for dtype in ("float32", "int32", "int64")},
    **{layout: {"layout": layout} for layout in ("F", "step2")},
    **{kind: {"kind": kind} for kind in list(KINDS)[1:]},
}


@dataclass
class Line:
    name: str
    cases: dict[Any, OrderCase]
    #: Whether a cell's neighbours are those beside it. If not, its neighbour is the first cell.
    is_ordered: bool = True

    def neighbours(self) -> list[tuple[Any, Any]]:
        first, *rest = self.cases
        if not self.is_ordered:
            return [(cell, first) for cell in rest]
        return [pair for a, b in pairwise(self.cases) for pair in ((a, b), (b, a))]


def shaped(case: OrderCase, widths: Iterable[int], axis: int) -> Line:
    cases = {k: replace(case, shape=(N // k, k), axes=(axis,)) for k in widths}
    return Line(f"{case.name}, [N,k] along {'Nk'[axis]}", cases)


def varied(case: OrderCase) -> Line:
    plain = replace(case, shape=(N // 64, 64))
    cases = {name: replace(plain, **change) for name, change in VARIANTS.items()}
    return Line(f"{case.name}, [N,64] along N", {"float64": plain, **cases}, is_ordered=False)


def sized(case: DomainCase, what: str, sizes: Iterable[int]) -> Line:
    return Line(f"{case.name}, by {what}", {size: replace(case, size=size) for size in sizes})


def order_lines() -> Iterator[Line]:
    median = OrderCase("median", "median", "float64", (N,), (0,))
    for case in (median, replace(median, name="top_k", op="top_k", k=2)):
        yield from (shaped(case, WIDTHS, 1), shaped(case, WIDTHS, 0), varied(case))
    many = {
        count: replace(median, op="quantile", q=tuple(np.linspace(0.1, 0.9, count).tolist()))
        # With thousands of q, the other libraries make this line take many minutes.
        for count in (1, 3, 10, 30, 100, 300)
    }
    yield Line("quantile, by the number of q", many)


def statistic_lines() -> Iterator[Line]:
    arguments = {"correlation": "full", "linear_fit": "series", "nanstd": "series"}
    for op, arg in (arguments | {"median_abs_deviation": "-", "histogram": "16"}).items():
        name = "weighted nanstd" if op == "nanstd" else op
        case = StatisticCase(name, op, "float64", (N,), (0,), arg=arg)
        # A histogram of a few elements is mostly zeros, which take longer to write than they do.
        yield shaped(case, WIDTHS[4:] if op == "histogram" else WIDTHS[1:], 1)
        yield shaped(case, (1, *WIDTHS), 0)
    counts = (2, 16, 256, 4096, 65536, N)
    yield Line("histogram, by bins", {bins: replace(case, arg=str(bins)) for bins in counts})


def domain_lines() -> Iterator[Line]:
    def case_of(family: str, op: str, size: int = 0) -> DomainCase:
        return DomainCase(f"{family} {op}", op, "float64", (N,), (0,), family=family, size=size)

    for scan in (case_of("scan", "sum"), case_of("scan", "max")):
        yield from (shaped(scan, (1, *WIDTHS), 0), shaped(scan, WIDTHS, 1), varied(scan))
    for op in ("nanmean", "nanstd", "nanmedian"):
        moving = case_of("moving", op, 16)
        yield sized(moving, "window", (2, 5, 16, 64, 1000, 10**4, 10**5, N // 2, N))
        yield shaped(moving, (1, *WIDTHS), 0)
        yield shaped(replace(moving, size=2), WIDTHS, 1)
        yield varied(moving)
    for op in ("sum", "var"):
        groups = case_of("grouped", op, 100)
        for case in (groups, replace(groups, name=f"{groups.name}, sorted", is_sorted=True)):
            yield sized(case, "groups", (2, 10, 100, 1000, 4000, 30_000, 10**5, 300_000))
        yield from (shaped(groups, (1, *WIDTHS), 0), varied(groups))
    segments = case_of("segmented", "sum", 100)
    yield sized(segments, "segments", (N >> shift for shift in (16, 12, 8, 6, 4, 2, 1, 0)))
    yield from (shaped(segments, (1, *WIDTHS), 0), varied(segments))


def window_lines() -> Iterator[Line]:
    def case_of(family: str, op: str, size: int, shape: tuple[int, ...] = (N,)) -> WindowCase:
        return WindowCase(f"{family} {op}", op, "float64", shape, (0,), family=family, size=size)

    for timed in (case_of("timed", "nanmean", 100), case_of("timed", "nanstd", 100)):
        yield sized(timed, "seconds", (1, 3, 10, 100, 10**4, 10**5, N))
        yield shaped(timed, (1, *WIDTHS), 0)
    for decay in (case_of("ewm", "nanmean", 20), case_of("ewm", "nanstd", 20)):
        yield from (sized(decay, "span", (2, 5, 20, 1000)), shaped(decay, (1, *WIDTHS), 0))
    for op in ("mean", "max"):
        box = case_of("box", op, 3, (1024, 1024))
        yield from (sized(box, "side", (3, 9, 33, 101, 301)), shaped(box, WIDTHS[2:], 0))
        yield sized(case_of("blocks", op, 2, (1024, 1024)), "side", (2, 4, 8, 32, 256))
    for within in (case_of("within", "nanmean", 100), case_of("within", "softmax", 100)):
        yield sized(within, "groups", (2, 10, 100, 1000, 10**4, 10**5))
        yield shaped(within, (1, *WIDTHS), 0)


@dataclass
class Measured:
    line: Line
    results: dict[Any, Result]

    def nanoseconds(self, cell: Any) -> float:
        result = self.results[cell]
        return result.seconds["tenfold"] * 1e9 / math.prod(result.case.shape)

    def losses(self) -> list[Any]:
        return [c for c, r in self.results.items() if is_lost(r)]

    def cliffs(self) -> list[tuple[Any, Any]]:
        pairs = self.line.neighbours()
        return [(a, b) for a, b in pairs if self.nanoseconds(a) > CLIFF * self.nanoseconds(b)]

    def misses(self) -> list[str]:
        def loss(cell: Any) -> str:
            peer = self.results[cell].fastest_peer
            return f"{cell} ({self.results[cell].speedup:.2f} of {report.NAMES.get(peer, peer)})"

        def cliff(cell: Any, neighbour: Any) -> str:
            ratio = self.nanoseconds(cell) / self.nanoseconds(neighbour)
            return f"{cell} ({ratio:.1f} times {neighbour})"

        return [", ".join(map(loss, self.losses())), ", ".join(cliff(*c) for c in self.cliffs())]


def measure(harness: Harness, line: Line) -> Measured:
    """Briefly at first; a cell that misses a target is then measured again, at length."""
    done = Measured(line, {c: harness.run(case, 2, 0.003) for c, case in line.cases.items()})
    for cell in {*done.losses(), *(cell for pair in done.cliffs() for cell in pair)}:
        done.results[cell] = harness.run(line.cases[cell], rounds=4, budget=0.01)
    times = " ".join(f"{done.nanoseconds(cell):.2f}" for cell in line.cases)
    print(f"{line.name:42}{times}", *filter(None, done.misses()), sep=" ! ", flush=True)
    return done


def summary(measured: list[Measured]) -> str:
    found = verdict(
        [result for each in measured for result in each.results.values()],
        sum(len(each.cliffs()) for each in measured),
        ["Line", "Slower at", "Cliff at"],
        [[f"`{each.line.name}`", *each.misses()] for each in measured],
    )
    return f"{report.setting(list(domain_engines.ENGINES)[2:])}\n\n{found}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", help="only the lines that match this regular expression")
    only = parser.parse_args().only
    print("Nanoseconds for each element")
    measured = []
    families = {
        order_engines: order_lines,
        domain_engines: domain_lines,
        statistic_engines: statistic_lines,
        window_engines: window_lines,
    }
    for engines, lines in families.items():
        with started(THREADS, ["tenfold", *list(engines.ENGINES)[2:]]) as harness:
            measured += [
                measure(harness, line) for line in lines() if re.search(only or "", line.name)
            ]
    if not only:
        report.publish("families", summary(measured), "shapes.md")


if __name__ == "__main__":
    main()
