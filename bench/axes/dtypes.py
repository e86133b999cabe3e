"""Times the workloads with short axes, and column sums, in every dtype beside the floor."""

from __future__ import annotations

import dataclasses

from axes.axis_sweep import OTHER_DTYPES
from harness import report
from harness.cases import workloads
from harness.timing import started

ROWS = (
    *("points-norm", "image-channel-max", "prod-short", "gap-nchw", "image-mean-channels"),
    "sum-cols",
)


def main() -> None:
    publishes = report.should_publish(__doc__)
    named = {case.name: case for case in workloads()}
    rows = []
    with started(1, ["tenfold", "floor"]) as harness:
        for dtype in ("float32", *OTHER_DTYPES):
            cases = (dataclasses.replace(named[name], dtype=dtype) for name in ROWS)
            results = (harness.run(case, rounds=4, budget=0.01, checked=False) for case in cases)
            rows.append(
                report.shown(
                    [f"`{dtype}`", *(f"{result.share_of_floor:.0%}" for result in results)]
                )
            )
    if publishes:
        table = report.table(["Dtype", *ROWS], rows)
        report.publish("dtypes", f"{report.setting(['numpy'])}\n\n{table}", "shapes.md")


if __name__ == "__main__":
    main()
