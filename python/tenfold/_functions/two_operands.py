"""The reductions of two arrays: products, distances and weighted means."""

from __future__ import annotations

from tenfold._call.call import Call, Request
from tenfold._call.dispatch import mask_of, run
from tenfold._call.ops import unweighted
from tenfold._functions.docstrings import documented_with
from tenfold._types import Array, Axis, Dim, DTypeLike

_of_two_arrays = documented_with(
    a="""a : array
        Any array that `sum` takes.""",
    b="""b : array
        Another, which broadcasts with `a`. Their dtypes combine as in NumPy.""",
    axis="""axis : int or tuple of ints, optional
        The axes to reduce: by default the last, and all of them for None. They count in the shape
        that `a` and `b` broadcast to.""",
    dtype="""dtype : dtype, optional
        The result's type, as for `sum`. Integers are added exactly.""",
    where="""where : array of bool, optional
        Only elements where it is true count. It broadcasts to the common shape of `a` and `b`.""",
    out="""out : array, optional
        A NumPy array or a PyTorch tensor with the result's shape.""",
    returns="""`out`, or a new array of the operands' kind. NumPy's rank-0 results are scalars.""",
)
_weighted = documented_with(
    weights="""weights : array, optional
        As in NumPy, they have one axis for each reduced axis; or else they broadcast to `x`.
        Without them, all elements weigh the same.""",
    returned="""returned : bool
        Give a pair: the mean, and the sum of the weights.""",
)


@_of_two_arrays
def vecdot(
    a: Array,
    b: Array,
    axis: Axis = -1,
    *,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Add the products of `a` and `b`, which broadcast with no temporary.

    As in NumPy, a complex `a` is conjugated, and an integer `axis` counts in each operand by
    itself, so both must have that axis.

    >>> vecdot([[1, 2], [3, 6]], [10, 1])
    array([12, 36])
    """
    return run(Call(Request("vecdot", axis, bool(keepdims), dtype), a, mask_of(where), out, dim, b))


@_of_two_arrays
def squared_distance(
    a: Array,
    b: Array,
    axis: Axis = -1,
    *,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find sum((a - b) ** 2, axis) with no temporary.

    `squared_distance(a[:, None], b[None])` gives all pairs, and allocates only its result.

    >>> squared_distance([[1, 2], [3, 6]], [1, 2])
    array([ 0, 20])
    """
    return run(
        Call(
            Request("squared_distance", axis, bool(keepdims), dtype), a, mask_of(where), out, dim, b
        )
    )


def _weighted_mean(call: Call, returned: bool) -> Array:
    if call.other is not None:
        return run(call._replace(returned=bool(returned)))
    if returned:
        return run(call._replace(other=True, returned=True))
    return run(call.asking(op=unweighted(call.row).name))


@_weighted
def average(
    x: Array,
    axis: Axis = None,
    weights: Array = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find sum(x * weights) / sum(weights) with no temporary; without weights, the mean.

    Weights that add to zero raise ZeroDivisionError.

    >>> average([[1, 2], [3, 6]], axis=0, weights=[3, 1])
    array([1.5, 3. ])
    """
    request = Request("average", axis, bool(keepdims), dtype)
    return _weighted_mean(Call(request, x, mask_of(where), out, dim, weights), returned)


@_weighted
def nanaverage(
    x: Array,
    axis: Axis = None,
    weights: Array = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the weighted mean of the elements that are not NaN, passing over their weights too.

    A set whose remaining weights add to zero gives NaN or infinity, and a warning.

    >>> nanaverage([[1, np.nan], [3, 6]], axis=0, weights=[3, 1])
    array([1.5, 6. ])
    """
    request = Request("nanaverage", axis, bool(keepdims), dtype)
    return _weighted_mean(Call(request, x, mask_of(where), out, dim, weights), returned)
