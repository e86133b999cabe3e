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
    """Find the variance in one pass, as accurately at any offset. Integers give float64."""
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
    """Find the standard deviation: the root of `var`, without overflow or underflow."""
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
    """Find the mean and the variance, as a pair, reading `x` once."""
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
    """Find the least and the greatest element, as a pair, reading `x` once."""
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
    """Find the least element and its index, as a pair, reading `x` once."""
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
    """Find the greatest element and its index, as a pair, reading `x` once."""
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
    """Add the elements that are not NaN."""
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
    """Multiply the elements that are not NaN."""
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
    """Average the elements that are not NaN. With none, it gives NaN and a warning."""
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
    """Find the variance of the elements that are not NaN. Too few give NaN and a warning."""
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
    """Find the standard deviation of the elements that are not NaN, as `nanvar` does."""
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
    """Find the least element that is not NaN. With none, it gives NaN and a warning."""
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
    """Find the greatest element that is not NaN. With none, it gives NaN and a warning."""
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
    """Find the index of the least element that is not NaN. With none, it raises ValueError."""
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
    """Find the index of the greatest element that is not NaN. With none, it raises ValueError."""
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
    """Count the elements that are not NaN."""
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
    """Count the elements that are not zero. NaN counts."""
    return reduce("count_nonzero", x, axis, keepdims, dim, out, where)
