"""Times correlations, fits, weighted spreads, shapes and histograms beside the peers."""

from __future__ import annotations

from families.jobs import publish_jobs
from families.statistic_engines import ENGINES, StatisticCase
from harness.cases import rows_of, usual_fields


def rows() -> list[StatisticCase]:
    return [
        StatisticCase(*usual_fields(row), nan_share=float(row["nan"]), arg=row["arg"])
        for row in rows_of("families/statistics.tsv")
    ]


if __name__ == "__main__":
    publish_jobs(__doc__, list(ENGINES), rows(), "statistics.md")
