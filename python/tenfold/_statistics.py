"""Variances, the NaN-skipping family, and the reductions with two results."""

from __future__ import annotations

from typing import Any

from tenfold._calls import reduce
from tenfold._docstrings import documented
from tenfold._request import NO_CORRECTION, Axis, Dim, correction_of


@documented
def var(
    x: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float = NO_CORRECTION,
    dim: Dim = None,
) -> Any:
    """Find the variance in one pass, as accurately at any offset. Integers give float64.

    >>> var([[1, 2], [3, 6]], axis=0)
    array([1., 4.])
    """
    correction = correction_of(correction, ddof)
    return reduce(
        "var", x, axis, keepdims, dim, out, where, dtype, correction=correction, mean=mean
    )


@documented
def std(
    x: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float = NO_CORRECTION,
    dim: Dim = None,
) -> Any:
    """Find the standard deviation: the root of `var`, without overflow or underflow.

    >>> std([[1, 2], [3, 6]], axis=0)
    array([1., 2.])
    """
    correction = correction_of(correction, ddof)
    return reduce(
        "std", x, axis, keepdims, dim, out, where, dtype, correction=correction, mean=mean
    )


@documented
def mean_var(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    correction: float = NO_CORRECTION,
    ddof: float = 0,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Find the mean and the variance, as a pair, reading `x` once.

    >>> mean_var([[1, 2], [3, 6]], axis=0)
    (array([2., 4.]), array([1., 4.]))
    """
    correction = correction_of(correction, ddof)
    return reduce("mean_var", x, axis, keepdims, dim, out, where, dtype, correction=correction)


@documented
def min_max(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Find the least and the greatest element, as a pair, reading `x` once.

    >>> min_max([[1, 2], [3, 6]], axis=0)
    (array([1, 2]), array([3, 6]))
    """
    return reduce("min_max", x, axis, keepdims, dim, out, where, None, initial)


@documented
def min_argmin(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Find the least element and its index, as a pair, reading `x` once.

    >>> min_argmin([[1, 2], [3, 6]], axis=0)
    (array([1, 2]), array([0, 0]))
    """
    return reduce("min_argmin", x, axis, keepdims, dim, out, where, last=last)


@documented
def max_argmax(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Find the greatest element and its index, as a pair, reading `x` once.

    >>> max_argmax([[1, 2], [3, 6]], axis=0)
    (array([3, 6]), array([1, 1]))
    """
    return reduce("max_argmax", x, axis, keepdims, dim, out, where, last=last)


@documented
def nansum(
    x: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    dim: Dim = None,
) -> Any:
    """Add the elements that are not NaN.

    >>> nansum([[1, np.nan], [3, 6]], axis=0)
    array([4., 6.])
    """
    return reduce("nansum", x, axis, keepdims, dim, out, where, dtype, initial)


@documented
def nanprod(
    x: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    dim: Dim = None,
) -> Any:
    """Multiply the elements that are not NaN.

    >>> nanprod([[1, np.nan], [3, 6]], axis=0)
    array([3., 6.])
    """
    return reduce("nanprod", x, axis, keepdims, dim, out, where, dtype, initial)


@documented
def nanmean(
    x: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
    dim: Dim = None,
) -> Any:
    """Average the elements that are not NaN. With none, it gives NaN and a warning.

    >>> nanmean([[1, np.nan], [3, 6]], axis=0)
    array([2., 6.])
    """
    return reduce("nanmean", x, axis, keepdims, dim, out, where, dtype)


@documented
def nanvar(
    x: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float = NO_CORRECTION,
    dim: Dim = None,
) -> Any:
    """Find the variance of the elements that are not NaN. Too few give NaN and a warning.

    >>> nanvar([[1, np.nan], [3, 6]], axis=0)
    array([1., 0.])
    """
    correction = correction_of(correction, ddof)
    return reduce(
        "nanvar", x, axis, keepdims, dim, out, where, dtype, correction=correction, mean=mean
    )


@documented
def nanstd(
    x: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float = NO_CORRECTION,
    dim: Dim = None,
) -> Any:
    """Find the standard deviation of the elements that are not NaN, as `nanvar` does.

    >>> nanstd([[1, np.nan], [3, 6]], axis=0)
    array([1., 0.])
    """
    correction = correction_of(correction, ddof)
    return reduce(
        "nanstd", x, axis, keepdims, dim, out, where, dtype, correction=correction, mean=mean
    )


@documented
def nanmin(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    dim: Dim = None,
) -> Any:
    """Find the least element that is not NaN. With none, it gives NaN and a warning.

    >>> nanmin([[1, np.nan], [3, 6]], axis=0)
    array([1., 6.])
    """
    return reduce("nanmin", x, axis, keepdims, dim, out, where, None, initial)


@documented
def nanmax(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    dim: Dim = None,
) -> Any:
    """Find the greatest element that is not NaN. With none, it gives NaN and a warning.

    >>> nanmax([[1, np.nan], [3, 6]], axis=0)
    array([3., 6.])
    """
    return reduce("nanmax", x, axis, keepdims, dim, out, where, None, initial)


@documented
def nanargmin(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Any = True,
    dim: Dim = None,
) -> Any:
    """Find the index of the least element that is not NaN. With none, it raises ValueError.

    >>> nanargmin([[1, np.nan], [3, 6]], axis=0)
    array([0, 1])
    """
    return reduce("nanargmin", x, axis, keepdims, dim, out, where, last=last)


@documented
def nanargmax(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Any = True,
    dim: Dim = None,
) -> Any:
    """Find the index of the greatest element that is not NaN. With none, it raises ValueError.

    >>> nanargmax([[1, np.nan], [3, 6]], axis=0)
    array([1, 1])
    """
    return reduce("nanargmax", x, axis, keepdims, dim, out, where, last=last)


@documented
def count(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Count the elements that are not NaN.

    >>> count([[1, np.nan], [3, 6]], axis=0)
    array([2, 1])
    """
    return reduce("count", x, axis, keepdims, dim, out, where)


@documented
def count_nonzero(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Count the elements that are not zero. NaN counts.

    >>> count_nonzero([[1, 0], [3, 6]], axis=0)
    array([2, 1])
    """
    return reduce("count_nonzero", x, axis, keepdims, dim, out, where)
