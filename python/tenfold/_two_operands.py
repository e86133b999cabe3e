"""The reductions of two arrays: products, distances and weighted means."""

from __future__ import annotations

from typing import Any

from tenfold._calls import mask_of, run
from tenfold._request import Axis, Call, Dim, Request


def vecdot(
    a: Any,
    b: Any,
    axis: Axis = -1,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Add the products of `a` and `b`, which broadcast with no temporary.

    As in NumPy, a complex `a` is conjugated, and a single `axis` counts in each operand; a tuple
    counts in their common shape. Their dtypes combine as in NumPy; integers are exact, in 64 bits,
    and wrap. `where` broadcasts to their common shape. The other arguments are as for `sum`.

    >>> vecdot([[1, 2], [3, 6]], [10, 1])
    array([12, 36])
    """
    return run(Call(Request("vecdot", axis, bool(keepdims), dtype), a, mask_of(where), out, dim, b))


def squared_distance(
    a: Any,
    b: Any,
    axis: Axis = -1,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Find sum((a - b) ** 2, axis) with no temporary. The dtypes are as for `vecdot`.

    `squared_distance(a[:, None], b[None])` gives all pairs, and allocates only its result.

    >>> squared_distance([[1, 2], [3, 6]], [1, 2])
    array([ 0, 20])
    """
    return run(
        Call(
            Request("squared_distance", axis, bool(keepdims), dtype), a, mask_of(where), out, dim, b
        )
    )


def _weighted_mean(call: Call, returned: bool) -> Any:
    if call.other is not None:
        return run(call._replace(returned=bool(returned)))
    if returned:
        return run(call._replace(other=True, returned=True))
    return run(call.asking(op=call.op.replace("average", "mean")))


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
    dim: Dim = None,
) -> Any:
    """Find sum(x * weights) / sum(weights) with no temporary; without weights, the mean.

    `weights` lie along the reduced axes, as in NumPy, or else broadcast against `x`. Weights that
    add to zero raise ZeroDivisionError. With `returned`, it gives the sum of the weights as well.
    The other arguments are as for `mean`.

    >>> average([[1, 2], [3, 6]], axis=0, weights=[3, 1])
    array([1.5, 3. ])
    """
    request = Request("average", axis, bool(keepdims), dtype)
    return _weighted_mean(Call(request, x, mask_of(where), out, dim, weights), returned)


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
    dim: Dim = None,
) -> Any:
    """Find the weighted mean of the elements that are not NaN, passing over their weights too.

    A set whose remaining weights add to zero gives NaN or infinity, and a warning. The arguments
    are as for `average`.

    >>> nanaverage([[1, np.nan], [3, 6]], axis=0, weights=[3, 1])
    array([1.5, 6. ])
    """
    request = Request("nanaverage", axis, bool(keepdims), dtype)
    return _weighted_mean(Call(request, x, mask_of(where), out, dim, weights), returned)
