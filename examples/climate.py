"""A climate analysis in plain xarray, timed with and without `tenfold.accelerate()`.

The data is generated: daily sea temperatures on a grid, with NaN over land.
"""

from __future__ import annotations

import argparse
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

import tenfold

Results = dict[str, Any]


def sea_temperatures(years: int, latitudes: int) -> Any:
    days = xr.date_range("2001-01-01", periods=365 * years)
    lat, lon = np.linspace(-80, 80, latitudes), np.linspace(0, 360, 2 * latitudes, endpoint=False)
    rng = np.random.default_rng(0)
    kelvin = rng.standard_normal((len(days), len(lat), len(lon)), np.float32)
    season = np.sin(2 * np.pi * np.arange(len(days)) / 365.25)[:, None, None]
    kelvin += 275 + 25 * np.cos(np.radians(lat))[:, None] + season * lat[:, None] / 10
    kelvin[:, np.sin(np.radians(3 * lon)) * np.cos(np.radians(2 * lat))[:, None] > 0.3] = np.nan
    return xr.DataArray(kelvin, {"time": days, "lat": lat, "lon": lon}, name="sst")


def steps(sst: Any, found: Results) -> dict[str, Callable[[], Any]]:
    """Nothing here knows of Tenfold."""
    area = np.cos(np.radians(sst.lat))
    return {
        "climatology": lambda: sst.groupby("time.month").mean(),
        "anomalies": lambda: sst.groupby("time.month") - found["climatology"],
        "variability": lambda: found["anomalies"].std("time"),
        "global mean": lambda: found["anomalies"].weighted(area).mean(("lat", "lon")),
        "smoothing": lambda: found["anomalies"].rolling(time=31, center=True).mean(),
        "percentiles": lambda: found["anomalies"].quantile([0.1, 0.9], "time"),
    }


def analyse(sst: Any, best_seconds: dict[str, float]) -> Results:
    found: Results = {}
    for name, step in steps(sst, found).items():
        start = time.perf_counter()
        found[name] = step()
        best_seconds[name] = min(time.perf_counter() - start, best_seconds.get(name, math.inf))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=10)
    parser.add_argument("--latitudes", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=4, help="in the first, numbagg compiles")
    arguments = parser.parse_args()
    sst = sea_temperatures(arguments.years, arguments.latitudes)
    plain: dict[str, float] = {}
    faster: dict[str, float] = {}
    for _ in range(arguments.rounds):
        expected = analyse(sst, plain)
        with tenfold.accelerate() as report:
            found = analyse(sst, faster)
    for name, result in found.items():
        xr.testing.assert_allclose(result, expected[name], rtol=0, atol=1e-2)
    plain["all"], faster["all"] = sum(plain.values()), sum(faster.values())
    print(f"{'':12} {'xarray':>10} {'accelerated':>12}")
    for name, seconds in plain.items():
        ours = faster[name]
        print(f"{name:12} {seconds * 1e3:7.0f} ms {ours * 1e3:9.0f} ms {seconds / ours:6.1f}x")
    print("Taken:", ", ".join(sorted(report.taken)))


if __name__ == "__main__":
    main()
