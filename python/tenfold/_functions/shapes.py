"""Skewness and kurtosis, with SciPy's meanings."""

from __future__ import annotations

from tenfold._call.call import Call, Request
from tenfold._call.dispatch import mask_of, run
from tenfold._functions.docstrings import documented_with
from tenfold._types import Array, Axis, Dim, DTypeLike

_of_shape = documented_with(
    bias="""bias : bool
        If false, correct for the bias of a sample, as pandas does.""",
    fisher="""fisher : bool
        Subtract 3, so that a normal distribution gives 0.""",
)


@_of_shape
def skew(
    x: Array,
    axis: Axis = None,
    *,
    bias: bool = True,
    dtype: DTypeLike = None,
    keepdims: bool = False,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the skewness, as accurately at any offset. That of equal elements is NaN.

    >>> skew([[1, 1], [1, 2], [4, 3]], axis=0).round(3)
    array([0.707, 0.   ])
    """
    request = Request("skew", axis, bool(keepdims), dtype, unbiased=not bias)
    return run(Call(request, x, mask_of(where), out, dim))


@_of_shape
def nanskew(
    x: Array,
    axis: Axis = None,
    *,
    bias: bool = True,
    dtype: DTypeLike = None,
    keepdims: bool = False,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the skewness of the elements that are not NaN.

    >>> float(nanskew([1, 1, np.nan, 4]).round(3))
    0.707
    """
    request = Request("nanskew", axis, bool(keepdims), dtype, unbiased=not bias)
    return run(Call(request, x, mask_of(where), out, dim))


@_of_shape
def kurtosis(
    x: Array,
    axis: Axis = None,
    *,
    fisher: bool = True,
    bias: bool = True,
    dtype: DTypeLike = None,
    keepdims: bool = False,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the kurtosis, as accurately at any offset. That of equal elements is NaN.

    >>> float(kurtosis([1, 1, 3, 3]))
    -2.0
    """
    request = Request(
        "kurtosis", axis, bool(keepdims), dtype, unbiased=not bias, pearson=not fisher
    )
    return run(Call(request, x, mask_of(where), out, dim))


@_of_shape
def nankurtosis(
    x: Array,
    axis: Axis = None,
    *,
    fisher: bool = True,
    bias: bool = True,
    dtype: DTypeLike = None,
    keepdims: bool = False,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the kurtosis of the elements that are not NaN.

    >>> float(nankurtosis([1, np.nan, 3], fisher=False))
    1.0
    """
    request = Request(
        "nankurtosis", axis, bool(keepdims), dtype, unbiased=not bias, pearson=not fisher
    )
    return run(Call(request, x, mask_of(where), out, dim))
