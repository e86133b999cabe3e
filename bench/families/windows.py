"""Times windows by time, decays, boxes, blocks and separate groups beside the peers."""

from __future__ import annotations

from families.jobs import publish_jobs
from families.window_engines import ENGINES, WindowCase
from harness.cases import rows_of, usual_fields


def rows() -> list[WindowCase]:
    return [
        WindowCase(
            *usual_fields(row),
            nan_share=float(row["nan"]),
            family=row["family"],
            size=int(row["size"]),
        )
        for row in rows_of("families/windows.tsv")
    ]


if __name__ == "__main__":
    publish_jobs(__doc__, list(ENGINES), rows(), "windows.md")
