"""Which of NumPy's calls are faster left alone. A threshold of 0 turns all of this off."""

from __future__ import annotations

from typing import TypeGuard

from tenfold._accelerate.hooks import Declined
from tenfold._call.ops import OPS
from tenfold._types import NumPyArray

_EXTREMES = ("min", "max", "argmin", "argmax", "nanmin", "nanmax")
#: NumPy reads an array once for these, with vectors.
_ONE_READING = (*_EXTREMES, "sum", "prod", "mean", "any", "all", "count_nonzero")
#: For each element of the threshold. A taken call costs 5 µs, and Tenfold's lead on those
#: functions covers that only from about 1 MB.
LEAST_BYTES = dict.fromkeys(_ONE_READING, 64) | dict.fromkeys(("nansum", "nanmean", "cumprod"), 16)
#: On lines of this many adjacent elements, NumPy keeps up until the array has left the caches.
_LONG_LINE = 128
_LEAST_BYTES_IN_LONG_LINES = 256
#: NumPy's running totals of integers fall behind only if each step skips this many elements.
_WIDE_STEP = 1024
#: The exact variance of 64-bit integers costs as much for each result as for this many elements.
_SHORT_SET = 16


def _is_axis(axis: object, x: NumPyArray) -> TypeGuard[int]:
    return isinstance(axis, int) and -x.ndim <= axis < x.ndim


def _line_length(x: NumPyArray, axis: object) -> int:
    """How many adjacent elements NumPy's inner loop reads at once, at least."""
    if not x.flags.forc:
        return 1
    return int(x.size if axis is None or x.ndim < 2 else x.shape[-1 if x.flags.c_contiguous else 0])


def check_is_faster(name: str, x: NumPyArray, axis: object, threshold: int) -> None:
    step = x.strides[axis] // x.itemsize if _is_axis(axis, x) else 1
    if name in _ONE_READING and _line_length(x, axis) >= _LONG_LINE:
        if x.dtype == bool and step == 1 and name in (*_EXTREMES, "any", "all"):
            raise Declined("NumPy stops at the first bool that decides")
        if x.nbytes < _LEAST_BYTES_IN_LONG_LINES * threshold:
            raise Declined("NumPy is as fast on long lines in the cache")
    if x.dtype.kind not in "biu":
        return
    if "cum" in name and not (x.flags.forc and step >= _WIDE_STEP):
        raise Declined("NumPy's running totals of integers are faster")
    is_short = _is_axis(axis, x) and x.shape[axis] < _SHORT_SET
    is_variance = name in OPS and OPS[name].plain in ("var", "std")
    if is_variance and x.itemsize == 8 and is_short and step > 1:
        raise Declined("NumPy's variances of a few 64-bit integers are faster")
