"""Times the statistics, the two-operand ops and the normalisations beside the peers."""

from __future__ import annotations

import argparse
import statistics
from collections.abc import Iterable
from functools import partial

import tenfold
from families.fused_engines import ENGINES, OPS, PEERS
from harness import report
from harness.cases import NORMALIZATIONS, Case
from harness.timing import Result, best_seconds, started

LAYOUTS = {
    "last axis": ((4096, 2048), 1),
    "outer axis": ((4096, 2048), 0),
    "narrow": ((2_796_200, 3), 0),
}
HEADER = ["Op", *LAYOUTS]
THREADS = 2


def case_of(op: str, layout: str) -> Case:
    shape, axis = LAYOUTS[layout]
    # These work on each point of three coordinates, not on each coordinate.
    if layout == "narrow" and op in (*NORMALIZATIONS, "vecdot", "squared_distance"):
        axis = 1
    return Case(f"{op}, {layout}", op, "float32", shape, (axis,))


def cell(result: Result) -> str:
    peer = result.fastest_peer
    return (
        f"{result.seconds['tenfold'] * 1e3:.2f}; "
        f"**{result.speedup:.2f}** ({report.NAMES.get(peer, peer)})"
    )


def summary(results: list[Result]) -> str:
    losses = report.losses(((r.case.name, r.speedup) for r in results), "; ")
    mean = statistics.geometric_mean(r.speedup for r in results)
    return (
        f"Geometric mean: **{mean:.2f} times** the fastest "
        f"peer. Rows where a peer is faster: {losses}."
    )


def cost_of_mean_var() -> Iterable[str]:
    tenfold.set_num_threads(THREADS)
    for dtype in ("float32", "float64"):
        for layout, ((rows, columns), axis) in LAYOUTS.items():
            x = Case("", "mean", dtype, (rows * 8, columns), (axis,)).stored()
            calls = [partial(function, x, axis) for function in (tenfold.mean_var, tenfold.mean)]
            both, one = best_seconds(calls, 5, 0.06)
            yield f"{both / one:.2f} ({dtype}, {layout})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "ops", nargs="*", choices=[[], *OPS], help="only these; the manual is then left alone"
    )
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    rows, results = [], []
    with started(THREADS, ENGINES) as harness:
        for op in arguments.ops or OPS:
            own = [
                harness.run(case_of(op, layout), arguments.rounds, budget=0.03)
                for layout in LAYOUTS
            ]
            results += own
            rows.append(report.shown([f"`{op}`", *map(cell, own)]))
    print(summary(results))
    if arguments.ops:
        return
    cost = (
        "On 256 and 512 MB, `mean_var` takes this many times "
        f"as long as `mean`: {', '.join(cost_of_mean_var())}."
    )
    print(cost)
    report.publish(
        "fused",
        "\n\n".join([report.setting(PEERS), summary(results), report.table(HEADER, rows), cost]),
        "statistics.md",
    )


if __name__ == "__main__":
    main()
