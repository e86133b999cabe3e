"""The cases of two series, weights, shapes and histograms, and each engine's best calls."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from axes import engines
from axes.engines import Calls
from families.order_engines import OrderCase
from harness.cases import Array

RANGE = (-5.0, 5.0)


@dataclass(frozen=True)
class StatisticCase(OrderCase):
    #: The second operand or the weights: "full" for one like the input, or "series" for one along
    #: the axis. For a histogram, the number of bins.
    arg: str = "-"

    @property
    def axis(self) -> int:
        return self.axes[0]

    def stored(self) -> Array:
        x = super().stored()
        return x % 255 if self.op == "bincount" else x

    def second(self) -> Array:
        """It is positive, so that it can serve as weights."""
        shape = [n if self.arg == "full" or i == self.axis else 1 for i, n in enumerate(self.shape)]
        dtype = np.result_type(self.dtype, np.float32)
        return np.random.default_rng(1).uniform(0.5, 1.5, shape).astype(dtype)

    def expected(self) -> Array:
        x = self.stored()
        if self.op in ("histogram", "bincount"):
            return np.asarray(next(numpy_calls(self, x, 1))())
        return np.asarray(_by_formula(np, self, x.astype(float), self.second().astype(float)))


def _by_formula(xp: Any, case: StatisticCase, x: Any, y: Any) -> Any:
    """In words that NumPy and PyTorch share."""
    axis, op = case.axis, case.op

    def total(values: Any) -> Any:
        return values.sum(axis=axis, keepdims=True)

    def mean(values: Any) -> Any:
        return values.mean(axis=axis, keepdims=True)

    if op == "median_abs_deviation":
        return np.median(abs(x - np.median(x, axis, keepdims=True)), axis)
    if op == "kurtosis":
        squares = (x - mean(x)) ** 2
        return (mean(squares * squares) / mean(squares) ** 2 - 3).squeeze(axis)
    if op == "linear_fit":
        slope = total((y - mean(y)) * x) / total((y - mean(y)) ** 2)
        return slope.squeeze(axis), (mean(x) - slope * mean(y)).squeeze(axis)
    if op == "correlation":
        x, y = x - mean(x), y - mean(y)
        return (total(x * y) / xp.sqrt(total(x * x) * total(y * y))).squeeze(axis)
    counts = ~xp.isnan(x)
    x, y = xp.where(counts, x, 0), y * counts
    if op == "nanstd":
        weight = total(y)
        return xp.sqrt(total(y * (x - total(y * x) / weight) ** 2) / weight).squeeze(axis)
    count = total(counts)
    x, y = (x - total(x) / count) * counts, (y - total(y) / count) * counts
    return (total(x * y) / xp.sqrt(total(x * x) * total(y * y))).squeeze(axis)


def _by_products(xp: Any, case: StatisticCase, x: Any, y: Any) -> Any:
    """Matrix products of raw sums. They cancel far from zero, but this data is near it."""
    rows = xp.moveaxis(x, case.axis, -1)
    shape, rows = rows.shape[:-1], rows.reshape(-1, rows.shape[-1])
    if case.arg == "full":
        other = xp.moveaxis(y, case.axis, -1).reshape(rows.shape)
        a, b, n = rows.sum(-1), other.sum(-1), rows.shape[-1]
        pairs = ((rows, rows), (other, other), (rows, other))
        aa, bb, ab = (xp.einsum("ij,ij->i", *each) for each in pairs)
    elif case.op == "linear_fit":
        y = y.reshape(-1)
        centred = y - y.mean()
        slope = rows @ (centred / (centred @ centred))
        return slope.reshape(shape), (rows @ (y * 0 + 1 / len(y)) - slope * y.mean()).reshape(shape)
    else:
        y, counts = y.reshape(-1), xp.asarray(~xp.isnan(rows), dtype=y.dtype)
        rows, ones = xp.nan_to_num(rows), y * 0 + 1
        if case.op == "nanstd":
            weight = counts @ y
            return xp.sqrt((rows * rows) @ y / weight - (rows @ y / weight) ** 2).reshape(shape)
        n, b, bb = counts @ ones, counts @ y, counts @ (y * y)
        a, aa, ab = rows @ ones, (rows * rows) @ ones, rows @ y
    return ((ab - a * b / n) / xp.sqrt((aa - a * a / n) * (bb - b * b / n))).reshape(shape)


def _set_by_set(case: StatisticCase, x: Any, count: Callable[[Any], Any]) -> Array:
    rows = x.swapaxes(case.axis, -1) if x.ndim < 3 else x.reshape(len(x), -1).T
    kept = [n for i, n in enumerate(case.shape) if i != case.axis]
    return np.stack([count(row) for row in rows.reshape(-1, rows.shape[-1])]).reshape(*kept, -1)


def _numbers_of_sets(case: StatisticCase) -> Array:
    kept = [1 if i == case.axis else n for i, n in enumerate(case.shape)]
    return np.arange(math.prod(kept)).reshape(kept)


def _by_one_bincount(case: StatisticCase, x: Array, numbers: Array) -> Array:
    bins = int(case.arg)
    places = np.clip((x - RANGE[0]) * (bins / (RANGE[1] - RANGE[0])) + 1, 0, bins + 1)
    slots = places.astype(np.intp) + numbers * (bins + 2)
    counts = np.bincount(slots.ravel(), minlength=numbers.size * (bins + 2))
    return counts.reshape(*numbers.squeeze(case.axis).shape, -1)[..., 1:-1]


def tenfold_calls(case: StatisticCase, x: Array, threads: int) -> Calls:
    import tenfold

    tenfold.set_num_threads(threads)
    function, y = functools.partial(getattr(tenfold, case.op), axis=case.axis), case.second()
    if case.op == "histogram":
        yield lambda: function(x, int(case.arg), RANGE)[0]
    elif case.op == "bincount":
        yield lambda: function(x, minlength=int(case.arg))
    elif case.op == "nanstd":
        yield lambda: function(x, weights=y)
    else:
        yield functools.partial(function, *([x] if case.arg == "-" else [y, x]))


def numpy_calls(case: StatisticCase, x: Array, threads: int) -> Calls:
    if case.op == "bincount":
        yield lambda: _set_by_set(case, x, lambda row: np.bincount(row, minlength=int(case.arg)))
    elif case.op == "histogram":
        yield lambda: _set_by_set(case, x, lambda row: np.histogram(row, int(case.arg), RANGE)[0])
        yield functools.partial(_by_one_bincount, case, x, _numbers_of_sets(case))
    else:
        yield functools.partial(_by_formula, np, case, x, case.second())
    if case.arg in ("full", "series"):
        yield functools.partial(_by_products, np, case, x, case.second())
    if case.op == "median_abs_deviation":

        def middle(values: Array) -> Array:
            length, ordered = values.shape[case.axis], np.sort(values, case.axis)
            return np.asarray(
                ordered.take([(length - 1) // 2, length // 2], case.axis).mean(
                    case.axis, keepdims=True
                )
            )

        yield lambda: middle(abs(x - middle(x))).squeeze(case.axis)


def torch_calls(case: StatisticCase, stored: Array, threads: int) -> Calls:
    import torch

    torch.set_num_threads(threads)
    x, y = torch.from_numpy(stored), torch.from_numpy(case.second())
    if case.op == "bincount":
        yield lambda: torch.as_tensor(
            _set_by_set(case, x, lambda row: row.bincount(minlength=int(case.arg)))
        )
    elif case.op == "histogram":
        yield lambda: torch.as_tensor(
            _set_by_set(case, x, lambda row: row.histc(int(case.arg), *RANGE))
        )
    elif case.op == "median_abs_deviation":
        yield lambda: (x - x.median(case.axis, True).values).abs().median(case.axis).values
    else:
        yield functools.partial(_by_formula, torch, case, x, y)
    if case.arg in ("full", "series"):
        yield functools.partial(_by_products, torch, case, x, y)


def scipy_calls(case: StatisticCase, x: Array, threads: int) -> Calls:
    from scipy import stats

    if case.op == "correlation":
        y = case.second()
        yield lambda: stats.pearsonr(x, y, axis=case.axis).statistic
    else:
        yield functools.partial(getattr(stats, case.op), x, axis=case.axis)


def polars_calls(case: StatisticCase, x: Array, threads: int) -> Calls:
    os.environ["POLARS_MAX_THREADS"] = str(threads)
    import polars

    if case.op != "kurtosis" or case.axis != 0 or x.shape[1] > 4096:
        raise NotImplementedError("it takes the columns of a table")
    table = polars.DataFrame(x)
    yield lambda: table.select(polars.all().kurtosis()).to_numpy()[0]


def fast_histogram_calls(case: StatisticCase, x: Array, threads: int) -> Calls:
    from fast_histogram import histogram1d

    limits = {"histogram": RANGE, "bincount": (0, 256)}[case.op]
    yield lambda: _set_by_set(case, x, lambda row: histogram1d(row, int(case.arg), limits))


def boost_histogram_calls(case: StatisticCase, x: Array, threads: int) -> Calls:
    import boost_histogram as boost

    limits = {"histogram": RANGE, "bincount": (0, 256)}[case.op]
    bins, numbers = boost.axis.Regular(int(case.arg), *limits), _numbers_of_sets(case)
    sets = np.broadcast_to(numbers, x.shape).ravel()

    def together(count: int) -> Array:
        axes = [boost.axis.Integer(0, numbers.size), bins][numbers.size == 1 :]
        filled = boost.Histogram(*axes).fill(*[sets, x.ravel()][numbers.size == 1 :], threads=count)
        return np.asarray(filled.values()).reshape(*numbers.squeeze(case.axis).shape, -1)

    yield from (functools.partial(together, count) for count in {1, threads})


ENGINES: dict[str, Callable[[Any, Array, int], Calls]] = {
    "tenfold": tenfold_calls,
    "ceiling": engines.ceiling_calls,
    "numpy": numpy_calls,
    "torch": torch_calls,
    "scipy": scipy_calls,
    "polars": polars_calls,
    "fast_histogram": fast_histogram_calls,
    "boost_histogram": boost_histogram_calls,
}
