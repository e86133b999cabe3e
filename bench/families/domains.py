"""Times the domains beside the peers: typical jobs, every window, and every number of groups."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from statistics import geometric_mean

from families.domain_engines import ENGINES, DomainCase
from families.jobs import HEADER, THREADS, cells_of, table_of_sweep
from harness import report
from harness.cases import rows_of, usual_fields
from harness.timing import Harness, started

PEERS = tuple(ENGINES)[2:]
ELEMENTS = 1 << 22
#: Powers of ten, and both sides of each place where the method changes.
WINDOWS = (2, 4, 10, 32, 64, 65, 128, 129, 1000, 10**4, 10**5)
GROUPS = (2, 3, 4, 10, 100, 1000, 2048, 2049, 10**4, 10**5, 10**6)


def rows() -> list[DomainCase]:
    return [
        DomainCase(
            *usual_fields(row),
            nan_share=float(row["nan"]),
            family=row["family"],
            size=0 if row["arg"] == "-" else int(row["arg"]),
        )
        for row in rows_of("families/domains.tsv")
    ]


def time_rows(harness: Harness) -> str:
    speedups: dict[str, list[float]] = {"Prefixes and windows": [], "Groups and segments": []}
    cells = []
    for case in rows():
        result = harness.run(case, rounds=7, budget=0.05)
        [*speedups.values()][case.family in ("grouped", "segmented")].append(result.speedup)
        own = cells_of(result, f", {case.size}" if case.size else "")
        cells.append(report.shown([*own, f"{result.share_of_floor:.0%}"]))
    summary = " ".join(
        f"{name}: a geometric mean of **{geometric_mean(each):.1f} times** the fastest peer, "
        f"and at least {min(each):.2f}."
        for name, each in speedups.items()
    )
    print(summary)
    return f"{summary}\n\n{report.table([*HEADER, 'Share of floor'], cells)}"


def sweep(harness: Harness, title: str, lines: Iterable[list[DomainCase]]) -> str:
    run = partial(harness.run, rounds=2, budget=0.015, checked=False)
    return table_of_sweep(title, ((cases[0].size, list(map(run, cases))) for cases in lines))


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
