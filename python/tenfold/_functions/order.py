"""Medians, quantiles and top-k."""

from __future__ import annotations

from typing import Literal, NamedTuple, SupportsIndex

import numpy as np

from tenfold._adapters import numpy as numpy_adapter
from tenfold._arrays import ARROW, NUMPY, TORCH, as_numpy, is_labelled, is_lazy, kind_of
from tenfold._call.arguments import as_count
from tenfold._call.call import Call, Quantiles, Request, TopK
from tenfold._call.dispatch import mask_of, run
from tenfold._call.ops import OPS
from tenfold._functions.docstrings import documented, documented_with
from tenfold._types import Array, Axis, Dim, DTypeLike, NumPyDType


class TopKResult(NamedTuple):
    """What `top_k` gives: the elements that it found, and their indices along the axis."""

    values: Array
    indices: Array


def ask_quantiles(op: str, x: Array, q: Array, method: str) -> tuple[Quantiles, tuple[int, ...]]:
    """Checks `q` and `method`, and gives them as `Quantiles`, with the shape of `q`."""
    if not isinstance(method, str):
        raise TypeError(f"method must be a name, such as 'linear', not {method!r}")
    if kind_of(x) is TORCH and (traced := TORCH.as_compiled_numbers(q)) is not None:
        return Quantiles(traced.reshape(-1), traced.ndim > 0, method), tuple(traced.shape)
    lent: NumPyDType | str | None
    # Python's numbers are read without NumPy, which `torch.compile` cannot follow.
    if type(q) in (int, float):
        values, shape, lent, are_whole = [q], [], None, type(q) is int
    elif isinstance(q, (list, tuple)) and all(type(each) is float for each in q):
        values, shape, lent, are_whole = list(q), [len(q)], "float64", False
    else:
        given = np.asarray(NUMPY.from_numpy(as_numpy(q)))
        if given.dtype.kind not in "biufV":
            raise TypeError(f"q must be real numbers in range, not {q!r}")
        values, shape, lent = given.astype(float).ravel().tolist(), list(given.shape), given.dtype
        are_whole = given.dtype.kind in "biu"
    if are_whole and method == "linear" and OPS[op].plain == "quantile":
        # Each q is then 0 or 1, for which NumPy keeps the dtype.
        method = "lower"
    lent = lent if kind_of(x).library == "numpy" else None
    return Quantiles(tuple(float(each) for each in values), bool(shape), method, lent), tuple(shape)


def _quantiles(call: Call, q: Array, method: str) -> Array:
    asked, shape = ask_quantiles(call.op, call.x, q, method)
    call = call._replace(quantiles=asked)
    out, is_whole = call.out, call.request.axis is None and not call.request.keepdims
    if not shape and is_whole and type(out) is np.ndarray and out.shape == (1,):
        # NumPy lets a lone quantile go to an array of one element.
        run(call._replace(out=out[0, ...]))
        return out
    if len(shape) <= 1:
        return run(call)
    if call.dim is not None or is_labelled(call.x) or kind_of(call.x) is ARROW:
        raise ValueError(f"here q must be a number or a list of them, but has shape {shape}")
    # Dask's own error for an `out` comes from the call.
    flat = run(call if is_lazy(call.x) else call._replace(out=None))
    result = flat.reshape((*shape, *flat.shape[1:]))
    if call.out is None:
        return result
    numpy_adapter.copy_into(kind_of(call.out).writable_view(call.out), as_numpy(result))
    return kind_of(call.out).written(call.out)


@documented
def median(
    x: Array,
    axis: Axis = None,
    out: Array = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    dtype: DTypeLike = None,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Find the middle element, or the mean of the middle two. A NaN makes it NaN.

    >>> median([[1, 2], [3, 6]], axis=0)
    array([2., 4.])
    """
    return run(Call(Request("median", axis, bool(keepdims), dtype), x, mask_of(where), out, dim))


@documented
def nanmedian(
    x: Array,
    axis: Axis = None,
    out: Array = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    dtype: DTypeLike = None,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Find the median of the elements that are not NaN.

    >>> nanmedian([[1, np.nan], [3, 6]], axis=0)
    array([2., 6.])
    """
    return run(Call(Request("nanmedian", axis, bool(keepdims), dtype), x, mask_of(where), out, dim))


@documented
def quantile(
    x: Array,
    q: Array,
    axis: Axis = None,
    out: Array = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Array = None,
    dtype: DTypeLike = None,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Find the quantiles q, from 0 to 1. The axes of q come first. A NaN makes them NaN.

    >>> quantile([1, 2, 3, 4, 5], [0.25, 0.5])
    array([2., 3.])
    """
    request = Request("quantile", axis, bool(keepdims), dtype)
    return _quantiles(Call(request, x, mask_of(where), out, dim, weights), q, method)


@documented
def nanquantile(
    x: Array,
    q: Array,
    axis: Axis = None,
    out: Array = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Array = None,
    dtype: DTypeLike = None,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Find the quantiles q, from 0 to 1, of the elements that are not NaN.

    >>> nanquantile([1, 2, np.nan, 3], [0.25, 0.5])
    array([1.5, 2. ])
    """
    request = Request("nanquantile", axis, bool(keepdims), dtype)
    return _quantiles(Call(request, x, mask_of(where), out, dim, weights), q, method)


@documented
def percentile(
    x: Array,
    q: Array,
    axis: Axis = None,
    out: Array = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Array = None,
    dtype: DTypeLike = None,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Find the percentiles q, from 0 to 100. The axes of q come first. A NaN makes them NaN.

    >>> percentile([1, 2, 3, 4, 5], [25, 50])
    array([2., 3.])
    """
    request = Request("percentile", axis, bool(keepdims), dtype)
    return _quantiles(Call(request, x, mask_of(where), out, dim, weights), q, method)


@documented
def nanpercentile(
    x: Array,
    q: Array,
    axis: Axis = None,
    out: Array = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Array = None,
    dtype: DTypeLike = None,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Find the percentiles q, from 0 to 100, of the elements that are not NaN.

    >>> nanpercentile([1, 2, np.nan, 3], [25, 50])
    array([1.5, 2. ])
    """
    request = Request("nanpercentile", axis, bool(keepdims), dtype)
    return _quantiles(Call(request, x, mask_of(where), out, dim, weights), q, method)


@documented_with(
    k="""k : int
        How many elements to find. It may be 0.""",
    axis="""axis : int
        The axis to search along.""",
    mode="""mode : str
        "largest" or "smallest".""",
    sorted="""sorted : bool
        Put the best element first. If false, they come in the order of their indices.""",
    where="""where : array of bool, optional
        Only elements where it is true count. It broadcasts to `x`, and must keep at least `k`
        elements of each set.""",
    out="""out : pair of arrays, optional
        Where to write the values and the indices.""",
    returns="""The named pair `values`, `indices`. Each has the shape of `x`, with `k` along the
    axis.""",
)
def top_k(
    x: Array,
    k: SupportsIndex,
    *,
    axis: SupportsIndex = -1,
    mode: Literal["largest", "smallest"] = "largest",
    sorted: bool = True,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> TopKResult:
    """Find the k largest or smallest elements along an axis, and their indices.

    NaN ranks last in both modes, and a tie goes to the lower index.

    >>> top_k([3, 9, 1, 7], 2)
    TopKResult(values=array([9, 7]), indices=array([1, 3]))
    """
    if mode not in ("largest", "smallest"):
        raise ValueError(f"mode must be 'largest' or 'smallest', not {mode!r}")
    if axis is None or isinstance(axis, (tuple, list)):
        raise TypeError(f"top_k takes one axis, not {axis!r}: flatten the array to take all")
    asked = TopK(as_count(k, "k"), mode == "smallest", bool(sorted))
    return TopKResult(*run(Call(Request("top_k", axis), x, mask_of(where), out, dim, top_k=asked)))
