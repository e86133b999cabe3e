"""`datetime64` and `timedelta64`, which the engine takes as their integer ticks."""

from __future__ import annotations

from datetime import date, timedelta

import numpy as np

from tenfold._call.call import Call, Runner, as_tuple
from tenfold._call.ops import OPS, Op, unweighted
from tenfold._types import Array, NumPyDType, Scalar

_NAT = np.iinfo(np.int64).min
#: `Request.ticks`, by NumPy's letter for the dtype's kind.
_TICKS = {"M": 1, "m": 2}


def has_meaning(op: Op, dtype: NumPyDType) -> bool:
    return op.of_times != "nothing" and (op.of_times, dtype.kind) != ("total", "M")


def _dtype_of_result(op: Op, dtype: NumPyDType) -> NumPyDType | None:
    """None for a result that is a number."""
    if op.of_times == "number":
        return None
    return np.dtype(dtype.str.replace("M8", "m8")) if op.of_times == "duration" else dtype


def _as_ticks(value: Scalar | None, dtype: NumPyDType, name: str) -> int | None:
    if value is None:
        return None
    if value != value:
        return int(_NAT)
    # NumPy would read pandas' times as Python's, which have no nanoseconds.
    value = value.to_numpy() if hasattr(value, "to_numpy") else value
    own = np.asarray(value).dtype.kind
    own = "M" if isinstance(value, date) else "m" if isinstance(value, timedelta) else own
    if own in "mM" and own != dtype.kind:
        raise TypeError(f"{name} is {value}, which is not of the same kind as {dtype}")
    exact = np.asarray(value, dtype.kind + "8" if type(value) is not int else dtype)
    if not np.isnat(exact) and exact.astype(dtype) != exact:
        raise ValueError(f"{name} is {value}, which {dtype} does not hold")
    return int(exact.astype(dtype).view(np.int64))


def _with_one_weight(call: Call, run: Runner) -> Array:
    """Equal weights leave the mean as it is. Only their sum depends on them."""
    plain = call._replace(other=None, returned=False).asking(op=unweighted(call.row).name)
    found = reduce(plain, run)
    if not call.returned:
        return found
    numbers = np.where(np.isnat(call.x), np.nan, 0.0)
    _, total, *_ = run(call._replace(x=numbers, marks_missing=True).asking(dtype=None))
    return (as_tuple(found)[0], total, *as_tuple(found)[1:])


def reduce(call: Call, run: Runner) -> Array:
    dtype = call.x.dtype.newbyteorder("=")
    if call.row.second == "weights" and call.other.ndim == 0:
        return _with_one_weight(call, run)
    if call.is_over("decays"):
        raise TypeError(f"ewm has no meaning for {dtype}: take it of the ticks, as integers")
    if (call.weights is not None and call.family != "quantiles") or call.mean is not None:
        role = "weights" if call.mean is None else "mean="
        raise TypeError(f"{call.op} has no meaning for {dtype} with {role}")
    if not has_meaning(call.row, dtype):
        raise TypeError(f"{call.op} has no meaning for {dtype}")
    if call.request.dtype is not None and call.request.dtype != dtype:
        raise TypeError(f"{call.op} of {dtype} takes no other dtype")
    own = _dtype_of_result(OPS[call.row.parts[0]], dtype)
    call = call._replace(
        x=call.x.view(np.dtype(np.int64).newbyteorder(call.x.dtype.byteorder)),
        quantiles=call.quantiles._replace(lent_dtype=None),
    )
    initial = _as_ticks(call.request.initial, dtype, "initial")
    call = call.asking(dtype=None, initial=initial, ticks=_TICKS[dtype.kind])
    if own is None:
        if call.sets is not None and isinstance(
            call.sets.fill_value, np.datetime64 | np.timedelta64
        ):
            raise TypeError(f"{call.op} gives numbers, so a time cannot be its fill_value")
        return run(call)
    if call.sets is not None:
        fill_value = _as_ticks(call.sets.fill_value, own, "fill_value")
        call = call._replace(sets=call.sets._replace(fill_value=fill_value))
    found = run(call)
    ticks, *others = as_tuple(found)
    return (ticks.view(own), *others) if others else ticks.view(own)
