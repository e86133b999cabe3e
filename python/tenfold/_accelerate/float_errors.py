"""Leaves to the original each call in which it might report a floating-point error.

Tenfold's arithmetic is not NumPy's, so it cannot tell which of them `numpy.errstate` would see.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tenfold import _core
from tenfold._accelerate.hooks import Declined
from tenfold._call.call import Call, Request
from tenfold._call.ops import Op
from tenfold._call.settings import quietly
from tenfold._types import Array, NumPyArray

_WIDE_SUM = Request("nansum", None, dtype=np.float64)


def can_arise(row: Op, x: NumPyArray) -> bool:
    """An op that only compares its elements has no such errors, and nor has a total of integers."""
    return row.gives == "real" or (row.gives == "total" and x.dtype.kind == "f")


def _check_errstate() -> None:
    """An underflow, or an overflow on the way, leaves no trace in Tenfold's result."""
    modes = np.geterr()
    if modes["under"] != "ignore" or not {"ignore", "warn"}.issuperset(modes.values()):
        raise Declined("numpy.errstate asks for more than its usual warnings")


def _is_finite(values: Array) -> bool:
    is_array = type(values) is np.ndarray
    return math.isfinite(_core.reduce_plainly("linf", values, None, False) if is_array else values)


def _reaches_infinity(values: Array) -> bool:
    return not math.isfinite(_core.evaluate(Call(_WIDE_SUM, np.asarray(values))))


def silently(
    op: Op, compute: Callable[[], Array], x: NumPyArray, *others: Array
) -> tuple[Array, bool]:
    """The result, and whether it holds a NaN, which then comes of a NaN or of too few elements."""
    has_arithmetic = can_arise(op, x)
    if has_arithmetic:
        _check_errstate()
    with quietly():
        result = compute()
        values: Array = getattr(result, "values", result)
        if values.dtype.kind != "f" or _is_finite(values):
            return result, False
        if not has_arithmetic:
            return result, math.isnan(_core.reduce_plainly("max", np.asarray(values), None, False))
        if any(map(_reaches_infinity, (values, x, *others))):
            raise Declined("an infinity is involved, of which the library may warn")
    return result, True
