"""Times the analysis of `examples/ticks.py` beside the same in pandas and in Polars."""

from __future__ import annotations

import functools
import runpy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

import tenfold
from harness import report
from harness.timing import best_seconds

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "ticks.py"))
MINUTES, SPAN, WINDOW = (EXAMPLE[name] for name in ("MINUTES", "SPAN", "WINDOW"))


def with_pandas(ticks: pd.DataFrame, sector: Any) -> dict[str, Any]:
    minute = (ticks.time - ticks.time[0]) // pd.Timedelta("1min")
    in_bars = ticks.assign(minute=minute, value=ticks.price * ticks["size"]).groupby(
        ["minute", "ticker"]
    )
    bars, sums = in_bars.price.ohlc(), in_bars[["value", "size"]].sum()
    bars = bars.assign(vwap=sums.value / sums["size"]).unstack().reindex(range(MINUTES))
    found = {name: bars[name] for name in ("open", "high", "low", "close", "vwap")}
    close = found["close"].ffill()
    returns = np.log(close).diff().iloc[1:]
    market, by_sector = returns.mean(axis=1), returns.T.groupby(sector)
    means = ticks[["ticker", "time", "price"]].groupby("ticker").rolling("5min", on="time").mean()
    return found | {
        "mean": means.price.droplevel(0).sort_index(),
        "volatility": returns.ewm(span=SPAN).std(),
        "beta": returns.rolling(WINDOW).cov(market).div(market.rolling(WINDOW).var(), axis=0),
        "drawdown": close / close.cummax() - 1,
        "z-score": ((returns.T - by_sector.transform("mean")) / by_sector.transform("std", 0)).T,
    }


def with_polars(ticks: pl.DataFrame, sector: Any) -> dict[str, Any]:
    """Its table has a row for each minute and ticker, which is faster than a column for each."""
    price, size, time, change, market = map(pl.col, ("price", "size", "time", "change", "market"))
    minute = (time - time.first()).dt.total_minutes().alias("minute")
    bars = ticks.group_by(minute, "ticker").agg(
        open=price.first(),
        high=price.max(),
        low=price.min(),
        close=price.last(),
        vwap=(price * size).sum() / size.sum(),
    )
    tickers = pl.DataFrame({"ticker": np.arange(len(sector)), "sector": sector})
    grid = pl.DataFrame({"minute": np.arange(MINUTES)}).join(tickers, how="cross")
    bars = grid.join(bars, ["minute", "ticker"], "left", maintain_order="left")
    close = pl.col("close").forward_fill()
    bars = bars.with_columns(
        change=close.log().diff().over("ticker"),
        drawdown=(close / close.cum_max() - 1).over("ticker"),
    )
    beta = pl.rolling_cov(change, market, window_size=WINDOW) / market.rolling_var(WINDOW)
    returns = bars[len(sector) :].with_columns(market=change.mean().over("minute"))
    returns = returns.select(
        ((change - change.mean()) / change.std(0)).over("minute", "sector").alias("z-score"),
        volatility=change.ewm_std(span=SPAN).over("ticker"),
        beta=beta.over("ticker"),
    )
    columns = [*bars.drop("minute", "ticker", "sector", "change"), *returns]
    found = {each.name: each.to_numpy().reshape(-1, len(sector)) for each in columns}
    mean = ticks.select(price.rolling_mean_by("time", "5m").over("ticker")).to_series()
    return found | {"mean": mean}


def checked_calls(count: int, tickers: int) -> dict[str, Any]:
    """Each library's call, once all are seen to agree."""
    ticks = EXAMPLE["a_day_of_ticks"](count, tickers)
    columns = {name: getattr(ticks, name) for name in ("time", "ticker", "price", "size")}
    calls = {
        "Tenfold": functools.partial(EXAMPLE["analyse"], ticks),
        "pandas": functools.partial(with_pandas, pd.DataFrame(columns), ticks.sector),
        "Polars": functools.partial(with_polars, pl.DataFrame(columns), ticks.sector),
    }
    own, *others = (call() for call in calls.values())
    for theirs in others:
        for name, values in own.items():
            # Polars gives 0 for the deviation of one return, and the others NaN.
            first = int(name == "volatility")
            expected = np.asarray(theirs[name])[first:]
            np.testing.assert_allclose(values[first:], expected, 1e-7, 1e-9, err_msg=name)
    return calls


def main() -> None:
    tenfold.set_num_threads(2)
    calls = checked_calls(2_000_000, 500)
    times = best_seconds([*calls.values()], 3, 0.5)
    cells = [
        [name, f"{own * 1e3:.0f}", f"{own / times[0]:.1f}"]
        for name, own in zip(calls, times, strict=True)
    ]
    table = report.table(["Library", "Milliseconds", "Times as long"], cells)
    print(table)
    report.publish("ticks", f"{report.setting(['pandas', 'polars'])}\n\n{table}", "windows.md")


if __name__ == "__main__":
    main()
