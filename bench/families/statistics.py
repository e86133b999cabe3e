"""Times correlations, fits, weighted spreads, shapes and histograms beside the peers."""

from __future__ import annotations

import argparse
import csv
import re
from pathlib import Path

from families.order import THREADS, time_rows
from families.statistic_engines import ENGINES, StatisticCase
from harness import report
from harness.timing import started


def rows() -> list[StatisticCase]:
    with Path(__file__).with_name("statistics.tsv").open(encoding="utf-8", newline="") as file:
        return [
            StatisticCase(
                row["name"],
                row["op"],
                row["dtype"],
                tuple(map(int, row["shape"].split("x"))),
                (int(row["axis"]),),
                nan_share=float(row["nan"]),
                arg=row["arg"],
            )
            for row in csv.DictReader(file, delimiter="\t")
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", help="only the rows that match this regular expression")
    only = parser.parse_args().only
    with started(THREADS, ENGINES) as harness:
        table = time_rows(harness, [case for case in rows() if re.search(only or "", case.name)])
    if not only:
        report.publish("jobs", f"{report.setting(list(ENGINES)[2:])}\n\n{table}", "statistics.md")


if __name__ == "__main__":
    main()
