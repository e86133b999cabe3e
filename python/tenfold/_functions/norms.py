"""The norms, and the sum of squares."""

from __future__ import annotations

from tenfold._call.dispatch import reduce
from tenfold._functions.docstrings import documented
from tenfold._types import Array, Axis, Dim, DTypeLike


@documented
def l1(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Add the absolute values. Integer sums are exact, or raise `OverflowError`.

    >>> l1([[3, -4], [5, 12]], axis=1)
    array([ 7, 17])
    """
    return reduce("l1", x, axis, keepdims, dim, out, where, dtype)


@documented
def l2(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Take the Euclidean norm, without overflow or underflow. Integers give float64.

    >>> l2([[3, -4], [5, 12]], axis=1)
    array([ 5., 13.])
    """
    return reduce("l2", x, axis, keepdims, dim, out, where, dtype)


@documented
def linf(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the largest magnitude, or 0 for no elements. Integers give float64.

    >>> linf([[3, -4], [5, 12]], axis=1)
    array([ 4., 12.])
    """
    return reduce("linf", x, axis, keepdims, dim, out, where, dtype)


@documented
def sum_square(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Add the squares. Integer sums are exact, or raise `OverflowError`.

    >>> sum_square([[1, 2], [3, 6]], axis=0)
    array([10, 40])
    """
    return reduce("sum_square", x, axis, keepdims, dim, out, where, dtype)
