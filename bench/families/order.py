"""Times the order statistics beside the peers: typical jobs, every length, and awkward data."""

from __future__ import annotations

import argparse
import csv
import os
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

import tenfold
from families.order_engines import ENGINES, OrderCase
from harness import report
from harness.cases import Array
from harness.timing import Harness, Result, median_seconds, started

THREADS = 2
PEERS = tuple(ENGINES)[2:]
ELEMENTS = 1 << 22
#: Powers of ten, and both sides of each place where the route or the network changes.
LENGTHS = (
    2,
    3,
    5,
    9,
    16,
    17,
    33,
    65,
    129,
    257,
    512,
    513,
    1024,
    1025,
    4096,
    4097,
    10**4,
    16384,
    16385,
    10**5,
    10**6,
)


def rows() -> list[OrderCase]:
    with Path(__file__).with_name("order.tsv").open(encoding="utf-8", newline="") as file:
        return [
            OrderCase(
                row["name"],
                row["op"],
                row["dtype"],
                tuple(map(int, row["shape"].split("x"))),
                (int(row["axis"]),),
                q=tuple(map(float, row["arg"].split(","))) if "quantile" in row["op"] else (0.5,),
                k=int(row["arg"]) if row["op"] == "top_k" else 0,
                nan_share=float(row["nan"]),
            )
            for row in csv.DictReader(file, delimiter="\t")
        ]


def peer_of(result: Result) -> str:
    return report.NAMES.get(result.fastest_peer, result.fastest_peer)


def time_rows(harness: Harness, cases: Iterable[OrderCase]) -> str:
    results, cells = [], []
    for case in cases:
        results.append(result := harness.run(case, rounds=5, budget=0.03))
        own, peer = (result.seconds[each] * 1e3 for each in ("tenfold", result.fastest_peer))
        shape = f"`{case.dtype}{list(case.shape)}`, axis {case.axes[0]}"
        cells.append(
            [
                case.name,
                shape,
                f"{own:.2f}",
                f"{peer:.1f} ({peer_of(result)})",
                f"**{result.speedup:.1f}**",
                f"{result.share:.0%}",
            ]
        )
        print(report.table_row(cells[-1]), flush=True)
    speedups = [result.speedup for result in results]
    mean, least = geometric_mean(speedups), min(speedups)
    summary = f"Geometric mean: **{mean:.1f} times** the fastest peer. The least is {least:.1f}."
    print(summary)
    header = ["Job", "Input", "Tenfold", "Fastest peer", "Speed-up", "Share of read"]
    return f"{summary}\n\n{report.table(header, cells)}"


def time_lengths(harness: Harness) -> str:
    lines = [(op, axis) for op in ("median", "top_k") for axis in (1, 0)]
    cells, nanoseconds = [], []
    for length in LENGTHS:
        shape = (ELEMENTS // length, length)
        results = [
            harness.run(
                OrderCase(
                    op, op, "float32", shape if axis else shape[::-1], (axis,), k=min(5, length)
                ),
                rounds=2,
                budget=0.006,
            )
            for op, axis in lines
        ]
        nanoseconds.append(
            [each.seconds["tenfold"] * 1e9 / (shape[0] * length) for each in results]
        )
        cells.append(
            [
                length,
                *(
                    f"{own:.2f}; **{r.speedup:.1f}**"
                    for own, r in zip(nanoseconds[-1], results, strict=True)
                ),
            ]
        )
        print(report.table_row(cells[-1]), flush=True)
    step = max((np.array(later) / earlier).max() for earlier, later in pairwise(nanoseconds))
    summary = (
        f"From one length to the next, the time for an element grows at most {step:.1f} times."
    )
    print(summary)
    header = ["Length", *(f"`{op}`, {'rows' if axis else 'columns'}" for op, axis in lines)]
    return f"{summary}\n\n{report.table(header, cells)}"


#: Each makes rows from random ones.
PATTERNS: dict[str, Callable[[Array], Array]] = {
    "Sorted": np.sort,
    "Reversed": lambda x: -np.sort(x),
    "Constant": np.ones_like,
    "Two values": np.sign,
    "Organ pipe": lambda x: -np.abs(np.sort(x)),
    "Period of 16": lambda x: np.broadcast_to(np.arange(x.shape[1], dtype=x.dtype) % 16, x.shape),
    "90% NaN": lambda x: np.where((x < 1.28) & (np.arange(x.shape[1]) > 0), np.nan, x),
}
CALLS: dict[str, Callable[..., Any]] = {
    "`nanmedian`": tenfold.nanmedian,
    "`nanquantile`, 19 values": partial(tenfold.nanquantile, q=np.arange(1, 20) / 20),
    "`top_k`, 5": partial(tenfold.top_k, k=5),
    "`top_k`, 30": partial(tenfold.top_k, k=30),
}


def time_patterns() -> str:
    tenfold.set_num_threads(THREADS)
    random = np.random.default_rng(0).standard_normal(ELEMENTS, np.float32)
    cells = []
    for name, make in PATTERNS.items():
        worst = dict.fromkeys(CALLS, 0.0)
        for length in (64, 2048, 1 << 16, ELEMENTS):
            pair = (make(random.reshape(-1, length)), random.reshape(-1, length))
            for axis in (1, 0):
                arrays = [np.ascontiguousarray(x if axis else x.T) for x in pair]
                for label, call in CALLS.items():
                    rounds = [
                        [median_seconds(partial(call, x, axis=axis), 0.002) for x in arrays]
                        for _ in range(2)
                    ]
                    own, usual = map(min, zip(*rounds, strict=True))
                    worst[label] = max(worst[label], own / usual)
        cells.append([name, *(f"{ratio:.1f}" for ratio in worst.values())])
        print(report.table_row(cells[-1]), flush=True)
    return report.table(["Data", *CALLS], cells)


def main() -> None:
    parts = ("jobs", "lengths", "patterns")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[[], *parts], help="default: all")
    if "AMD" in report.cpu_family():
        # On a Zen 4, NumPy sorts over four times as fast without AVX-512. The workers inherit this.
        os.environ["NPY_DISABLE_CPU_FEATURES"] = "X86_V4 AVX512_ICL AVX512_SPR"
    for part in parser.parse_args().parts or parts:
        if part == "patterns":
            text = f"{report.setting(['numpy'])}\n\n{time_patterns()}"
        else:
            with started(THREADS, ENGINES) as harness:
                table = time_rows(harness, rows()) if part == "jobs" else time_lengths(harness)
            text = f"{report.setting(PEERS)}\n\n{table}"
        report.publish(part, text, "order-statistics.md")


if __name__ == "__main__":
    main()
