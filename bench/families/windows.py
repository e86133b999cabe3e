"""Times windows by time, decays, boxes, blocks and separate groups beside the peers."""

from __future__ import annotations

import argparse
import csv
import re
from pathlib import Path

from families.order import THREADS, time_rows
from families.window_engines import ENGINES, WindowCase
from harness import report
from harness.timing import started


def rows() -> list[WindowCase]:
    with Path(__file__).with_name("windows.tsv").open(encoding="utf-8", newline="") as file:
        return [
            WindowCase(
                row["name"],
                row["op"],
                row["dtype"],
                tuple(map(int, row["shape"].split("x"))),
                (0,),
                nan_share=float(row["nan"]),
                family=row["family"],
                size=int(row["size"]),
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
        report.publish("jobs", f"{report.setting(list(ENGINES)[2:])}\n\n{table}", "windows.md")


if __name__ == "__main__":
    main()
