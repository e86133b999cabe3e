"""Variances, the NaN-skipping family, and the reductions with two results or two operands."""

from __future__ import annotations

import operator
from typing import Any, SupportsFloat, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from tenfold import _core, _interop
from tenfold._calls import Axis, as_numpy, correction_of, deliver, documented, reduce, writable


@documented
def var(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    correction: float = 0,
    ddof: float = 0,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
) -> Any:
    """Find the variance in one pass, as accurately at any offset. Integers give float64."""
    return reduce(
        "var", x, axis, keepdims, dtype, out, where, correction=correction_of(correction, ddof)
    )


@documented
def std(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    correction: float = 0,
    ddof: float = 0,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
) -> Any:
    """Find the standard deviation: the root of `var`, without overflow or underflow."""
    return reduce(
        "std", x, axis, keepdims, dtype, out, where, correction=correction_of(correction, ddof)
    )


@documented
def mean_var(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    correction: float = 0,
    ddof: float = 0,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
) -> Any:
    """Find the mean and the variance, as a pair, reading `x` once."""
    return reduce(
        "mean_var", x, axis, keepdims, dtype, out, where, correction=correction_of(correction, ddof)
    )


@documented
def min_max(x: Any, axis: Axis = None, *, keepdims: bool = False, out: Any = None) -> Any:
    """Find the least and the greatest element, as a pair, reading `x` once."""
    return reduce("min_max", x, axis, keepdims, None, out)


@documented
def min_argmin(
    x: Any, axis: Axis = None, *, keepdims: bool = False, last: bool = False, out: Any = None
) -> Any:
    """Find the least element and its index, as a pair, reading `x` once."""
    return reduce("min_argmin", x, axis, keepdims, None, out, last=last)


@documented
def max_argmax(
    x: Any, axis: Axis = None, *, keepdims: bool = False, last: bool = False, out: Any = None
) -> Any:
    """Find the greatest element and its index, as a pair, reading `x` once."""
    return reduce("max_argmax", x, axis, keepdims, None, out, last=last)


@documented
def nansum(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
) -> Any:
    """Add the elements that are not NaN."""
    return reduce("nansum", x, axis, keepdims, dtype, out, where)


@documented
def nanmean(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
) -> Any:
    """Average the elements that are not NaN. With none, it gives NaN and a warning."""
    return reduce("nanmean", x, axis, keepdims, dtype, out, where)


@documented
def nanvar(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    correction: float = 0,
    ddof: float = 0,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
) -> Any:
    """Find the variance of the elements that are not NaN. Too few give NaN and a warning."""
    return reduce(
        "nanvar", x, axis, keepdims, dtype, out, where, correction=correction_of(correction, ddof)
    )


@documented
def nanstd(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    correction: float = 0,
    ddof: float = 0,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
) -> Any:
    """Find the standard deviation of the elements that are not NaN, as `nanvar` does."""
    return reduce(
        "nanstd", x, axis, keepdims, dtype, out, where, correction=correction_of(correction, ddof)
    )


@documented
def nanmin(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    initial: SupportsFloat | None = None,
    where: Any = True,
    out: Any = None,
) -> Any:
    """Find the least element that is not NaN. With none, it gives NaN and a warning."""
    return reduce("nanmin", x, axis, keepdims, None, out, where, initial)


@documented
def nanmax(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    initial: SupportsFloat | None = None,
    where: Any = True,
    out: Any = None,
) -> Any:
    """Find the greatest element that is not NaN. With none, it gives NaN and a warning."""
    return reduce("nanmax", x, axis, keepdims, None, out, where, initial)


@documented
def nanargmin(
    x: Any, axis: Axis = None, *, keepdims: bool = False, last: bool = False, out: Any = None
) -> Any:
    """Find the index of the least element that is not NaN. With none, it raises ValueError."""
    return reduce("nanargmin", x, axis, keepdims, None, out, last=last)


@documented
def nanargmax(
    x: Any, axis: Axis = None, *, keepdims: bool = False, last: bool = False, out: Any = None
) -> Any:
    """Find the index of the greatest element that is not NaN. With none, it raises ValueError."""
    return reduce("nanargmax", x, axis, keepdims, None, out, last=last)


@documented
def count_nonzero(
    x: Any, axis: Axis = None, *, keepdims: bool = False, where: Any = True, out: Any = None
) -> Any:
    """Count the elements that are not zero. NaN counts."""
    return reduce("count_nonzero", x, axis, keepdims, None, out, where)


def _operands(a: Any, b: Any) -> list[NDArray[Any]]:
    """As in NumPy, a Python number takes the other operand's dtype."""
    pair = [each if type(each) in (int, float) else as_numpy(each) for each in (a, b)]
    return [each if isinstance(each, np.ndarray) else _typed(each, pair) for each in pair]


def _typed(number: float, pair: list[Any]) -> NDArray[Any]:
    if any(getattr(each, "dtype", None) is _core.raw_bfloat16 for each in pair):
        # NumPy cannot convert to the stand-in for another library's bfloat16.
        rounded = reduce("sum", np.array([float(number)]), (), False, _core.raw_bfloat16)
        return np.reshape(rounded, ())
    return np.asarray(number, np.result_type(*pair))


def _reduce_two(op: str, a: Any, b: Any, axis: Axis, keepdims: bool, dtype: Any, out: Any) -> Any:
    kind = _interop.kind_of(b if type(a) in (int, float) else a)
    result_dtype = None if dtype is None else kind.numpy_dtype(dtype)
    first, second = _operands(a, b)
    if op == "vecdot" and first.ndim != second.ndim and isinstance(axis, int | np.integer):
        first, second = (
            _padded(each, axis, max(first.ndim, second.ndim)) for each in (first, second)
        )
    result = _core.reduce_two(op, first, second, axis, bool(keepdims), result_dtype, writable(out))
    return deliver(result, kind, out)


def _padded(x: NDArray[Any], axis: SupportsIndex, rank: int) -> NDArray[Any]:
    """Leaves `x`'s own `axis` at that place, where broadcasting would move it to the right."""
    own = operator.index(axis)
    if x.ndim > 0 and not -x.ndim <= own < x.ndim:
        raise np.exceptions.AxisError(own, x.ndim)
    if not 0 <= own < x.ndim:
        return x
    return np.moveaxis(x[(None,) * (rank - x.ndim)], own + rank - x.ndim, own)


def vecdot(
    a: Any, b: Any, axis: Axis = -1, *, keepdims: bool = False, dtype: Any = None, out: Any = None
) -> Any:
    """Add the products of `a` and `b`, which broadcast with no temporary.

    As in NumPy, a single `axis` counts in each operand; a tuple counts in their common shape. Their
    dtypes combine as in NumPy; integers are exact, in 64 bits, and wrap. The other arguments are as
    for `sum`.
    """
    return _reduce_two("vecdot", a, b, axis, keepdims, dtype, out)


def squared_distance(
    a: Any, b: Any, axis: Axis = -1, *, keepdims: bool = False, dtype: Any = None, out: Any = None
) -> Any:
    """Find sum((a - b) ** 2, axis) with no temporary. The dtypes are as for `vecdot`.

    `squared_distance(a[:, None], b[None])` gives all pairs, and allocates only its result.
    """
    return _reduce_two("squared_distance", a, b, axis, keepdims, dtype, out)


def _aligned(weights: NDArray[Any], shape: tuple[int, ...], axis: Axis) -> NDArray[Any]:
    """As in NumPy, weights with one axis for each reduced axis lie along those."""
    if weights.ndim in (0, len(shape)):
        return weights
    if axis is not None:
        axes = [
            operator.index(each) for each in (axis if isinstance(axis, tuple | list) else (axis,))
        ]
        for each in axes:
            if not -len(shape) <= each < len(shape):
                raise np.exceptions.AxisError(each, len(shape))
        if weights.shape == tuple(shape[each] for each in axes):
            padded = weights[(..., *[None] * (len(shape) - weights.ndim))]
            return np.moveaxis(padded, range(weights.ndim), axes)
    if weights.ndim == 1 and axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    if weights.ndim == 1 or weights.ndim > len(shape):
        raise ValueError(
            f"weights of shape {weights.shape} do not fit axis {axis} of shape {shape}"
        )
    return weights


def average(
    x: Any,
    axis: Axis = None,
    weights: Any = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
) -> Any:
    """Find sum(x * weights) / sum(weights) with no temporary; without weights, the mean.

    `weights` lie along the reduced axes, as in NumPy, or else broadcast against `x`. Weights that
    add to zero raise ZeroDivisionError. With `returned`, it gives the sum of the weights as well.
    The other arguments are as for `mean`.
    """
    if weights is None and not returned:
        return reduce("mean", x, axis, keepdims, dtype, out)
    shape = as_numpy(x).shape
    given = np.ones((), bool) if weights is None else _aligned(as_numpy(weights), shape, axis)
    if any(
        own not in (1, extent) for own, extent in zip(given.shape[::-1], shape[::-1], strict=False)
    ):
        raise ValueError(f"weights of shape {given.shape} do not broadcast to shape {shape}")
    aligned = np.broadcast_to(given, shape)
    result = _reduce_two("average", x, aligned, axis, keepdims, dtype, out)
    if not returned:
        return result
    total = reduce("sum", aligned, axis, keepdims, as_numpy(result).dtype)
    return result, _interop.kind_of(x).from_numpy(np.asarray(total)[()])
