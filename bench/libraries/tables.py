"""Times jobs on tables and labelled arrays beside the libraries that own them, at 2 threads."""

from __future__ import annotations

import multiprocessing
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import xarray as xr

import tenfold
from harness import report
from harness.timing import best_seconds
from libraries.dask_arrays import megabytes, seconds

ROWS = 2_000_000
GRID = (64, 128)
BARS = ["first", "max", "min", "last"]

#: A job's name, its peer's, and the two calls.
Job = tuple[str, str, Callable[[], Any], Callable[[], Any]]


def _bars(kind: str, prices: pd.Series, bars: pd.Index) -> Iterator[Job]:
    yield (
        f"`max` by 5 minutes of a {kind} index, 2 million rows",
        "pandas",
        lambda: tenfold.grouped("nanmax", prices, bars),
        lambda: prices.groupby(bars).max(),
    )
    yield (
        "The same, for open, high, low and close",
        "pandas",
        lambda: pd.DataFrame(tenfold.grouped([f"nan{op}" for op in BARS], prices, bars)),
        lambda: prices.groupby(bars).ohlc(),
    )


def _mean_with_nulls(values: Any, is_null: Any) -> Job:
    column = pl.Series(values).scatter(np.flatnonzero(is_null), None)
    name = f"The mean of {len(values):,} `{values.dtype}`, a tenth of them null"
    return name, "Polars", lambda: tenfold.nanmean(column), column.mean


def jobs_in_memory() -> Iterator[Job]:
    rng = np.random.default_rng(0)
    times, prices = (
        pd.date_range("2024-03-04", periods=ROWS, freq="50ms"),
        pd.Series(rng.random(ROWS)),
    )
    yield from _bars("zoned", prices, times.tz_localize("America/New_York").floor("5min"))
    yield from _bars("period", prices, times.to_period("5min"))
    wide = pd.DataFrame(rng.normal(size=(252, 5000)))
    yield (
        "`nanmean` of a frame of 252 by 5,000",
        "pandas",
        lambda: tenfold.nanmean(wide, 0),
        wide.mean,
    )
    for rows in (100_000, 10_000_000):
        is_null = rng.random(rows) < 0.1
        yield _mean_with_nulls(rng.random(rows), is_null)
        yield _mean_with_nulls(rng.integers(0, 1000, rows), is_null)
    shops = np.array([f"shop {i}" for i in range(100)])[rng.integers(0, 100, ROWS)]
    sales = pd.DataFrame({"shop": shops, "side": rng.choice([-1, 1], ROWS), "v": prices})
    table, keys = pl.DataFrame(sales), ["shop", "side"]
    name = "Means by a text and an integer key, 2 million rows"
    yield (
        name,
        "pandas",
        lambda: tenfold.grouped("nanmean", sales, keys),
        lambda: sales.groupby(keys).mean(),
    )
    yield (
        "The same",
        "Polars",
        lambda: tenfold.grouped("nanmean", table, keys),
        lambda: table.group_by(keys).mean().sort(keys),
    )


def _numbers_of(result: Any) -> Any:
    return np.asarray(result["v"] if isinstance(result, pl.DataFrame) else result, float)


def table_in_memory() -> str:
    rows = []
    for name, peer, ours, theirs in jobs_in_memory():
        np.testing.assert_allclose(_numbers_of(ours()), _numbers_of(theirs()), atol=1e-9)
        own, other = (each * 1000 for each in best_seconds((ours, theirs), 3, 0.2))
        rows.append(report.shown([name, peer, f"{own:.2f}", f"{other:.2f}", f"{other / own:.1f}"]))
    return report.table(["Job", "Peer", "Tenfold, ms", "Peer, ms", "Speed-up"], rows)


def lazy_job(step: str, steps: int, chunk: int, is_ours: bool) -> tuple[float, float, float]:
    """The seconds, the peak memory, and the mean result. Each needs a process of its own."""
    block = np.random.default_rng(0).random((chunk, *GRID), np.float32)
    ones = da.ones((steps, *GRID), dtype=np.float32, chunks=(chunk, *GRID))
    data = ones.map_blocks(lambda each: block[: len(each)].copy(), meta=ones)
    times = pd.date_range("2000", periods=steps, freq=step)
    a = xr.DataArray(data, {"time": times}, ("time", "y", "x"))

    def lazy() -> Any:
        if is_ours:
            return tenfold.grouped(
                "nanmean", a, a.time.dt.floor("D") if step == "h" else "time.dayofyear"
            )
        return a.resample(time="D").mean() if step == "h" else a.groupby("time.dayofyear").mean()

    # A first run compiles the peer's kernels.
    mean = float(lazy().mean())
    Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")
    before = megabytes("VmRSS")
    took = min(timeit.repeat(lambda: seconds(lazy()), "gc.enable()", number=1, repeat=3))
    return took, megabytes("VmHWM") - before, mean


LAZY_JOBS = {
    "Hourly to daily, 300 days, chunks of 240": ("h", 7200, 240),
    "The same, 1,200 days": ("h", 28800, 240),
    "The same, in chunks of 250": ("h", 28800, 250),
    "By day of the year, 40 years, chunks of 365": ("D", 14610, 365),
    "The same, in chunks of 30": ("D", 14610, 30),
}


def lazy_table() -> str:
    rows = []
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name, job in LAZY_JOBS.items():
            ours, theirs = (pool.apply(lazy_job, (*job, is_ours)) for is_ours in (True, False))
            np.testing.assert_allclose(ours[2], theirs[2], 1e-5)
            cells = [f"{took:.2f} s, {peak:.0f} MB" for took, peak, _ in (ours, theirs)]
            rows.append(report.shown([name, *cells, f"{theirs[0] / ours[0]:.1f}"]))
    return report.table(["Means of a Dask array", "Tenfold", "xarray with flox", "Speed-up"], rows)


def main() -> None:
    tenfold.set_num_threads(2)
    setting = report.setting(["pandas", "polars", "xarray", "flox", "dask"])
    report.publish("tables", f"{setting}\n\n{table_in_memory()}\n\n{lazy_table()}", "libraries.md")


if __name__ == "__main__":
    main()
