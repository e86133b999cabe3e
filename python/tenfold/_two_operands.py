"""The reductions of two arrays: products, distances and weighted means."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold import _core, _labels
from tenfold._arrays import Kind, as_mask, as_numpy, kind_of
from tenfold._calls import deliver, reduce, writable
from tenfold._request import Axis, Request, listed_axes
from tenfold._weights import weights_for


def _operands(a: Any, b: Any) -> list[NDArray[Any]]:
    """As in NumPy, a Python number takes the other operand's dtype."""
    pair = [each if type(each) in (int, float) else as_numpy(each) for each in (a, b)]
    return [each if isinstance(each, np.ndarray) else _typed(each, pair) for each in pair]


def _typed(number: float, pair: list[Any]) -> NDArray[Any]:
    if any(getattr(each, "dtype", None) is _core.raw_bfloat16 for each in pair):
        # NumPy cannot convert to the stand-in for another library's bfloat16.
        request = Request("sum", (), dtype="bfloat16")
        return np.reshape(_core.reduce(request, np.array([float(number)]), None, None), ())
    return np.asarray(number, np.result_type(*pair))


def _by_labels(a: Any, b: Any, axis: Axis, axis_is_shared: bool) -> tuple[Any, Any, Axis]:
    """Lays the operand with fewer axes along those of the other that have the same labels.

    With `axis_is_shared`, `axis` counts in `a` and must be one that `b` has too.
    """
    first, second = _labels.labels_of(a), _labels.labels_of(b)
    if not second:
        return a, b, axis
    if not first:
        along = listed_axes(axis, len(second)) if axis_is_shared else []
        return a, _labels.aligned(b, a, "the second operand", along), axis
    along = listed_axes(axis, max(len(first), len(second))) if axis_is_shared else []
    if len(first) < len(second):
        if axis_is_shared:
            places = _labels.places_in(first, second, "the first operand", along)
            axis = places[listed_axes(axis, len(first))[0]]
        return _labels.aligned(a, b, "the first operand", along), b, axis
    if along and along[0] not in _labels.places_in(second, first, "the second operand", along):
        raise ValueError(f"the second operand has no axis with the labels of the first's {axis}")
    return a, _labels.aligned(b, a, "the second operand", along), axis


def _reduce_two(
    request: Request, kind: Kind, operands: list[NDArray[Any]], mask: NDArray[Any] | None, out: Any
) -> Any:
    request = request._replace(dtype=kind.engine_dtype(request.dtype))
    return deliver(
        _core.reduce_two(request, operands[0], operands[1], mask, writable(out)), kind, out
    )


def _reduce_pair(request: Request, a: Any, b: Any, where: Any, out: Any) -> Any:
    op, axis = request.op, request.axis
    kind = kind_of(b if type(a) in (int, float) else a)
    most_labelled = max(a, b, key=lambda each: len(_labels.labels_of(each)))
    mask = as_mask(_labels.aligned(where, most_labelled, "the mask"))
    axis_is_shared = op == "vecdot" and isinstance(axis, int | np.integer)
    a, b, axis = _by_labels(a, b, axis, axis_is_shared)
    first, second = _operands(a, b)
    if axis_is_shared and first.ndim != second.ndim:
        rank = max(first.ndim, second.ndim)
        first, second = (_padded(each, axis, rank) for each in (first, second))
    return _reduce_two(request._replace(axis=axis), kind, [first, second], mask, out)


def _padded(x: NDArray[Any], axis: Any, rank: int) -> NDArray[Any]:
    """Leaves `x`'s own `axis` at that place, where broadcasting would move it to the right."""
    own = operator.index(axis)
    if x.ndim > 0 and not -x.ndim <= own < x.ndim:
        raise np.exceptions.AxisError(own, x.ndim)
    if not 0 <= own < x.ndim:
        return x
    return np.moveaxis(x[(None,) * (rank - x.ndim)], own + rank - x.ndim, own)


def vecdot(
    a: Any,
    b: Any,
    axis: Axis = -1,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
) -> Any:
    """Add the products of `a` and `b`, which broadcast with no temporary.

    As in NumPy, a single `axis` counts in each operand; a tuple counts in their common shape. Their
    dtypes combine as in NumPy; integers are exact, in 64 bits, and wrap. `where` broadcasts to
    their common shape. The other arguments are as for `sum`.
    """
    return _reduce_pair(Request("vecdot", axis, bool(keepdims), dtype), a, b, where, out)


def squared_distance(
    a: Any,
    b: Any,
    axis: Axis = -1,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
) -> Any:
    """Find sum((a - b) ** 2, axis) with no temporary. The dtypes are as for `vecdot`.

    `squared_distance(a[:, None], b[None])` gives all pairs, and allocates only its result.
    """
    return _reduce_pair(Request("squared_distance", axis, bool(keepdims), dtype), a, b, where, out)


def _weighted_mean(
    request: Request, x: Any, weights: Any, returned: bool, where: Any, out: Any
) -> Any:
    skips_nan, axis = request.op == "nanaverage", request.axis
    if weights is None and not returned:
        return reduce(
            "nanmean" if skips_nan else "mean", x, axis, request.keepdims, request.dtype, out, where
        )
    kind, values = kind_of(x), as_numpy(x)
    shape = values.shape
    given = np.ones((), bool) if weights is None else weights_for(x, shape, axis, weights)
    spread = np.broadcast_to(as_numpy(given), shape)
    mask = as_mask(_labels.aligned(where, x, "the mask"))
    result = _reduce_two(request, kind, [values, spread], mask, out)
    if not returned:
        return result
    if skips_nan:
        mask = np.asarray(_core.reduce(Request("count", ()), values, mask, None), bool)
    request = request._replace(op="sum", dtype=as_numpy(result).dtype)
    return result, deliver(_core.reduce(request, spread, mask, None), kind, None)


def average(
    x: Any,
    axis: Axis = None,
    weights: Any = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
) -> Any:
    """Find sum(x * weights) / sum(weights) with no temporary; without weights, the mean.

    `weights` lie along the reduced axes, as in NumPy, or else broadcast against `x`. Weights that
    add to zero raise ZeroDivisionError. With `returned`, it gives the sum of the weights as well.
    The other arguments are as for `mean`.
    """
    request = Request("average", axis, bool(keepdims), dtype)
    return _weighted_mean(request, x, weights, returned, where, out)


def nanaverage(
    x: Any,
    axis: Axis = None,
    weights: Any = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
) -> Any:
    """Find the weighted mean of the elements that are not NaN, passing over their weights too.

    A set whose remaining weights add to zero gives NaN or infinity, and a warning. The arguments
    are as for `average`.
    """
    request = Request("nanaverage", axis, bool(keepdims), dtype)
    return _weighted_mean(request, x, weights, returned, where, out)
