"""Which of NumPy's calls are faster left alone. A threshold of 0 turns all of this off."""

from __future__ import annotations

from typing import Any

from tenfold._accelerate.hooks import Declined

#: NumPy reads an array once for these, with vectors. Tenfold's lead covers the 5 µs that a taken
#: call costs only from about 1 MB, which is 64 bytes for each element of the default threshold.
LEAST_BYTES = dict.fromkeys(
    ("sum", "mean", "min", "max", "any", "all", "argmin", "argmax", "count_nonzero"), 64
)
#: NumPy's running totals of integers fall behind only if each step skips this many elements.
_WIDE_STEP = 1024


def check_is_faster(name: str, x: Any, axis: Any) -> None:
    is_one_run = x.flags.forc and (axis is None or x.ndim == 1)
    if x.dtype == bool and is_one_run and name in ("any", "all", "min", "max", "argmin", "argmax"):
        raise Declined("NumPy stops at the first bool that decides")
    if "cum" in name and x.dtype.kind in "biu":
        is_outer = axis is not None and x.flags.forc and -x.ndim <= axis < x.ndim
        if not is_outer or x.strides[axis] < _WIDE_STEP * x.itemsize:
            raise Declined("NumPy's running totals of integers are faster")
