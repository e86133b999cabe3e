"""The first and the last element."""

from __future__ import annotations

from tenfold._call.dispatch import reduce
from tenfold._functions.docstrings import documented
from tenfold._types import Array, Axis, Dim


@documented
def first(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the first element. Over several axes, they count in row-major order.

    >>> first([[1, 2], [3, 6]], axis=0)
    array([1, 2])
    """
    return reduce("first", x, axis, keepdims, dim, out, where)


@documented
def nanfirst(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the first element that is not NaN. With none, it gives NaN and a warning.

    >>> nanfirst([[1, np.nan], [3, 6]], axis=0)
    array([1., 6.])
    """
    return reduce("nanfirst", x, axis, keepdims, dim, out, where)


@documented
def last(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the last element. Over several axes, they count in row-major order.

    >>> last([[1, 2], [3, 6]], axis=0)
    array([3, 6])
    """
    return reduce("last", x, axis, keepdims, dim, out, where)


@documented
def nanlast(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the last element that is not NaN. With none, it gives NaN and a warning.

    >>> nanlast([[1, 2], [3, np.nan]], axis=0)
    array([3., 2.])
    """
    return reduce("nanlast", x, axis, keepdims, dim, out, where)
