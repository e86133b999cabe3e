"""Sums, means and products."""

from __future__ import annotations

from tenfold._call.dispatch import reduce
from tenfold._functions.docstrings import documented
from tenfold._types import Array, Axis, Dim, DTypeLike, Scalar


@documented
def sum(
    x: Array,
    axis: Axis = None,
    dtype: DTypeLike = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Scalar | None = None,
    where: Array = True,
    *,
    dim: Dim = None,
) -> Array:
    """Add the elements. Integer sums are exact, or raise `OverflowError`.

    >>> sum([[1, 2], [3, 6]], axis=0)
    array([4, 8])
    """
    return reduce("sum", x, axis, keepdims, dim, out, where, dtype, initial)


@documented
def nansum(
    x: Array,
    axis: Axis = None,
    dtype: DTypeLike = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Scalar | None = None,
    where: Array = True,
    *,
    dim: Dim = None,
) -> Array:
    """Add the elements that are not NaN.

    >>> nansum([[1, np.nan], [3, 6]], axis=0)
    array([4., 6.])
    """
    return reduce("nansum", x, axis, keepdims, dim, out, where, dtype, initial)


@documented
def mean(
    x: Array,
    axis: Axis = None,
    dtype: DTypeLike = None,
    out: Array = None,
    keepdims: bool = False,
    *,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Average the elements. Integers give float64; nothing gives NaN, with a warning.

    >>> mean([[1, 2], [3, 6]], axis=0)
    array([2., 4.])
    """
    return reduce("mean", x, axis, keepdims, dim, out, where, dtype)


@documented
def nanmean(
    x: Array,
    axis: Axis = None,
    dtype: DTypeLike = None,
    out: Array = None,
    keepdims: bool = False,
    *,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Average the elements that are not NaN. With none, it gives NaN and a warning.

    >>> nanmean([[1, np.nan], [3, 6]], axis=0)
    array([2., 6.])
    """
    return reduce("nanmean", x, axis, keepdims, dim, out, where, dtype)


@documented
def prod(
    x: Array,
    axis: Axis = None,
    dtype: DTypeLike = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Scalar | None = None,
    where: Array = True,
    *,
    dim: Dim = None,
) -> Array:
    """Multiply the elements. No partial product of floats overflows; integers are exact.

    >>> prod([[1, 2], [3, 6]], axis=0)
    array([ 3, 12])
    """
    return reduce("prod", x, axis, keepdims, dim, out, where, dtype, initial)


@documented
def nanprod(
    x: Array,
    axis: Axis = None,
    dtype: DTypeLike = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Scalar | None = None,
    where: Array = True,
    *,
    dim: Dim = None,
) -> Array:
    """Multiply the elements that are not NaN.

    >>> nanprod([[1, np.nan], [3, 6]], axis=0)
    array([3., 6.])
    """
    return reduce("nanprod", x, axis, keepdims, dim, out, where, dtype, initial)


@documented
def log_sum(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Take the natural logarithm of the sum. Integers give float64.

    >>> log_sum([[0.5, 0.5], [1, 1]], axis=1)
    array([0.        , 0.69314718])
    """
    return reduce("log_sum", x, axis, keepdims, dim, out, where, dtype)


@documented
def logsumexp(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Take log(sum(exp(x))), without overflow or underflow. Integers give float64.

    >>> logsumexp([[1000, 1000]], axis=1)
    array([1000.69314718])
    """
    return reduce("logsumexp", x, axis, keepdims, dim, out, where, dtype)
