"""Variances, standard deviations and median absolute deviations."""

from __future__ import annotations

from typing import Literal

from tenfold._call.arguments import NO_CORRECTION, as_scale, correction_of
from tenfold._call.call import Call, Request
from tenfold._call.dispatch import mask_of, reduce, run
from tenfold._functions.docstrings import FREQUENCIES, documented_with
from tenfold._types import Array, Axis, Dim, DTypeLike

_of_spread = documented_with(weights=FREQUENCIES)
_of_deviation = documented_with(
    scale="""scale : float or "normal"
        Divide by this. With "normal", the result estimates a normal distribution's deviation.""",
)


@_of_spread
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
    weights: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the variance in one pass, as accurately at any offset. Integers give float64.

    >>> var([[1, 2], [3, 6]], axis=0)
    array([1., 4.])
    """
    correction = correction_of(correction, ddof)
    if weights is not None:
        request = Request("var", axis, bool(keepdims), dtype, correction=correction)
        return run(Call(request, x, mask_of(where), out, dim, weights, mean=mean))
    return reduce(
        "var", x, axis, keepdims, dim, out, where, dtype, correction=correction, mean=mean
    )


@_of_spread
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
    weights: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the variance of the elements that are not NaN. Too few give NaN and a warning.

    >>> nanvar([[1, np.nan], [3, 6]], axis=0)
    array([1., 0.])
    """
    correction = correction_of(correction, ddof)
    if weights is not None:
        request = Request("nanvar", axis, bool(keepdims), dtype, correction=correction)
        return run(Call(request, x, mask_of(where), out, dim, weights, mean=mean))
    return reduce(
        "nanvar", x, axis, keepdims, dim, out, where, dtype, correction=correction, mean=mean
    )


@_of_spread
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
    weights: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the standard deviation: the root of `var`, without overflow or underflow.

    >>> std([[1, 2], [3, 6]], axis=0)
    array([1., 2.])
    """
    correction = correction_of(correction, ddof)
    if weights is not None:
        request = Request("std", axis, bool(keepdims), dtype, correction=correction)
        return run(Call(request, x, mask_of(where), out, dim, weights, mean=mean))
    return reduce(
        "std", x, axis, keepdims, dim, out, where, dtype, correction=correction, mean=mean
    )


@_of_spread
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
    weights: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the standard deviation of the elements that are not NaN, as `nanvar` does.

    >>> nanstd([[1, np.nan], [3, 6]], axis=0)
    array([1., 0.])
    """
    correction = correction_of(correction, ddof)
    if weights is not None:
        request = Request("nanstd", axis, bool(keepdims), dtype, correction=correction)
        return run(Call(request, x, mask_of(where), out, dim, weights, mean=mean))
    return reduce(
        "nanstd", x, axis, keepdims, dim, out, where, dtype, correction=correction, mean=mean
    )


@_of_spread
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
    weights: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the mean and the variance, as a pair, reading `x` once.

    >>> mean_var([[1, 2], [3, 6]], axis=0)
    (array([2., 4.]), array([1., 4.]))
    """
    correction = correction_of(correction, ddof)
    if weights is not None:
        request = Request("mean_var", axis, bool(keepdims), dtype, correction=correction)
        return run(Call(request, x, mask_of(where), out, dim, weights))
    return reduce("mean_var", x, axis, keepdims, dim, out, where, dtype, correction=correction)


@_of_deviation
def median_abs_deviation(
    x: Array,
    axis: Axis = None,
    *,
    scale: float | Literal["normal"] = 1.0,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the median of the distances from the median, as SciPy does. A NaN makes it NaN.

    >>> float(median_abs_deviation([1, 2, 4, 8, 1000]))
    3.0
    """
    request = Request("median_abs_deviation", axis, bool(keepdims), dtype, scale=as_scale(scale))
    return run(Call(request, x, mask_of(where), out, dim))


@_of_deviation
def nanmedian_abs_deviation(
    x: Array,
    axis: Axis = None,
    *,
    scale: float | Literal["normal"] = 1.0,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the median absolute deviation of the elements that are not NaN.

    >>> float(nanmedian_abs_deviation([1, 2, np.nan, 4]))
    1.0
    """
    request = Request("nanmedian_abs_deviation", axis, bool(keepdims), dtype, scale=as_scale(scale))
    return run(Call(request, x, mask_of(where), out, dim))
