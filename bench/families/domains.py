"""Times the domains beside the peers: typical jobs, every window, and every number of groups."""

from __future__ import annotations

import argparse
import csv
from collections.abc import Callable, Iterable
from itertools import pairwise
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from families.domain_engines import ENGINES, DomainCase
from harness import report
from harness.timing import Harness, started

THREADS = 2
PEERS = tuple(ENGINES)[2:]
ELEMENTS = 1 << 22
#: Powers of ten, and both sides of each place where the method changes.
WINDOWS = (2, 4, 10, 32, 64, 65, 128, 129, 1000, 10**4, 10**5)
GROUPS = (2, 3, 4, 10, 100, 1000, 2048, 2049, 10**4, 10**5, 10**6)


def rows() -> list[DomainCase]:
    with Path(__file__).with_name("domains.tsv").open(encoding="utf-8", newline="") as file:
        return [
            DomainCase(
                row["name"],
                row["op"],
                row["dtype"],
                tuple(map(int, row["shape"].split("x"))),
                (int(row["axis"]),),
                nan_share=float(row["nan"]),
                family=row["family"],
                size=0 if row["arg"] == "-" else int(row["arg"]),
            )
            for row in csv.DictReader(file, delimiter="\t")
        ]


def time_rows(harness: Harness) -> str:
    speedups: dict[str, list[float]] = {"Prefixes and windows": [], "Groups and segments": []}
    cells = []
    for case in rows():
        result = harness.run(case, rounds=7, budget=0.05)
        [*speedups.values()][case.family in ("grouped", "segmented")].append(result.speedup)
        own, peer = (result.seconds[each] * 1e3 for each in ("tenfold", result.fastest_peer))
        size = f", {case.size}" if case.size else ""
        cells.append(
            [
                case.name,
                f"`{case.dtype}{list(case.shape)}`, axis {case.axis}{size}",
                f"{own:.2f}",
                f"{peer:.1f} ({report.NAMES.get(result.fastest_peer, result.fastest_peer)})",
                f"**{result.speedup:.1f}**",
                f"{result.share_of_floor:.0%}",
            ]
        )
        print(report.table_row(cells[-1]), flush=True)
    summary = " ".join(
        f"{name}: a geometric mean of **{geometric_mean(each):.1f} times** the fastest peer, "
        f"and at least {min(each):.2f}."
        for name, each in speedups.items()
    )
    print(summary)
    header = ["Job", "Input", "Tenfold", "Fastest peer", "Speed-up", "Share of floor"]
    return f"{summary}\n\n{report.table(header, cells)}"


def sweep(harness: Harness, title: str, lines: Iterable[list[DomainCase]]) -> str:
    cells, nanoseconds = [], []
    for cases in lines:
        results = [harness.run(case, rounds=2, budget=0.015, checked=False) for case in cases]
        nanoseconds.append([each.seconds["tenfold"] * 1e9 / ELEMENTS for each in results])
        both = zip(nanoseconds[-1], results, strict=True)
        cells.append([cases[0].size, *(f"{own:.2f}; **{r.speedup:.1f}**" for own, r in both)])
        print(report.table_row(cells[-1]), flush=True)
    step = max((np.array(later) / earlier).max() for earlier, later in pairwise(nanoseconds))
    summary = f"From one row to the next, the time for an element grows at most {step:.1f} times."
    print(summary)
    return f"{summary}\n\n{report.table([title, *(case.name for case in cases)], cells)}"


def windows_of(size: int) -> list[DomainCase]:
    return [
        DomainCase(f"`{op}`, {layout}", op, "float32", shape, (0,), family="moving", size=size)
        for op, layout, shape in (
            ("nanmean", "one series", (ELEMENTS,)),
            ("nanmean", "32 columns", (ELEMENTS // 32, 32)),
            ("nanstd", "one series", (ELEMENTS,)),
            ("nanmax", "one series", (ELEMENTS,)),
            ("nanmedian", "one series", (ELEMENTS,)),
        )
    ]


def groups_of(size: int) -> list[DomainCase]:
    return [
        DomainCase(
            f"`{op}`, {'sorted' if is_sorted else 'shuffled'}",
            op,
            "float32",
            (ELEMENTS,),
            (0,),
            family="grouped",
            size=size,
            is_sorted=is_sorted,
        )
        for op in ("sum", "var")
        for is_sorted in (False, True)
    ]


def main() -> None:
    parts: dict[str, Callable[[Harness], str]] = {
        "jobs": time_rows,
        "windows": lambda harness: sweep(harness, "Window", map(windows_of, WINDOWS)),
        "groups": lambda harness: sweep(harness, "Groups", map(groups_of, GROUPS)),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[[], *parts], help="default: all")
    chosen = parser.parse_args().parts or parts
    with started(THREADS, ENGINES) as harness:
        for part in chosen:
            report.publish(part, f"{report.setting(PEERS)}\n\n{parts[part](harness)}", "domains.md")


if __name__ == "__main__":
    main()
