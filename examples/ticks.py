"""From irregular ticks of many tickers to bars, and to the usual statistics of their returns.

The ticks are generated. Tenfold does every reduction, and NumPy only the steps between them.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

import tenfold

MINUTES = 390
#: In bars: the span of a volatility, and the window of a beta.
SPAN, WINDOW = 30, 60


class Ticks(NamedTuple):
    """They are in the order of their times."""

    time: Any
    ticker: Any
    price: Any
    size: Any
    #: For each ticker.
    sector: Any


def a_day_of_ticks(count: int, tickers: int) -> Ticks:
    """Every ticker trades at the opening, and then some far more often than others."""
    rng = np.random.default_rng(0)
    elapsed = np.sort(rng.integers(0, MINUTES * 60 * 10**9, count))
    elapsed[:tickers] = 0
    ticker = (tickers * rng.random(count) ** 2).astype(np.int64)
    ticker[:tickers] = np.arange(tickers)
    market = tenfold.cumsum(rng.normal(0, 0.01 / count**0.5, count))
    own = tenfold.cumsum(rng.normal(0, 2e-4, count), groups=ticker)
    price = 100 * np.exp(rng.uniform(0.5, 1.5, tickers)[ticker] * market + own)
    time = np.datetime64("2026-03-02T09:30", "ns") + elapsed.astype("m8[ns]")
    return Ticks(time, ticker, price, rng.integers(1, 500, count) * 1.0, np.arange(tickers) % 10)


def analyse(ticks: Ticks) -> dict[str, Any]:
    """The five-minute mean is for each tick. The rest have a row for each minute."""
    shape = (MINUTES, len(ticks.sector))
    minute = (ticks.time - ticks.time[0]) // np.timedelta64(1, "m")
    in_bars = {"labels": minute * shape[1] + ticks.ticker, "size": shape[0] * shape[1]}
    ops = ["first", "max", "min", "last", "average"]
    bars = tenfold.grouped(ops, ticks.price, **in_bars, weights=ticks.size, min_count=1)
    names = ["open", "high", "low", "close", "vwap"]
    found = {name: bars[op].reshape(shape) for name, op in zip(names, ops, strict=True)}

    close = tenfold.cumulative("nanlast", found["close"], axis=0)
    returns = np.diff(np.log(close), axis=0)
    market = tenfold.mean(returns, axis=1, keepdims=True)
    return found | {
        "mean": tenfold.moving("mean", ticks.price, "5min", by=ticks.time, groups=ticks.ticker),
        "volatility": tenfold.ewm("std", returns, axis=0, span=SPAN),
        "beta": tenfold.moving("slope", market, WINDOW, axis=0, other=returns),
        "drawdown": close / tenfold.cumulative("max", close, axis=0) - 1,
        "z-score": tenfold.layer_norm(returns, axis=1, eps=0, groups=ticks.sector),
    }


def main() -> None:
    found = analyse(a_day_of_ticks(2_000_000, 500))
    for name, values in found.items():
        print(f"{name:11}{values.shape!s:12}{tenfold.nanmedian(values):10.4f} is the median")


if __name__ == "__main__":
    main()
