"""Variances and standard deviations."""

from __future__ import annotations

from tenfold._call.arguments import NO_CORRECTION, correction_of
from tenfold._call.dispatch import reduce
from tenfold._functions.docstrings import documented
from tenfold._types import Array, Axis, Dim, DTypeLike


@documented
def var(
    x: Array,
    axis: Axis = None,
    dtype: DTypeLike = None,
    out: Array = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array = None,
    correction: float = NO_CORRECTION,
    dim: Dim = None,
) -> Array:
    """Find the variance in one pass, as accurately at any offset. Integers give float64.

    >>> var([[1, 2], [3, 6]], axis=0)
    array([1., 4.])
    """
    correction = correction_of(correction, ddof)
    return reduce(
        "var", x, axis, keepdims, dim, out, where, dtype, correction=correction, mean=mean
    )


@documented
def nanvar(
    x: Array,
    axis: Axis = None,
    dtype: DTypeLike = None,
    out: Array = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array = None,
    correction: float = NO_CORRECTION,
    dim: Dim = None,
) -> Array:
    """Find the variance of the elements that are not NaN. Too few give NaN and a warning.

    >>> nanvar([[1, np.nan], [3, 6]], axis=0)
    array([1., 0.])
    """
    correction = correction_of(correction, ddof)
    return reduce(
        "nanvar", x, axis, keepdims, dim, out, where, dtype, correction=correction, mean=mean
    )


@documented
def std(
    x: Array,
    axis: Axis = None,
    dtype: DTypeLike = None,
    out: Array = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array = None,
    correction: float = NO_CORRECTION,
    dim: Dim = None,
) -> Array:
    """Find the standard deviation: the root of `var`, without overflow or underflow.

    >>> std([[1, 2], [3, 6]], axis=0)
    array([1., 2.])
    """
    correction = correction_of(correction, ddof)
    return reduce(
        "std", x, axis, keepdims, dim, out, where, dtype, correction=correction, mean=mean
    )


@documented
def nanstd(
    x: Array,
    axis: Axis = None,
    dtype: DTypeLike = None,
    out: Array = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array = None,
    correction: float = NO_CORRECTION,
    dim: Dim = None,
) -> Array:
    """Find the standard deviation of the elements that are not NaN, as `nanvar` does.

    >>> nanstd([[1, np.nan], [3, 6]], axis=0)
    array([1., 0.])
    """
    correction = correction_of(correction, ddof)
    return reduce(
        "nanstd", x, axis, keepdims, dim, out, where, dtype, correction=correction, mean=mean
    )


@documented
def mean_var(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    correction: float = NO_CORRECTION,
    ddof: float = 0,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the mean and the variance, as a pair, reading `x` once.

    >>> mean_var([[1, 2], [3, 6]], axis=0)
    (array([2., 4.]), array([1., 4.]))
    """
    correction = correction_of(correction, ddof)
    return reduce("mean_var", x, axis, keepdims, dim, out, where, dtype, correction=correction)
