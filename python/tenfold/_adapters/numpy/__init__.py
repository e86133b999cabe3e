"""Runs a call whose operands are NumPy's arrays, already laid along the input's axes.

The engine takes real numbers. Masked arrays, complex numbers and dates are views of those, which
the adapters here pass on without a copy.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tenfold._adapters.numpy import complex_numbers, dates, gaps, histograms
from tenfold._arrays import NUMPY, is_masked
from tenfold._call import engine
from tenfold._call.call import Call, Runner
from tenfold._types import Array, NumPyDType


def adapter_for(call: Call) -> Callable[[Call, Runner], Array] | None:
    """None if the engine takes the call as it is."""
    if is_masked(call.x) or is_masked(call.other) or is_masked(call.third) or is_masked(call.out):
        return gaps.of_masked_arrays
    if call.family == "histogram":
        return histograms.adapter_for(call)
    if call.x.dtype.kind in "mM":
        return dates.reduce
    return complex_numbers.reduce if complex_numbers.are_involved(call) else None


def _check_holds(dtype: NumPyDType, values: Array) -> None:
    limits = np.iinfo(dtype)
    if values.size and not limits.min <= int(values.min()) <= int(values.max()) <= limits.max:
        raise OverflowError(f"a result does not fit the {dtype} of out")


def copy_into(out: Array, result: Array) -> None:
    if isinstance(result, tuple):
        for own, each in zip(out if isinstance(out, tuple) else (out,), result, strict=False):
            copy_into(own, each)
    elif out is not None:
        if out.shape != np.shape(result):
            raise ValueError(f"out has shape {out.shape}, but the result has shape {result.shape}")
        if not is_masked(out) and np.ma.is_masked(result):
            raise ValueError("some results are masked, so out must be a masked array")
        if result is not np.ma.masked:
            data = np.asarray(np.ma.getdata(result))
            if data.dtype.kind in "iu" and out.dtype.kind in "iu":
                _check_holds(out.dtype, np.ma.compressed(result))
            np.copyto(NUMPY.from_numpy(np.asarray(out)), NUMPY.from_numpy(data), "same_kind")
        if is_masked(out):
            out.mask = np.ma.getmaskarray(result)


def run(call: Call) -> Array:
    call = call if call.density else engine.with_dtype_of_out(call)
    adapter = adapter_for(call)
    is_complex = isinstance(call.out, np.ndarray) and call.out.dtype.kind == "c"
    if adapter is None and not (call.out is not None and (call.returned or is_complex)):
        return engine.run(call)
    if call.has_parts():
        result = tuple(map(run, call.parts()))
    else:
        bare = call._replace(out=None)
        result = engine.run(bare) if adapter is None else adapter(bare, run)
    if call.out is not None:
        copy_into(call.out, result)
    return result
