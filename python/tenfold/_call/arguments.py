"""The checks on the arguments that are not arrays."""

from __future__ import annotations

import operator
from typing import SupportsFloat

import numpy as np

from tenfold._arrays import kind_of
from tenfold._call.ops import Op
from tenfold._types import Array


class _NotGiven(int):
    """A default that shows as a number in a signature, but can be told from one that was passed."""


NO_CORRECTION, FIRST_AXIS, LAST_AXIS = _NotGiven(0), _NotGiven(0), _NotGiven(-1)
OF_A_SAMPLE = _NotGiven(1)


def op_name(op: object) -> str:
    if not isinstance(op, str):
        raise TypeError(f"op must be a reduction's name, such as 'sum', not {op!r}")
    return op


def as_real(value: Array, name: str) -> float:
    if type(value) is not int and type(value) is not float:
        # A tensor may stand for a number, but its tangent or its place in a trace would be lost.
        kind_of(value).check_readable(value)
        is_complex = "complex" in str(getattr(value, "dtype", type(value).__name__))
        if is_complex or isinstance(value, (str, bytes)):
            raise TypeError(f"{name} must be a real number, not {value!r}")
    return float(value)


def as_initial(value: Array, name: str = "initial") -> int | float | None:
    """An integer stays one, since a float cannot hold every int64."""
    if value is None or type(value) is int:
        return value
    if type(value) is not float:
        kind_of(value).check_readable(value)
        try:
            return int(value) if type(value) is np.bool_ else operator.index(value)
        except TypeError:
            pass
    real = as_real(value, name)
    # Zero stays a float, which keeps its sign.
    return int(value) if real.is_integer() and real != 0 and int(value) == value else real


def as_count(value: object, name: str) -> int:
    """An integer that the extension can take. Whether it is in range is decided there."""
    if type(value) is not int:
        if isinstance(value, (bool, np.bool_)) or not hasattr(value, "__index__"):
            raise TypeError(f"{name} must be an integer, not {value!r}")
        value = operator.index(value)
    if not -(2**63) < value < 2**63:
        raise ValueError(f"{name} is {value}, which is out of range")
    return int(value)


def correction_of(correction: SupportsFloat | None, ddof: SupportsFloat) -> float:
    """As in NumPy, any `correction` that is passed conflicts with a `ddof` other than 0."""
    if correction is NO_CORRECTION or correction is None:
        return float(ddof) if type(ddof) is int else as_real(ddof, "ddof")
    if ddof:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    return as_real(correction, "correction")


def correction_for(op: Op, correction: SupportsFloat | None, ddof: SupportsFloat | None) -> float:
    """Like `correction_of`, but the op's usual one stands in if neither is given."""
    given = None if correction is NO_CORRECTION or correction is OF_A_SAMPLE else correction
    if ddof is None or ddof is NO_CORRECTION:
        return correction_of(op.usual_correction if given is None else given, 0)
    return correction_of(given, ddof)


def as_scale(scale: SupportsFloat | str) -> float:
    """SciPy's "normal" is the third quartile of the standard normal distribution."""
    given: Array = scale
    if np.ndim(given) > 0:
        raise TypeError(f"scale must be one number, but has shape {np.shape(given)}")
    return 0.6744897501960817 if scale == "normal" else as_real(scale, 'scale, unless "normal",')
