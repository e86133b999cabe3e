"""NumPy's `initial` of sums and products, `mean` of variances, and `returned` of weighted means."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tenfold import _core
from tenfold._arrays import NUMPY, broadcast, dtype_name
from tenfold._request import Call, Request, Runner, as_initial, plain, skips_nan


def _cast(values: Any, dtype: Any) -> Any:
    """Unlike `astype`, this knows the stand-in for bfloat16."""
    return _core.reduce(Request("sum", (), dtype=dtype), np.asarray(values), None, None)


def _result_dtype(call: Call, run: Runner) -> Any:
    request = Request(call.op, (), dtype=call.request.dtype)
    return run(Call(request, np.ones(0, call.x.dtype))).dtype


def has_initial_term(call: Call) -> bool:
    return call.request.initial is not None and plain(call.op) in ("sum", "prod")


def _joined(request: Request, initial: Any, dtype: Any, total: Any) -> Any:
    if dtype.kind == "c":
        with np.errstate(invalid="ignore", under="ignore"):
            return ((np.add if request.op == "sum" else np.multiply)(total, initial)).astype(dtype)
    return _core.reduce(request, np.stack(np.broadcast_arrays(total, initial)), None, None)


def without_initial_term(call: Call, run: Runner) -> tuple[Call, Callable[[Any], Any]]:
    """A call for the widest result, and the function that then adds or multiplies `initial` in."""
    dtype = _result_dtype(call, run)
    wide = {"f": np.float64, "V": np.float64, "c": np.complex128}.get(dtype.kind, dtype)
    initial: Any = call.request.initial if dtype.kind == "c" else as_initial(call.request.initial)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        if not (limits.min <= initial <= limits.max and initial == int(initial)):
            raise ValueError(f"initial is {initial}, which {dtype} does not hold")
    widened = call.widened_to(wide).asking(initial=None)
    join = Request(plain(call.op), 0, dtype=dtype, wrap=widened.request.wrap)
    return widened, functools.partial(_joined, join, np.array(initial, wide), dtype)


def with_initial_term(call: Call, run: Runner) -> Any:
    widened, finish = without_initial_term(call, run)
    return finish(run(widened))


def counted(call: Call) -> Any:
    """The mask of the elements that count, or None if all do."""
    if not skips_nan(call.op) or "int" in dtype_name(call.x.dtype):
        return call.where
    x = NUMPY.from_numpy(call.x) if isinstance(call.x, np.ndarray) else call.x
    kept = x == x
    if call.where is None:
        return kept
    if type(kept) is not np.ndarray:
        return kept & call.where
    # A mask's layout can change the last bit of a sum, so this one keeps the input's.
    return np.logical_and(kept, call.where, out=kept)


def count_in_sets(call: Call, where: Any, run: Runner) -> Any:
    counts = np.broadcast_to(True if where is None else where, call.x.shape)
    return run(call.sibling("count_nonzero", counts))


def about_given_mean(call: Call, run: Runner) -> Any:
    if call.x.dtype.kind in "mM":
        raise TypeError("dates and durations take no mean=")
    where = counted(call)
    counts = count_in_sets(call, where, run)
    own = call.sibling(call.op.replace(plain(call.op), "mean"), call.x, call.where, keepdims=True)
    if np.all(counts > 0) and np.array_equal(run(own), call.mean):
        # The sets' own means are then measured from before they were rounded.
        return run(call._replace(mean=None))
    dtype = _result_dtype(call, run)
    distance = call.sibling("squared_distance", call.x, where, dtype=np.float64)
    squares = run(distance._replace(other=np.broadcast_to(call.mean, call.x.shape)))
    freedom = counts - call.request.correction
    if np.any(freedom <= 0):
        _core.report_too_few_elements(call.op)
    with np.errstate(all="ignore"):
        variance = squares / np.where(freedom > 0, freedom, np.nan if skips_nan(call.op) else 0)
    return _cast(np.sqrt(variance) if plain(call.op) == "std" else variance, dtype)


def with_total_weight(call: Call, run: Runner) -> tuple[Any, Any]:
    """This serves Dask's arrays and tensors too."""
    mean = run(call._replace(returned=False))
    name = dtype_name(mean.dtype)
    dtype = None if "64[" in name else "bfloat16" if "bfloat16" in name else name
    weights = broadcast(call.other, call.x.shape)
    return mean, run(call.sibling("sum", weights, counted(call), dtype=dtype))
