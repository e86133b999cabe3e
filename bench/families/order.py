"""Times the order statistics beside the peers: typical jobs, every length, and awkward data."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import tenfold
from families.jobs import THREADS, table_of_sweep, time_jobs
from families.order_engines import ENGINES, OrderCase
from harness import report
from harness.cases import Array, rows_of, usual_fields
from harness.timing import Harness, Result, best_seconds, started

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
    return [
        OrderCase(
            *usual_fields(row),
            q=tuple(map(float, row["arg"].split(","))) if "quantile" in row["op"] else (0.5,),
            k=int(row["arg"]) if row["op"] == "top_k" else 0,
            nan_share=float(row["nan"]),
        )
        for row in rows_of("families/order.tsv")
    ]


def time_lengths(harness: Harness) -> str:
    def results_of(length: int) -> list[Result]:
        shape = (ELEMENTS // length, length)
        cases = [
            OrderCase(f"`{op}`, {layout}", op, "float32", own, (axis,), k=min(5, length))
            for op in ("median", "top_k")
            for layout, own, axis in (("rows", shape, 1), ("columns", shape[::-1], 0))
        ]
        return [harness.run(case, rounds=2, budget=0.006) for case in cases]

    return table_of_sweep("Length", ((length, results_of(length)) for length in LENGTHS))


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
                    own, usual = best_seconds(
                        [partial(call, x, axis=axis) for x in arrays], 2, 0.002
                    )
                    worst[label] = max(worst[label], own / usual)
        cells.append(report.shown([name, *(f"{ratio:.1f}" for ratio in worst.values())]))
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
                table = time_jobs(harness, rows()) if part == "jobs" else time_lengths(harness)
            text = f"{report.setting(PEERS)}\n\n{table}"
        report.publish(part, text, "order-statistics.md")


if __name__ == "__main__":
    main()
