"""Covariance, correlation and straight lines. A `nan` form takes a pair only if it has no NaN."""

from __future__ import annotations

from tenfold._call.arguments import OF_A_SAMPLE, correction_for
from tenfold._call.call import Call, LinearFit, Request
from tenfold._call.dispatch import mask_of, run
from tenfold._call.ops import OPS
from tenfold._functions.docstrings import FREQUENCIES, documented_with
from tenfold._types import Array, Axis, Dim, DTypeLike

_of_two_series = documented_with(
    y="""y : array
        Another, which broadcasts with `x` in place. `axis` counts in their common shape.""",
    correction="""correction : float
        Divide by the count less this. As in NumPy and pandas, it is 1 unless it is given.""",
    weights=FREQUENCIES,
)


@_of_two_series
def covariance(
    x: Array,
    y: Array,
    axis: Axis = None,
    *,
    correction: float = OF_A_SAMPLE,
    ddof: float | None = None,
    weights: Array = None,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the covariance of `x` and `y`, as accurately at any offset.

    >>> covariance([[1, 2, 3], [3, 2, 1]], [2, 4, 6], axis=1)
    array([ 2., -2.])
    """
    correction = correction_for(OPS["covariance"], correction, ddof)
    request = Request("covariance", axis, bool(keepdims), dtype, correction=correction)
    return run(Call(request, x, mask_of(where), out, dim, y, weights))


@_of_two_series
def nancovariance(
    x: Array,
    y: Array,
    axis: Axis = None,
    *,
    correction: float = OF_A_SAMPLE,
    ddof: float | None = None,
    weights: Array = None,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the covariance of the pairs in which neither member is NaN.

    >>> float(nancovariance([1, 2, 3], [2, np.nan, 6]))
    4.0
    """
    correction = correction_for(OPS["nancovariance"], correction, ddof)
    request = Request("nancovariance", axis, bool(keepdims), dtype, correction=correction)
    return run(Call(request, x, mask_of(where), out, dim, y, weights))


@_of_two_series
def correlation(
    x: Array,
    y: Array,
    axis: Axis = None,
    *,
    weights: Array = None,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find Pearson's correlation. It never leaves [-1, 1], and is NaN if `x` or `y` is constant.

    >>> correlation([[1, 2, 3], [3, 2, 1]], [2, 4, 6], axis=1)
    array([ 1., -1.])
    """
    request = Request("correlation", axis, bool(keepdims), dtype)
    return run(Call(request, x, mask_of(where), out, dim, y, weights))


@_of_two_series
def nancorrelation(
    x: Array,
    y: Array,
    axis: Axis = None,
    *,
    weights: Array = None,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the correlation of the pairs in which neither member is NaN.

    >>> float(nancorrelation([1, 2, 3], [2, np.nan, 6]))
    1.0
    """
    request = Request("nancorrelation", axis, bool(keepdims), dtype)
    return run(Call(request, x, mask_of(where), out, dim, y, weights))


@_of_two_series
def linear_fit(
    x: Array,
    y: Array,
    axis: Axis = None,
    *,
    weights: Array = None,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> LinearFit:
    """Find the line that gives `y` from `x` with the least squared error.

    If `x` is constant, both its slope and its intercept are NaN.

    >>> linear_fit([0, 1, 2], [[1, 3, 5], [4, 4, 4]], axis=1)
    LinearFit(slope=array([2., 0.]), intercept=array([1., 4.]))
    """
    request = Request("linear_fit", axis, bool(keepdims), dtype)
    return LinearFit(*run(Call(request, x, mask_of(where), out, dim, y, weights)))


@_of_two_series
def nanlinear_fit(
    x: Array,
    y: Array,
    axis: Axis = None,
    *,
    weights: Array = None,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> LinearFit:
    """Fit a line to the pairs in which neither member is NaN.

    >>> float(nanlinear_fit([0, 1, 2], [1, np.nan, 5]).slope)
    2.0
    """
    request = Request("nanlinear_fit", axis, bool(keepdims), dtype)
    return LinearFit(*run(Call(request, x, mask_of(where), out, dim, y, weights)))
