"""Times square float32 arrays that fit in L1 or L2 beside the peers."""

from __future__ import annotations

from axes.engines import PEERS
from harness import report
from harness.cases import Case
from harness.timing import started

SIDES = {"10 KB": 50, "100 KB": 160, "1 MB": 500}
AXES = {"rows": (1,), "columns": (0,), "whole": (0, 1)}


def main() -> None:
    publishes = report.should_publish(__doc__)
    rows = []
    with started(1, ["tenfold", *PEERS]) as harness:
        for op in ("sum", "max", "l2", "logsumexp", "argmax"):
            for layout, axes in AXES.items():
                if op == "argmax" and len(axes) > 1:
                    continue
                cases = (Case(op, op, "float32", (side, side), axes) for side in SIDES.values())
                results = (harness.run(case, rounds=5, budget=0.004) for case in cases)
                cells = (f"{r.speedup:.2f} ({report.NAMES[r.fastest_peer]})" for r in results)
                rows.append(report.shown([f"`{op}`, {layout}", *cells]))
    if publishes:
        table = report.table(["Call", *SIDES], rows)
        report.publish("sizes", f"{report.setting()}\n\n{table}", "shapes.md")


if __name__ == "__main__":
    main()
