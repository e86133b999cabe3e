"""What a call asks for, apart from its arrays, and the checks on those arguments."""

from __future__ import annotations

import operator
from typing import Any, Literal, NamedTuple, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np

from tenfold import _core
from tenfold._arrays import kind_of

Axis: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...] | list[int] | None

TWO_RESULTS = frozenset(_core.pairs)


class Request(NamedTuple):
    """The extension reads these fields by their order, in `request.cpp`."""

    #: A tuple is the list of a `summarize`, whose results always come as a tuple.
    op: str | tuple[str, ...]
    axis: Axis
    keepdims: bool = False
    dtype: Any = None
    initial: int | float | None = None
    last: bool = False
    correction: float = 0.0
    eps: float | None = None
    single_threaded: bool = False


class Quantiles(NamedTuple):
    """What a median or a quantile asks beside its request. `order.cpp` reads these in order."""

    q: tuple[float, ...] = ()
    #: Whether the result has a first axis along `q`.
    has_axis: bool = False
    method: str = "linear"


class TopK(NamedTuple):
    """The same for `top_k`."""

    k: int
    smallest: bool
    sorted: bool


class Sets(NamedTuple):
    """A domain, apart from its labels or offsets. `domains.cpp` reads these in order."""

    kind: Literal["groups", "segments", "windows", "prefixes"]
    #: The number of groups, or the window.
    size: int = 0
    min_count: int | None = None
    center: bool = False
    reverse: bool = False
    include_initial: bool = False
    fill_value: int | float | None = None


class _NotGiven(int):
    """A default that shows as 0 in a signature, but can be told from a 0 that was passed."""


NO_CORRECTION = _NotGiven(0)


def op_name(op: object) -> str:
    if not isinstance(op, str):
        raise TypeError(f"op must be a reduction's name, such as 'sum', not {op!r}")
    return op


def as_real(value: Any, name: str) -> float:
    if type(value) is not int and type(value) is not float:
        # A tensor may stand for a number, but its tangent or its place in a trace would be lost.
        kind_of(value).check_readable(value)
        is_complex = "complex" in str(getattr(value, "dtype", type(value).__name__))
        if is_complex or isinstance(value, str | bytes):
            raise TypeError(f"{name} must be a real number, not {value!r}")
    return float(value)


def as_initial(value: Any, name: str = "initial") -> int | float | None:
    """An integer stays one, since a float cannot hold every int64."""
    if value is None:
        return None
    kind_of(value).check_readable(value)
    try:
        return operator.index(value)
    except TypeError:
        real = as_real(value, name)
        # Zero stays a float, which keeps its sign.
        return int(value) if real.is_integer() and real != 0 and int(value) == value else real


def as_count(value: Any, name: str) -> int:
    """An integer that the extension can take. Whether it is in range is decided there."""
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if (count := operator.index(value)).bit_length() > 63:
        raise ValueError(f"{name} is {count}, which is out of range")
    return count


def correction_of(correction: SupportsFloat | None, ddof: SupportsFloat) -> float:
    """As in NumPy, any `correction` that is passed conflicts with a `ddof` other than 0."""
    if correction is NO_CORRECTION or correction is None:
        return float(ddof) if type(ddof) is int else as_real(ddof, "ddof")
    if ddof:
        raise ValueError("ddof and correction can't be provided simultaneously")
    return as_real(correction, "correction")


def listed_axes(axis: Axis, rank: int) -> list[int]:
    """The axes in the order given, counted from 0."""
    given = range(rank) if axis is None else axis if isinstance(axis, tuple | list) else [axis]
    axes = [operator.index(each) for each in given]
    for each in axes:
        if not -rank <= each < rank:
            raise np.exceptions.AxisError(each, rank)
    return [each % rank for each in axes]
