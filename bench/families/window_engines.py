"""The cases of windows by time, decays, boxes, blocks and groups, and each engine's best calls."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from axes.engines import Calls
from families.domain_engines import DomainCase, read_and_write
from harness.cases import Array

#: That of each group's moving mean.
WINDOW = 20


@dataclass(frozen=True)
class WindowCase(DomainCase):
    """All lie along the first axis, or both of a box or a block.

    `family` is window, timed, ewm, box, blocks, fill or within. `size` is the window, in seconds if
    it is timed; the span; the side; or the number of groups.
    """

    def times(self) -> Array:
        """There is a tick each second, on average."""
        gaps = np.random.default_rng(2).exponential(1e9, self.shape[0])
        return gaps.cumsum().astype("M8[ns]")

    def labels(self) -> Array:
        return np.random.default_rng(1).integers(0, self.size, self.shape[0])

    def second(self) -> Array:
        return np.random.default_rng(3).standard_normal(self.shape)

    def expected(self) -> Array:
        """By a peer in float64. Each library has its own way at the edges of boxes."""
        x = self.stored().astype(np.float64)
        if self.family == "box":
            inside = next(scipy_calls(self, np.ones_like(x), 1))()
            return np.asarray(next(scipy_calls(self, x, 1))() / inside)
        peer = torch_calls if self.family == "blocks" or self.op == "softmax" else pandas_calls
        return np.asarray(next(peer(self, x, 1))())


def tenfold_calls(case: WindowCase, x: Array, threads: int) -> Calls:
    import tenfold

    tenfold.set_num_threads(threads)
    op, size, moving = case.op, case.size, functools.partial(tenfold.moving, case.op, x)
    options: dict[str, object]
    if case.family == "window":
        options = {"bias": False} if op == "nanskew" else {"other": case.second()}
        yield functools.partial(moving, size, 0, min_count=3, **options)
    elif case.family == "timed":
        options = {"ddof": 1} if op == "nanstd" else {}
        yield functools.partial(moving, f"{size}s", 0, by=case.times(), **options)
    elif case.family == "ewm":
        yield functools.partial(tenfold.ewm, op, x, 0, span=size)
    elif case.family == "box":
        yield functools.partial(moving, (size, size), center=True, min_count=1)
    elif case.family == "blocks":
        yield functools.partial(tenfold.blocks, op, x, (size, size))
    elif case.family == "fill":
        yield functools.partial(tenfold.cumulative, op, x, 0)
    elif op == "softmax":
        yield functools.partial(tenfold.softmax, x, 0, groups=case.labels())
    else:
        yield functools.partial(moving, WINDOW, 0, min_count=1, groups=case.labels())


def ceiling_calls(case: WindowCase, x: Array, threads: int) -> Calls:
    yield from read_and_write(x, next(tenfold_calls(case, x, threads))().nbytes, threads)


def pandas_calls(case: WindowCase, x: Array, threads: int) -> Calls:
    import pandas

    index, op = case.times() if case.family == "timed" else None, case.op.removeprefix("nan")
    data = (pandas.Series if x.ndim == 1 else pandas.DataFrame)(x, index)
    if op == "correlation":
        other = type(data)(case.second())
        yield lambda: data.rolling(case.size, 3).corr(other)
    elif op == "skew":
        yield lambda: data.rolling(case.size, 3).skew()
    elif case.family == "timed":
        yield lambda: getattr(data.rolling(f"{case.size}s"), op)()
    elif case.family == "ewm":
        yield lambda: getattr(data.ewm(span=case.size), op)()
    elif case.family == "fill":
        yield data.ffill
    elif case.family == "within" and op == "mean":
        labels = case.labels()
        yield lambda: data.groupby(labels).rolling(WINDOW, 1).mean().droplevel(0).sort_index()


def polars_calls(case: WindowCase, x: Array, threads: int) -> Calls:
    os.environ["POLARS_MAX_THREADS"] = str(threads)
    import polars

    def table_of(values: Array, prefix: str) -> Any:
        columns = values.reshape(len(values), -1)
        names = [f"{prefix}{i}" for i in range(columns.shape[1])]
        return polars.DataFrame(columns, names, orient="row").fill_nan(None)

    table, op, size = table_of(x, "x"), case.op.removeprefix("nan"), case.size
    names, own = table.columns, polars.col("^x.*$")
    if op == "correlation":
        table = table.hstack(table_of(case.second(), "y"))
        wanted = [
            polars.rolling_corr(name, f"y{name[1:]}", window_size=size, min_samples=3)
            for name in names
        ]
    elif op == "skew":
        wanted = [own.rolling_skew(size, bias=False, min_samples=3)]
    elif case.family == "timed":
        table = table.with_columns(time=polars.Series(case.times()).set_sorted())
        wanted = [getattr(own, f"rolling_{op}_by")("time", f"{size}s")]
    elif case.family == "ewm":
        wanted = [getattr(own, f"ewm_{op}")(span=size)]
    elif case.family == "fill":
        wanted = [own.forward_fill()]
    elif case.family == "within":
        table = table.with_columns(label=case.labels())
        shares = (own - own.max()).exp() / (own - own.max()).exp().sum()
        wanted = [
            (own.rolling_mean(WINDOW, min_samples=1) if op == "mean" else shares).over("label")
        ]
    else:
        return
    yield lambda: table.select(wanted) if x.ndim > 1 else table.select(wanted).to_series()


def numbagg_calls(case: WindowCase, x: Array, threads: int) -> Calls:
    os.environ["NUMBA_NUM_THREADS"] = str(threads)
    numbagg = __import__("numbagg")
    if case.op == "nancorrelation":
        other = case.second()
        yield lambda: numbagg.move_corr(x, other, window=case.size, min_count=3, axis=0)
    elif case.family == "ewm":
        fade = getattr(numbagg, f"move_exp_{case.op}")
        yield lambda: fade(x, alpha=2 / (case.size + 1), axis=0)
    elif case.family == "fill":
        yield lambda: numbagg.ffill(x, axis=0)


def scipy_calls(case: WindowCase, x: Array, threads: int) -> Calls:
    from scipy import ndimage

    if case.family == "box" and case.op == "mean":
        yield lambda: ndimage.uniform_filter(x, case.size, mode="constant")
    elif case.family == "box":
        yield lambda: ndimage.maximum_filter(x, case.size, mode="nearest")


def torch_calls(case: WindowCase, stored: Array, threads: int) -> Calls:
    import torch

    torch.set_num_threads(threads)
    x, size, functional = torch.from_numpy(stored), case.size, torch.nn.functional
    pool = functional.max_pool2d if case.op == "max" else functional.avg_pool2d
    if case.family == "blocks":
        yield lambda: pool(x[None], size)[0]
    elif case.family == "box":
        half = size // 2
        yield lambda: pool(pool(x[None], (size, 1), 1, (half, 0)), (1, size), 1, (0, half))[0]
    elif case.op == "softmax":
        labels = torch.from_numpy(case.labels())
        spread = labels.reshape(-1, *[1] * (x.ndim - 1)).expand(x.shape)

        def softmax() -> Any:
            empty = x.new_zeros(size, *x.shape[1:])
            top = empty.scatter_reduce(0, spread, x, "amax", include_self=False)
            terms = (x - top.index_select(0, labels)).exp_()
            return terms.div_(empty.index_add_(0, labels, terms).index_select(0, labels))

        yield softmax


ENGINES: dict[str, Callable[[Any, Array, int], Calls]] = {
    "tenfold": tenfold_calls,
    "ceiling": ceiling_calls,
    "pandas": pandas_calls,
    "polars": polars_calls,
    "numbagg": numbagg_calls,
    "scipy": scipy_calls,
    "torch": torch_calls,
}
