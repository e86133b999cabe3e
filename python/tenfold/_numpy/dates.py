"""`datetime64` and `timedelta64`, as their integer ticks. Nothing passes through a float but `std`.

A result between two ticks is cut as NumPy cuts it. The mean of dates, which NumPy lacks, is cut
toward the past, so that it does not depend on the epoch.
"""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np

from tenfold import _core
from tenfold._numpy import gaps
from tenfold._numpy.keywords import count_in_sets
from tenfold._request import Call, Quantiles, Runner, plain

_NAT = np.iinfo(np.int64).min
_GIVE_TIMES = ("min", "max", "mean", "median", "quantile", "percentile", "top_k", "std", "sum")
_GIVE_NUMBERS = ("argmin", "argmax", "count", "count_nonzero", "all", "any")
#: Up to this many elements, the sums of their halves fit in 64 bits.
_MOST_ELEMENTS = 2**32 - 1


def has_meaning(op: str, dtype: np.dtype[Any]) -> bool:
    return plain(op) in _GIVE_TIMES + _GIVE_NUMBERS and (plain(op), dtype.kind) != ("sum", "M")


def _filled(call: Call, values: Any, counts: Any) -> Any:
    if call.sets is None or call.sets.fill_value is None:
        return values
    return np.where(counts < gaps.fewest_elements(call), call.sets.fill_value, values)


def _halves_of_sum(call: Call, run: Runner) -> tuple[Any, Any, Any]:
    """The exact sums as `high * 2**32 + low`, and the counts."""
    counts = np.asarray(count_in_sets(call, call.where, run))
    if counts.max(initial=0) > _MOST_ELEMENTS:
        raise OverflowError(f"a set of dates or durations may have {_MOST_ELEMENTS} elements")
    upper = int(sys.byteorder == "little")
    high, low = (
        np.asarray(run(call.sibling("sum", call.x[..., None].view(half)[..., place], call.where)))
        for half, place in ((np.int32, upper), (np.uint32, 1 - upper))
    )
    return high + (low >> np.uint64(32)).astype(np.int64), low.astype(np.uint32), counts


def _sum(call: Call, run: Runner) -> Any:
    high, low, counts = _halves_of_sum(call, run)
    start = call.request.initial or 0
    low = low + np.int64(start & 0xFFFFFFFF).reshape((1,) * low.ndim)
    high = high + (start >> 32) + (low >> 32)
    total = (high << 32) | (low & 0xFFFFFFFF)
    if np.any((total >> 32 != high) | (total == _NAT)):
        raise OverflowError("the sum of the durations does not fit their unit: use a longer one")
    return _filled(call, total, counts)


def _mean(call: Call, run: Runner, toward_zero: bool) -> Any:
    high, low, counts = _halves_of_sum(call, run)
    divisor = np.maximum(counts, 1)
    whole, carried = np.divmod(high, divisor)
    rest = (carried.astype(np.uint64) << np.uint64(32)) | low
    part, remainder = np.divmod(rest, divisor.astype(np.uint64))
    mean = (whole << 32) + part.astype(np.int64)
    return _filled(call, mean + (toward_zero & (mean < 0) & (remainder != 0)), counts)


def _between_ticks(call: Call, run: Runner, toward_zero: bool) -> Any:
    asked = call.quantiles
    if asked.method not in ("linear", "midpoint"):
        raise TypeError(
            "dates and durations take the methods 'linear' and 'midpoint', and those that pick an "
            f"element, but not {asked.method!r}"
        )
    is_median = call.op == "median"
    if is_median:
        call, asked = call.asking(op="quantile"), Quantiles((0.5,))
    below, above = (
        np.asarray(run(call._replace(quantiles=asked._replace(method=method))))
        for method in ("lower", "higher")
    )
    with np.errstate(over="ignore"):
        distance = np.asarray(above - below).view(np.uint64)
    if is_median:
        middle = below + (distance >> np.uint64(1)).astype(np.int64)
        return middle + (toward_zero & (middle < 0) & (distance % np.uint64(2) == 1))
    q = np.array(asked.q) / (100 if call.op == "percentile" else 1)
    q = q.reshape((-1,) + (1,) * (below.ndim - 1)) if asked.has_axis else q[0]
    share = (count_in_sets(call, call.where, run) - 1) * q % 1 if asked.method == "linear" else 0.5
    # A long double holds every distance, which is measured from the nearer neighbour.
    step = (distance.astype(np.longdouble) * np.minimum(share, 1 - share)).astype(np.int64)
    return np.where(share < 0.5, below + step, above - step)


def _of_ticks(run: Runner, toward_zero: bool, call: Call) -> Any:
    if call.op == "sum":
        return _sum(call, run)
    if call.op == "mean":
        return _mean(call, run, toward_zero)
    if call.op == "std":
        deviation = np.nan_to_num(run(call), posinf=0)
        return np.rint(deviation).astype(np.int64)
    if call.family == "quantiles":
        if call.x.size == 0 and call.sets is None:
            # Integers have no quantile of nothing, so zeros stand in, which the caller replaces.
            shape = [1 if axis in call.axes else n for axis, n in enumerate(call.x.shape)]
            call = call._replace(x=np.zeros(shape, np.int64), where=None, other=None)
        call = call._replace(quantiles=call.quantiles._replace(lent_dtype=None))
        if call.quantiles.method not in _core.picking_methods:
            return _between_ticks(call, run, toward_zero)
    return run(call)


def _as_ticks(value: Any, dtype: np.dtype[Any], name: str) -> int | None:
    if value is None:
        return None
    if type(value) is float and value != value:
        return int(_NAT)
    exact = np.asarray(value, dtype.kind + "8" if type(value) is not int else dtype)
    if not np.isnat(exact) and exact.astype(dtype) != exact:
        raise ValueError(f"{name} is {value}, which {dtype} does not hold")
    return int(exact.astype(dtype).view(np.int64))


def _top_k(call: Call, run: Runner) -> tuple[Any, Any]:
    """NaT is the least integer, and ranks last among the smallest once it has wrapped around."""
    ticks = call.x.view(np.int64)
    _, indices = run(call._replace(x=ticks - 1 if call.top_k.smallest else ticks))
    return np.take_along_axis(call.x, indices, call.axes[0]), indices


def reduce(call: Call, run: Runner) -> Any:
    x = call.x.astype(call.x.dtype.newbyteorder("="), copy=False)
    op, dtype = plain(call.op), x.dtype
    if op == "average" and call.other.ndim == 0:
        call, op = call._replace(other=None).asking(op=call.op.replace(op, "mean")), "mean"
    if not has_meaning(op, dtype):
        raise TypeError(f"{call.op} has no meaning for {dtype}")
    if call.request.dtype is not None and call.request.dtype != dtype:
        raise TypeError(f"{call.op} of {dtype} takes no other dtype")
    if op == "top_k":
        return _top_k(call._replace(x=x), run)
    if op == "std":
        dtype = np.dtype(dtype.str.replace("M8", "m8"))
    initial = _as_ticks(call.request.initial, dtype, "initial")
    starts_as_nat = initial == _NAT
    call = call._replace(x=x.view(np.int64))
    call = call.asking(dtype=None, initial=None if starts_as_nat else initial)
    if call.sets is not None and op in _GIVE_TIMES:
        fill_value = _as_ticks(call.sets.fill_value, dtype, "fill_value")
        call = call._replace(sets=call.sets._replace(fill_value=fill_value))
    of_ticks = functools.partial(_of_ticks, run, dtype.kind == "m")
    result, is_missing = gaps.as_nan(call, np.isnat(x), of_ticks)
    if op in _GIVE_TIMES:
        is_missing = is_missing | (starts_as_nat and op == call.op)
        return np.where(is_missing, _NAT, result).view(dtype)[()]
    return np.where(is_missing, np.nan, result) if np.any(is_missing) else np.asarray(result)[()]
