"""Looks for cliffs: times many shapes beside the peers, and draws the share of the read ceiling."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import geometric_mean

import numpy as np

from axes.engines import PEERS
from harness import report
from harness.cases import Case
from harness.timing import Harness, Result, started

ELEMENTS = 1 << 21
EVERY_K = (*range(1, 41), *(2**power - odd for power in range(6, 13) for odd in (1, 0)))
SOME_K = (3, 8, 17, 40, 255, 1024)
OPS = ("sum", "max", "l2", "logsumexp", "argmax")
OTHER_DTYPES = (
    *("float64", "float16", "bfloat16", "bool"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
#: Each form's inner extent B, and its reduced axis.
FORMS = {
    "[N,k] over k": (0, 1),
    "[N,k] over N": (0, 0),
    "[A,k,5] over k": (5, 1),
    "[A,k,64] over k": (64, 1),
}
SLOWEST_ALLOWED = 1 / 1.1


def is_lost(cell: Result) -> bool:
    return cell.has_peer and cell.speedup < SLOWEST_ALLOWED


def line_of(op: str, dtype: str, form: str, layout: str, ks: Sequence[int]) -> dict[int, Case]:
    inner, axis = FORMS[form]
    name = f"{op} {dtype} {form}" + ("" if layout == "C" else f" {layout}")
    tails = {k: (k, inner) if inner else (k,) for k in ks}
    return {
        k: Case(name, op, dtype, (ELEMENTS // (k * max(inner, 1)), *tail), (axis,), layout)
        for k, tail in tails.items()
    }


def lines() -> Iterator[dict[int, Case]]:
    for form in FORMS:
        for op in OPS:
            yield line_of(op, "float32", form, "C", EVERY_K)
    for form in list(FORMS)[:2]:
        for dtype in OTHER_DTYPES:
            for op in ("sum", "max"):
                yield line_of(op, dtype, form, "C", SOME_K)
        for layout in ("F", "step2"):
            for op in OPS:
                yield line_of(op, "float32", form, layout, SOME_K)


@dataclass
class Line:
    name: str
    results: dict[int, Result]

    def losses(self) -> list[int]:
        return [k for k, r in self.results.items() if is_lost(r)]

    def cliffs(self) -> list[tuple[int, int]]:
        speed = {k: np.prod(r.case.shape) / r.seconds["tenfold"] for k, r in self.results.items()}
        return [(a, b) for a, b in pairwise(speed) if b >= 3 and speed[b] < speed[a] / 2]


def measure(harness: Harness, cases: dict[int, Case]) -> Line:
    """Briefly at first; a cell that misses a target is then measured again, at length."""
    results = {k: harness.run(case, rounds=2, budget=0.002) for k, case in cases.items()}
    line = Line(next(iter(cases.values())).name, results)
    for k in sorted({*line.losses(), *(k for pair in line.cliffs() for k in pair)}):
        results[k] = harness.run(cases[k], rounds=6, budget=0.006)
    return line


def misses(line: Line) -> list[str]:
    losses = ", ".join(
        f"{k} ({line.results[k].speedup:.2f} of {report.NAMES[line.results[k].fastest_peer]})"
        for k in line.losses()
    )
    cliffs = ", ".join(f"{a} to {b}" for a, b in line.cliffs())
    return [losses, cliffs]


def verdict(cells: list[Result], cliffs: int, header: list[str], rows: list[list[str]]) -> str:
    """Each row is a line's name and its misses. Only the rows that have one are shown."""
    speedup = geometric_mean(cell.speedup for cell in cells if cell.has_peer)
    text = (
        f"Geometric mean of {len(cells)} cells: **{speedup:.2f} times** the fastest peer. "
        f"Cells over 10% slower than a peer: {sum(map(is_lost, cells))}. Cliffs: {cliffs}."
    )
    missed = [row for row in rows if any(row[1:])]
    return f"{text}\n\n{report.table(header, missed)}" if missed else text


def summary(threads: int, measured: list[Line]) -> str:
    found = verdict(
        [result for line in measured for result in line.results.values()],
        sum(len(line.cliffs()) for line in measured),
        ["Line", "Slower at k", "Cliff at k"],
        [[f"`{line.name}`", *misses(line)] for line in measured],
    )
    return (
        f"### {report.threads_label(threads)}\n\n{report.setting()}\n\n"
        f"![Share of the read ceiling in each cell](sweep-{threads}.png)\n\n{found}"
    )


def draw(threads: int, measured: list[Line]) -> None:
    from matplotlib.figure import Figure

    full = [line for line in measured if tuple(line.results) == EVERY_K]
    light = [line for line in measured if tuple(line.results) == SOME_K]
    figure = Figure(figsize=(12, 10.5), layout="constrained")
    plots = figure.subplot_mosaic("AA;BC", height_ratios=[2, 3])
    for key, panel in zip(
        "ABC", (full, light[: len(light) // 2], light[len(light) // 2 :]), strict=True
    ):
        plot, ks = plots[key], list(panel[0].results)
        shares = [[100 * result.share for result in line.results.values()] for line in panel]
        image = plot.imshow(shares, vmin=0, vmax=100, aspect="auto", cmap="viridis")
        plot.set_xticks(range(len(ks)), ks, fontsize=7, rotation=90 if key == "A" else 0)
        plot.set_yticks(range(len(panel)), [line.name for line in panel], fontsize=7)
        plot.set_xlabel("k")
        lost = [(ks.index(k), row) for row, line in enumerate(panel) for k in line.losses()]
        plot.scatter([x for x, _ in lost], [y for _, y in lost], marker="x", color="red", s=18)
    figure.colorbar(image, ax=list(plots.values()), label="% of a plain read", shrink=0.5)
    figure.suptitle(
        f"Share of the read ceiling, {report.threads_label(threads)} "
        "(a red cross: over 10% slower than a peer)"
    )
    figure.savefig(report.MEASUREMENTS / f"sweep-{threads}.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", help="only the lines that match this regular expression")
    parser.add_argument("--k", type=int, nargs="+", help="only these values of k")
    parser.add_argument("--no-peers", action="store_true", help="only Tenfold and the ceiling")
    parser.add_argument("--threads", type=int, action="append", help="default: 2")
    arguments = parser.parse_args()
    engines = ["tenfold", "ceiling", *([] if arguments.no_peers else PEERS)]

    for threads in arguments.threads or [2]:
        print(f"{report.threads_label(threads)}: % of the read ceiling")
        measured = []
        with started(threads, engines) as harness:
            for line in lines():
                cases = {k: case for k, case in line.items() if k in (arguments.k or EVERY_K)}
                if not cases or not re.search(arguments.only or "", line[3].name):
                    continue
                measured.append(done := measure(harness, cases))
                shares = " ".join(f"{100 * result.share:2.0f}" for result in done.results.values())
                print(f"{done.name:36}{shares}", *filter(None, misses(done)), sep=" ! ", flush=True)
        if not (arguments.only or arguments.k or arguments.no_peers):
            report.publish(f"sweep-{threads}", summary(threads, measured), "shapes.md")
            draw(threads, measured)


if __name__ == "__main__":
    main()
